"""Save hand-made drafts through the real plan, journal and store, with no fit. Run it on a cluster's leader.

Each worker's draft is its first calibration with the slope doubled. A worker with none borrows another's.
"""

import click
from msgspec.structs import replace

from pioreactor_calibration_shrinkage.calibrations.curves import Poly
from pioreactor_calibration_shrinkage.cli import console
from pioreactor_calibration_shrinkage.rollout.apply import apply
from pioreactor_calibration_shrinkage.rollout.journal import Journal
from pioreactor_calibration_shrinkage.rollout.plan import make_plan
from pioreactor_calibration_shrinkage.stores.cluster import ClusterStore
from pioreactor_calibration_shrinkage.views.outcomes import describe_saving


def draft(unit, inventory):
    measured = [each for each in inventory.calibrations if each.provenance is None]
    source = next((each for each in measured if each.unit == unit), measured[0])
    slope, intercept = source.curve.coefficients
    provenance = {"source": source.name if source.unit == unit else None}
    return replace(source, unit=unit, curve=Poly((2 * slope, intercept)), provenance=provenance)


@click.group(cls=console.Group, invoke_without_command=True)
@click.option("--label")
@click.option("--activate", is_flag=True)
@click.option("--ask", is_flag=True, help="Wait between the plan and the push, as a preview does.")
@click.pass_context
def push(context, label, activate, ask):
    store = ClusterStore()
    inventory = store.fetch()
    console.tell(*inventory.unreachable.values())
    plan = make_plan([draft(unit, inventory) for unit in inventory.units], inventory, label=label)
    if ask:
        console.confirm("Save?")
    outcomes = apply(plan, store, Journal.on_leader(), activate=activate)
    console.say(*describe_saving(plan.run, outcomes))
    context.exit(console.exit_status(outcomes, some_unreachable=bool(inventory.unreachable)))


if __name__ == "__main__":
    push()
