"""The `demo` command."""

from functools import partial
from typing import Any

import click

from . import console
from .inputs import Inputs, input_options
from .saving import Saving, dry_run_option, label_option, out_option, yes_option


@click.command(short_help="Try it on a simulated cluster.")
@partial(input_options, with_files=False)
@yes_option
@dry_run_option
@label_option
@out_option
@click.pass_context
def demo(context: click.Context, /, inputs: Inputs, **given: Any) -> None:
    """Run the wizard on a simulated cluster. It needs no Pioreactor, and writes nothing without --out."""
    from ..display.truth import describe_errors, true_errors
    from ..sources.simulated import UNITS, SimulatedStore
    from .run import Ending, report, settle, start, wants_activation, write_files

    source, saving = SimulatedStore(), Saving(**given)
    console.tell(f"A simulated cluster of {len(UNITS)} Pioreactors, calibrated with a few slips.", "")
    job = start(source, inputs, saving)
    proposal, is_confirmed = settle(job, saving, "as files" if saving.out else "on the simulated workers")
    ending = Ending(paragraphs=["Nothing was saved. Pass --out DIR to get the files."])
    if is_confirmed and not saving.out:
        wants_activation(proposal.plan, saving)
    elif is_confirmed and saving.out and not saving.dry_run:
        ending = write_files(proposal.plan, saving.out)
    errors = true_errors(proposal.analysis, source.truths)
    ending = Ending(paragraphs=[*describe_errors(errors), *ending.paragraphs], outcomes=ending.outcomes)
    percents = {
        device: {"own_fit": 100 * each.own_fit, "pooled": 100 * each.pooled}
        for device, each in errors.items()
    }
    context.exit(report(job, proposal, ending, dry_run=saving.dry_run, true_error_percent=percents))
