"""What the page on the leader shows: the to-do list for all devices, or the full report on one."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus

from msgspec.structs import replace

from ..analysis import pool_device
from ..calibrations.choosing import devices_found, resolve_devices
from ..calibrations.organisms import identified
from ..calibrations.record import Inventory
from ..display.blocks import Link, Section
from ..display.html import Choice, Controls, Page, render_page
from ..display.report import full_report, overview
from ..errors import ShrinkageError
from ..fit import Checked, Fit
from ..loading import PROGRAM_ON_LEADER
from ..options import TRUST_LEVELS, Options
from ..pooling.scope import options_by_device
from ..words import listed
from .address import View, correction_text, options_from, suggested
from .messages import Document

WORDING = {"use": "pick", "units": "only", "include-uncalibrated": "curves for uncalibrated units"}


def document(view: View, inventory: Inventory) -> Document:
    """A choice that cannot be used is said above the form, where it can be taken back."""
    found, status = devices_found(inventory), HTTPStatus.OK
    try:
        page = _report(view, inventory)
    except ShrinkageError as error:
        page = overview([], inventory)
        status = HTTPStatus.BAD_REQUEST if found else HTTPStatus.OK
        title = "Check your choices" if found else "There is nothing to pool yet"
        page = replace(page, title=title, notices=(str(error), *page.notices))
    links = (
        Link(device or "All devices", view.of_device(device).query(), device == view.options.device)
        for device in (None, *found)
    )
    controls = _controls(view, inventory) if found or view != View() else None
    return Document(status, render_page(replace(page, links=tuple(links), controls=controls, is_served=True)))


def _report(view: View, inventory: Inventory) -> Page:
    requested = view.options.device
    by_device = options_by_device(inventory, view.of_device(None).options)
    for device, _, _ in view.own:
        if device not in by_device:
            raise ShrinkageError(f"No unit has a calibration for {device}. Take back what was chosen for it.")
    fits = [
        pool_device(inventory, _with_own(by_device[device], view, inventory))
        for device in (resolve_devices(inventory, requested) if requested else by_device)
    ]
    if requested:
        page = full_report(fits, [Checked.of(fit) for fit in fits if fit.units], PROGRAM_ON_LEADER)
    else:
        fits.sort(key=lambda fit: not any(each.severity == "urgent" for each in fit.todo))
        page = overview(fits, inventory)
    linked = (_linked(summary, fit, view) for summary, fit in zip(page.summaries, fits, strict=True))
    return replace(page, summaries=tuple(linked))


def _with_own(options: Options, view: View, inventory: Inventory) -> Options:
    """What was chosen for a unit that is now left out or silent waits in the address until it is back."""
    absent = {*options.exclude, *inventory.unreachable}
    own = [
        (name, value)
        for device, name, value in view.own
        if device == options.device and value.partition("=")[0] not in absent
    ]
    return options_by_device(inventory, options_from([*options.texts(), *own]))[str(options.device)]


def _linked(summary: Section, fit: Fit, view: View) -> Section:
    remedies = {}
    for finding in fit.todo:
        if options := suggested(finding.remedy):
            text = f"Correct {correction_text(options.correct)}" if options.correct else "Show that"
            remedies[finding] = Link(text, view.adding(fit.device, options.texts()).query())
    more = Link("Curves and evidence", view.of_device(fit.device).query())
    return replace(summary, remedies=remedies, more=more if fit.units and not view.options.device else None)


def _controls(view: View, inventory: Inventory) -> Controls:
    options, given = view.options, view.options.texts()
    levels = {
        dict(Options.parse(operator_error=level).texts()).get("operator-error", ""): label
        for label, level in TRUST_LEVELS.items()
    }
    trust = next((value for name, value in given if name == "operator-error" and "=" not in value), "")
    levels.setdefault(trust, f"As the address says: {trust}%")
    with_controls = [
        ("operator-error", trust),
        *(each for each in given if each[0] in ("device", "organism", "exclude")),
    ]
    others = tuple(_others([("", *each) for each in given if each not in with_controls] + list(view.own)))
    in_force = (
        options.organism,
        f"without {listed(options.exclude, 3)}" if options.exclude else "",
        f"operator error {trust}%" if trust else "",
        *(each.label for each in others),
    )
    return Controls(
        device=options.device or "",
        organism=options.organism or "",
        organisms=tuple(
            sorted({identified(each, options).organism for each in inventory.calibrations} - {""})
        ),
        trust=tuple(
            Choice(label, "operator-error", value, value == trust) for value, label in levels.items()
        ),
        left_out=tuple(
            Choice(unit, "exclude", unit, unit in options.exclude)
            for unit in sorted({*inventory.units, *inventory.unreachable, *options.exclude})
        ),
        others=others,
        devices=devices_found(inventory),
        units=inventory.units,
        in_force=listed(list(filter(None, in_force)), 4),
    )


def _others(given: Sequence[tuple[str, str, str]]) -> Iterator[Choice]:
    for device, name, value in given:
        if name == "correct":
            label = f"corrected {correction_text(options_from([(name, value)]).correct)}"
        else:
            label = f"{WORDING.get(name, name.replace('-', ' '))} {value}".removesuffix(" yes")
        if device:
            label, name = f"{label} ({device})", f"{device}.{name}"
        yield Choice(label, name, value, True)
