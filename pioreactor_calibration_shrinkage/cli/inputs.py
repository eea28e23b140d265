"""The options that every command which fits has in common, as one struct."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click
from msgspec import Struct

from ..calibrations.settings import check_given
from ..words import printable
from . import values
from .console import json_option
from .report_file import report_path
from .values import NamedPoint, as_type, refuse_if

Command = Callable[..., Any]


class Inputs(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the data, or to the device's default."""

    device: str | None = None
    units: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    use: tuple[tuple[str, str], ...] = ()  # (unit, calibration name)
    model: Literal["auto", "scale"] = "auto"
    degree: int | None = None
    lambda_a: float | None = None
    operator_error: float | None = None  # a fraction
    history: bool | None = None
    include_uncalibrated: bool = False
    paths: tuple[Path, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()  # for what a CSV does not say
    keep: tuple[NamedPoint, ...] = ()
    drop: tuple[NamedPoint, ...] = ()
    as_json: bool = False
    report: Path | None = None


def _setting(text: str) -> tuple[str, str]:
    setting = values.pair(text)
    check_given(dict([setting]))
    return setting


def _option(*names: str, metavar: str, parse: Callable[[str], Any], **extra: Any) -> Command:
    return click.option(*names, metavar=metavar, type=as_type(parse), **extra)


_repeatable = functools.partial(_option, multiple=True)

_FIT_OPTIONS = (
    click.option("--device", metavar="NAME", help="Such as od90 or media_pump. od means every angle."),
    _repeatable("--units", metavar="A,B", parse=values.names, help="Use only these units."),
    _repeatable("--exclude", metavar="A,B", parse=values.names, help="Leave these units out."),
    _repeatable(
        "--use",
        metavar="UNIT=NAME",
        parse=values.pair,
        help="Use this calibration, not the unit's active or newest one.",
    ),
    _option(
        "--operator-error",
        metavar="PCT",
        parse=values.operator_error,
        help="How far a whole calibration may be off: 0 for a careful expert, 10 for a class. "
        "Default: only what repeats show.",
    ),
    click.option(
        "--model",
        type=click.Choice(["auto", "scale"]),
        default="auto",
        help="scale lets units differ by a factor only.",
    ),
    _option("--degree", metavar="auto|N", parse=values.degree, help="Of the shared curve, 1 to 8."),
    _option(
        "--lambda-a",
        metavar="auto|L",
        parse=values.lambda_a,
        help="The pull on each unit's scale: 0 is none, and 1 is halfway to the cluster's.",
    ),
    click.option(
        "--history/--no-history",
        default=None,
        help="Also use earlier calibrations. Default: for pumps and stirring.",
    ),
    click.option("--include-uncalibrated", is_flag=True, help="Give units with no data the cluster's curve."),
    _repeatable("--keep", metavar="UNIT=X", parse=values.point, help="Keep a point that looks like a slip."),
    _repeatable("--drop", metavar="UNIT=X[:Y]", parse=values.point, help="Leave a point out."),
    json_option,
    _option("--report", metavar="FILE", parse=report_path, help="Also write an HTML page with the charts."),
)
_FILE_OPTIONS = (
    click.option(
        "--from",
        "paths",
        metavar="PATH...",
        multiple=True,
        type=click.Path(path_type=Path),
        help="Read folders, zips, YAML files or CSVs, and not the cluster.",
    ),
    _repeatable(
        "--set",
        "settings",
        metavar="KEY=VALUE",
        parse=_setting,
        help="A setting that the files lack, such as ir_led_intensity=70.",
    ),
)


def input_options(command: Command, *, with_files: bool = True) -> Command:
    """Add the options to a click command, which gets them as its argument `inputs`."""

    @functools.wraps(command)
    def with_inputs(*arguments: Any, **given: Any) -> Any:
        fields = {name: given.pop(name) for name in Inputs.__struct_fields__ if name in given}
        fields |= {name: sum(fields[name], ()) for name in ("units", "exclude")}
        return command(*arguments, inputs=_checked(Inputs(**fields)), **given)

    for option in reversed((*_FIT_OPTIONS, *_FILE_OPTIONS) if with_files else _FIT_OPTIONS):
        option(with_inputs)
    return with_inputs


def _checked(inputs: Inputs) -> Inputs:
    refuse_if(
        inputs.lambda_a is not None and inputs.operator_error is not None,
        "--lambda-a and --operator-error are two ways to set one thing. Give one of them.",
    )
    refuse_if(inputs.settings and not inputs.paths, "--set is for files, so it needs --from.")
    points = (*inputs.keep, *inputs.drop)
    for unit in (*inputs.units, *dict(inputs.use), *(unit for unit, _, _ in points)):
        refuse_if(
            unit in inputs.exclude or (inputs.units and unit not in inputs.units),
            f"{printable(unit)} is both asked for and left out. Check --units and --exclude.",
        )
    for option, pairs in (("--use", inputs.use), ("--set", inputs.settings)):
        refuse_if(len(set(pairs)) > len(dict(pairs)), f"{option} gives one name two values. Give one.")
    for unit, x, y in inputs.keep:
        refuse_if(
            {(unit, x, y), (unit, x, None)}.intersection(inputs.drop),
            f"{printable(unit)}'s point at {x:g} is under both --keep and --drop. Choose one.",
        )
    return inputs
