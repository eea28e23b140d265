"""The main job: choose each unit's calibration, fit the like ones together, and judge the new curves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from .calibrations.devices import device_named
from .calibrations.pools import LeftAlone
from .calibrations.record import Inventory
from .checks.drift_findings import date_findings
from .checks.glance import glance
from .checks.subject import Subject
from .errors import ShrinkageError
from .fit import Fit, Subgroup
from .model import Subgroup as Group
from .options import Options
from .pooling import faults
from .pooling.advice import advise, unit_findings
from .pooling.carrying import with_carried
from .pooling.changes import UnitChange, change_of, is_worse, landmarks_of
from .pooling.curve import Curve
from .pooling.drafts import drafts_of
from .pooling.fitted_pool import FittedPool
from .pooling.left_alone import left_alone_findings
from .pooling.scope import calibrations_in_use, choose, options_by_device
from .pooling.sparse_slips import fit_without_slips
from .results import Finding, combined, require_pools, worst_first
from .words import TYPED_DIGITS, listed, number


def pool(calibrations: Inventory, **options: Any) -> Fit:
    """Fit one device's calibrations together. The keywords are the command's options."""
    if not isinstance(calibrations, Inventory):
        raise ShrinkageError("pool() takes what read() or fetch() gives. Pass your data to read() first.")
    by_device = options_by_device(calibrations, Options.parse(**options))
    if len(by_device) > 1:
        raise ShrinkageError(f"There are calibrations for {listed(list(by_device))}. Pick one with device=.")
    [own] = by_device.values()
    fit = pool_device(calibrations, own)
    if not fit.pools and not choose(calibrations, own).pools:
        require_pools([fit])
    return fit


def pool_devices(inventory: Inventory, options: Options, *, for_checks: bool = False) -> list[Fit]:
    """A fit for each device that the options ask for: by default, for all that were found."""
    return [
        pool_device(inventory, each, for_checks=for_checks)
        for each in options_by_device(inventory, options).values()
    ]


def pool_device(inventory: Inventory, options: Options, *, for_checks: bool = False) -> Fit:
    """`options` come from `options_by_device`. Where nothing can be pooled, the to-do list says why.

    A fit that is only `for_checks` may lack the new calibrations, which cost more than the model does.
    """
    device, selection = str(options.device), choose(inventory, options)
    fitted, left_alone = fit_without_slips(selection, options)
    held = calibrations_in_use(inventory, options)
    in_use = {unit: Curve(each) for unit, each in held.items() if each.curve}
    fitted = [
        each
        for each in fitted
        if each.model.kept[each.model.readings.is_last[each.model.readings.calibration]].any()
    ]
    for index, each in enumerate(fitted):
        fitted[index], lost = with_carried(each, options)
        left_alone += lost
    is_enough = for_checks and not left_alone  # what is said of those needs the others' new curves
    pools = [] if is_enough else [_pool_fit(each, inventory, options, in_use) for each in fitted]
    left_alone += [each for own in pools for each in own.left_alone]
    if not pools:
        words = selection.pools[0].words if selection.pools else device_named(device)
        return Fit(
            device=device,
            words=words,
            heading=device,
            advice="fix_first",
            verdict="There is nothing to pool.",
            todo=worst_first(left_alone_findings(left_alone, in_use, (), words)),
            left_alone=tuple(left_alone),
            quantity=words.used.label,
            notes=selection.notes if fitted else (),
            inventory=inventory,
            options=options,
            subjects=tuple(map(Subject, fitted)),
            left_alone_todo=tuple(date_findings(inventory, options)),
        )
    largest = max(pools, key=lambda each: len(each.units))
    peers = [each.draft for each in largest.units.values()]
    findings = (
        *left_alone_findings(left_alone, in_use, peers, largest.words),
        *date_findings(inventory, options),
    )
    whole = combined(pools, left_alone, findings)
    return _advised(
        replace(
            whole,
            heading=device,
            notes=selection.notes,
            subjects=tuple(each.subjects[0] for each in pools),
            left_alone_todo=findings,
        )
    )


def _pool_fit(fitted: FittedPool, inventory: Inventory, options: Options, in_use: Mapping[str, Curve]) -> Fit:
    model, words, subject = fitted.model, fitted.words, Subject(fitted)
    evidence = glance(subject)
    changes, left_alone = _changes(fitted, in_use, inventory.lenders, evidence.losers)
    subgroups = tuple(
        _subgroup(group, [each.unit for each in changes if each.draft.subgroup == index])
        for index, group in enumerate(model.kinds)
    )
    whole = replace(_subgroup(model.whole, []), converged=all(group.converged for group in model.groups))
    # Standards that disagree cannot convict a curve in use.
    findings = [
        *unit_findings(
            changes, () if fitted.standards_disagree else in_use, evidence.held_out.deciding, options, words
        ),
        *evidence.findings,
    ]
    return _advised(
        Fit(
            units={each.unit: each for each in changes},
            converged=whole.converged,
            degree=whole.degree,
            lambda_a=whole.lambda_a,
            operator_error_percent=whole.operator_error_percent,
            device=fitted.pool.device,
            words=words,
            heading=fitted.pool.title,
            advice="save",
            verdict="",
            todo=worst_first([*findings, *_doubts(whole, fitted)]),
            left_alone=tuple(left_alone),
            quantity=words.used.label,
            subgroups=subgroups,
            evidence=evidence,
            inventory=inventory,
            options=options,
            subjects=(subject,),
        )
    )


def _changes(
    fitted: FittedPool, in_use: Mapping[str, Curve], lenders: Sequence[str], losers: frozenset[str]
) -> tuple[list[UnitChange], list[LeftAlone]]:
    """The units that get their new curve, and those for which it would be worse or cannot be written."""
    drafts, words, device = list(drafts_of(fitted)), fitted.words, fitted.pool.device
    unwritten = {fitted.name(unit) for unit in fitted.model.units} - {each.unit for each in drafts}
    left_alone = [LeftAlone(unit, device, faults.MAGNITUDE) for unit in sorted(unwritten)]
    is_shape_free = (
        fitted.settings.model == "auto" and fitted.settings.degree is None
    )  # else the user chose it
    changes, marks = [], landmarks_of(drafts, words)
    for draft in (each for each in drafts if each.unit not in lenders):
        source = draft.member.source
        today = in_use.get(draft.unit) or (Curve(source) if source.curve else None)
        if today and is_shape_free and is_worse(draft, today, words, has_lost=draft.unit in losers):
            reason = faults.BETTER_TODAY.format(why=faults.LAG if words.form == "proportional" else "")
            left_alone.append(LeftAlone(draft.unit, device, reason, needs_work=False))
        else:
            changes.append(change_of(draft, today, marks, words))
    return changes, left_alone


def _subgroup(group: Group, units: Sequence[str]) -> Subgroup:
    return Subgroup(
        units=tuple(units),
        converged=group.converged,
        degree=group.degree,
        lambda_a=group.lambda_a,
        operator_error_percent=100 * group.operator_error,
    )


def _doubts(whole: Subgroup, fitted: FittedPool) -> Iterator[Finding]:
    if fitted.standards_disagree:
        errors = {each.x: abs(each.error) for group in fitted.model.groups for each in group.standards}
        worst = [number(x, TYPED_DIGITS) for x in sorted(sorted(errors, key=errors.__getitem__)[-3:])]
        yield Finding(
            None,
            "urgent",
            "The standards disagree with one another: no smooth curve fits their labels, least "
            f"of all at {listed(worst)}.",
            "Check the labels and the dilutions, or make the standards up afresh.",
            math.inf,
            doubt="the standards disagree",
        )
    if not whole.converged:
        yield Finding(
            None,
            "urgent",
            "The fit did not settle.",
            "Check the curves against the points.",
            doubt="the fit did not settle",
        )


def _advised(fit: Fit) -> Fit:
    evidence = fit.evidence.held_out.deciding if fit.evidence else None
    advice, verdict = advise(list(fit.units.values()), fit.todo, evidence, fit.words)
    return replace(fit, advice=advice, verdict=verdict)
