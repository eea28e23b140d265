"""The main command from the fit to the end: preview, confirm, save and report."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..analysis import pool_devices
from ..calibrations.record import Inventory
from ..display.outcomes import describe_activation, describe_saving, outcomes_by_device
from ..errors import ShrinkageError
from ..fit import Checked, Fit, plan_for
from ..results import document, plain, require_pools
from ..saving.activation import outlook
from ..saving.outcomes import Outcome
from ..saving.plan import Plan
from ..words import counted, listed, percent, printable
from . import console, signals
from .arguments import Inputs, Saving
from .inventory import program
from .wizard import adjust, ask_to_save, first_questions

# Says what a command has to add at the end, and returns its own keys for the JSON.
Addition = Callable[[Sequence[Fit], console.Say], dict[str, Any]]


class Ending(Struct, frozen=True):
    paragraphs: Sequence[str]
    outcomes: Sequence[Outcome] = ()
    is_nothing_done: bool = False


def run(inventory: Inventory, inputs: Inputs, saving: Saving) -> int:
    """The exit status."""
    fits = (
        first_questions(inventory, inputs.options) if saving.asks else pool_devices(inventory, inputs.options)
    )
    return conclude(fits, inputs, saving, _true_errors if inputs.is_demo else None)


def conclude(fits: Sequence[Fit], inputs: Inputs, saving: Saving, addition: Addition | None) -> int:
    """Show the fits, let the user adjust them, and save what is agreed. Returns the exit status."""
    require_pools(fits)
    is_for_workers = not (saving.out or inputs.paths)
    where = f"on the {'simulated ' * inputs.is_demo}workers" if is_for_workers else "as files"
    while True:
        plan = plan_for(fits, saving.label, saving.out)
        if saving.asks or not inputs.as_json:
            _preview(fits, plan, inputs, saving)
        decision = ask_to_save(fits, where) if saving.asks and plan.changes else "save"
        if decision != "adjust":
            break
        fits = adjust(fits)
    if inputs.report:  # before any saving, so that a failure here changes nothing
        from ..display.report import full_report

        with console.progress("Checking, for the report") as progress:
            checked = [Checked.of(fit, progress) for fit in fits if fit.units]
        console.save_report(full_report(fits, checked, program(inputs)), inputs.report)
    if decision == "quit":
        ending = Ending(["Not confirmed, so nothing was changed."], is_nothing_done=True)
    elif not plan.changes:
        ending = Ending(
            ["There is nothing to save."], is_nothing_done=any(f.advice == "fix_first" for f in fits)
        )
    elif saving.dry_run:
        ending = Ending(
            [f"Dry run: nothing was changed. It would save {counted(len(plan.changes), 'new calibration')}."]
        )
    elif is_for_workers:
        ending = _send(plan, fits[0].inventory, inputs, saving)
    else:
        ending = _write(plan, saving.out or console.ask("In which folder?", _folder))
    return _report(fits, plan, ending, inputs, saving, addition)


def _preview(fits: Sequence[Fit], plan: Plan, inputs: Inputs, saving: Saving) -> None:
    """On stderr where stdout is kept for the JSON."""
    say = console.tell if inputs.as_json else console.say
    console.show(fits, details=inputs.details, err=inputs.as_json)
    remarks = []
    if silent := list(fits[0].inventory.unreachable):  # why was said at the start, which has scrolled away
        remarks.append(f"Not read, so not included: {listed(silent)}.")
    if not saving.out and (saving.activate or saving.dry_run):
        remarks += outlook(plan.changes).sentences
    say(*([""] if remarks else []), *(f"! {each}" for each in remarks), "")


def _send(plan: Plan, inventory: Inventory, inputs: Inputs, saving: Saving) -> Ending:
    activate = saving.activate
    if saving.asks and not activate:
        console.tell(*map(describe_activation, dict.fromkeys(change.device for change in plan.changes)))
        console.tell(*(f"! {each}" for each in outlook(plan.changes).sentences))
        activate = console.confirm("Activate the new calibrations too?")
    if inputs.is_demo:
        return Ending(["Nothing was saved. Pass --out DIR to get the files."])
    outcomes = plan.save(
        activate=activate, should_stop=signals.hold(), just_seen=None if saving.asks else inventory.snapshots
    )
    return Ending(describe_saving(plan.run, outcomes), outcomes)


def _write(plan: Plan, folder: Path) -> Ending:
    paths = plan.write(folder)
    tables = {path.stem: path for path in paths if path.suffix == ".csv"}
    files = iter(paths)
    outcomes = [
        Outcome(
            unit=each.unit,
            device=each.device,
            name=each.name,
            status="saved",
            message=f"Wrote {tables.get(each.name) or next(files)}.",
        )
        for each in plan.changes
    ]
    said = []
    if count := len(paths) - len(tables):
        layout = printable(str(folder / "<unit>" / "<device>" / f"shrunk-{plan.label}-*.yaml"))
        said += [f"Wrote {counted(count, 'calibration')}, and changed no Pioreactor:", f"  {layout}"]
    for path in tables.values():
        said += ["Wrote each unit's curve, with its 90% interval:", f"  {printable(str(path))}"]
    return Ending(said, outcomes)


def _folder(answer: str) -> Path:
    if not answer:
        raise ShrinkageError("Type a folder's name, such as shrunk. It is made if it is not there.")
    return Path(os.path.expanduser(answer))  # noqa: PTH111 - Path's own raises for an unknown user


def _report(
    fits: Sequence[Fit], plan: Plan, ending: Ending, inputs: Inputs, saving: Saving, addition: Addition | None
) -> int:
    inventory, say = fits[0].inventory, console.tell if inputs.as_json else console.say
    extra = addition(fits, say) if addition else {}
    say(*ending.paragraphs)
    if inputs.as_json:
        console.print_json(_document(fits, plan, ending) | plain({"dry_run": saving.dry_run, **extra}))
    if ending.is_nothing_done:
        return console.NOTHING_DONE
    return console.exit_status(ending.outcomes, some_unreachable=bool(inventory.unreachable))


def _document(fits: Sequence[Fit], plan: Plan, ending: Ending) -> dict[str, Any]:
    inventory, outcomes = fits[0].inventory, outcomes_by_device(ending.outcomes)
    whole = document(fits, inventory)
    names = {(each.unit, each.device): each.name for each in plan.changes}
    for device, entry in whole["devices"].items():
        entry["outcomes"] = outcomes.get(device, [])
        for unit, own in (item for pool in (entry, *entry["pools"]) for item in pool["units"].items()):
            own["name"] = names[unit, device]
    notes = [*inventory.notes, *(note for fit in fits for note in fit.notes)]
    return {
        "run": plan.run,
        "label": plan.label,
        "notes": notes,
        "activation": plain(outlook(plan.changes)),
    } | whole


def _true_errors(fits: Sequence[Fit], say: console.Say) -> dict[str, Any]:
    from ..checks.truth import true_errors

    errors = {
        fit.device: true_errors([c.draft for c in fit.units.values()], fit.words) for fit in fits if fit.units
    }
    say("This cluster is simulated, so its true curves are known. The mean error:")
    for device, each in errors.items():
        own, new = percent(each.own_fit / 100), percent(each.pooled / 100)
        say(f"  {device}: {own} with each unit's own fit, {new} with the new curves")
    return {"true_error_percent": errors}
