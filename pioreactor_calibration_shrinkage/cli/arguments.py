"""The command line's options, and the two structs that they become."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from ..calibrations.settings import check_given
from ..display.report_file import report_path
from ..errors import OptionError, ShrinkageError
from ..options import Options, parse_pair
from . import console
from .console import json_option

Command = Callable[..., Any]

FROM = "--from"


class Inputs(Struct, frozen=True, kw_only=True):
    """What to read, how to fit it, and how to show the result."""

    options: Options
    paths: tuple[Path, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()  # for what a table does not say
    columns: tuple[tuple[str, str], ...] = ()  # (role, header)
    sheet: str | None = None
    is_demo: bool = False
    as_json: bool = False
    details: bool = False
    report: Path | None = None


class Saving(Struct, frozen=True, kw_only=True):
    """Whether and where new calibrations are saved."""

    yes: bool = False
    dry_run: bool = False
    activate: bool = False
    label: str | None = None
    out: Path | None = None

    @property
    def asks(self) -> bool:
        return not self.yes and not self.dry_run


class Group(console.Group):
    """Hands the options before a subcommand's name to that subcommand, so that none is silently ignored."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = _one_from_per_path(args, self.commands)
        if not ctx.resilient_parsing:
            self._refuse_repeats(args)
        _, rest, _ = self.make_parser(ctx).parse_args(list(args))
        return super().parse_args(ctx, [*rest[:1], *args[: len(args) - len(rest)], *rest[1:]])

    def _refuse_repeats(self, args: list[str]) -> None:
        """Click would take the last one."""
        given = [argument.partition("=")[0] for argument in args]
        for option in (each for each in self.params if isinstance(each, click.Option)):
            names = [*option.opts, *option.secondary_opts]
            may_repeat = option.multiple or (option.is_flag and not option.secondary_opts)
            refuse_if(not may_repeat and sum(map(given.count, names)) > 1, f"Give {'/'.join(names)} once.")


def refuse_if(is_wrong: object, message: str) -> None:
    if is_wrong:
        raise click.UsageError(message, click.get_current_context(silent=True))


def as_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """For a click option, where a bad value is wrong usage."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ShrinkageError as error:
            raise ValueError(str(error)) from None

    return convert


def _one_from_per_path(arguments: list[str], commands: Collection[str]) -> list[str]:
    """A shell turns `--from *.zip` into several paths after one --from."""
    spread: list[str] = []
    for argument in arguments:
        if spread[-2:-1] == [FROM] and not argument.startswith("-") and argument not in commands:
            spread.append(FROM)
        spread.append(argument)
    return spread


def _setting(text: str) -> tuple[str, str]:
    setting = parse_pair(text)
    check_given(dict([setting]))
    return setting


def _column(text: str) -> tuple[str, str]:
    from ..tables.roles import check_columns

    return check_columns([text])[0]


def _label(text: str) -> str:
    from ..saving.plan import check_label

    return check_label(text)


def _folder(text: str) -> Path:
    """An empty one is likelier an unset variable in a script than a wish for the current folder."""
    if not text or Path(text).is_file():
        raise ShrinkageError("It must name a folder, which is made if it is not there.")
    return Path(text)


_repeatable = functools.partial(click.option, multiple=True)

_FIT_OPTIONS = (
    click.option("--device", metavar="NAME", help="Such as od90 or media_pump. od means every angle."),
    _repeatable("--units", metavar="A,B", help="Use only these units."),
    _repeatable("--exclude", metavar="A,B", help="Leave these units out."),
    _repeatable(
        "--use", metavar="UNIT=NAME", help="Use this calibration, not the unit's active or newest one."
    ),
    click.option("--organism", metavar="TEXT", help="Use the OD calibrations that are named after it."),
    _repeatable(
        "--correct", metavar="UNIT=TYPED:TRUE", help="Put a mistyped value right. * means all units."
    ),
    _repeatable("--keep", metavar="UNIT=X", help="Keep a point that looks like a slip."),
    _repeatable("--drop", metavar="UNIT=X[:Y]", help="Leave a point out."),
    click.option("--include-uncalibrated", is_flag=True, help="Give units with no data the cluster's curve."),
    _repeatable(
        "--operator-error",
        metavar="[UNIT=]PCT",
        help="How far a whole calibration may be off: 0 for a careful expert, 10 for a class. "
        "Repeat it to give a unit its own. Default: only what repeats show.",
    ),
    click.option(
        "--history/--no-history",
        default=None,
        help="Also use earlier calibrations. Default: for pumps and stirring.",
    ),
    click.option("--model", metavar="auto|scale", help="scale lets units differ by a factor only."),
    click.option("--degree", metavar="auto|N", help="Of the shared curve, 1 to 8."),
    click.option(
        "--lambda-a", metavar="auto|L", help="The pull on each unit's scale: 0 is none, 1 is halfway."
    ),
    click.option("--details", is_flag=True, help="Also show the statistics behind the verdict."),
    json_option,
    click.option(
        "--report", metavar="FILE", type=as_type(report_path), help="Also write a page with the charts."
    ),
)
_FILE_OPTIONS = (
    _repeatable(
        FROM,
        "paths",
        metavar="PATH...",
        type=click.Path(path_type=Path),
        help="Read folders, zips, YAML files or tables, and not the cluster.",
    ),
    _repeatable(
        "--set",
        "settings",
        metavar="KEY=VALUE",
        type=as_type(_setting),
        help="A setting that the files lack, such as ir_led_intensity=70.",
    ),
    _repeatable(
        "--column",
        "columns",
        metavar="ROLE=HEADER",
        type=as_type(_column),
        help="Which of a table's columns is unit, x, y, date or organism. Several y are replicates.",
    ),
    click.option("--sheet", metavar="NAME", help="Read only this sheet of a workbook."),
)

yes_option = click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take the defaults.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the preview, and change nothing.")
activate_option = click.option("--activate", is_flag=True, help="Make the new calibrations the active ones.")
label_option = click.option("--label", metavar="TEXT", type=as_type(_label), help="Part of the new names.")
out_option = click.option(
    "--out", metavar="DIR", type=as_type(_folder), help="Write files to this folder, and not to the workers."
)


def input_options(command: Command, *, with_files: bool = True) -> Command:
    """Add the options to a click command, which gets them as its argument `inputs`."""

    @functools.wraps(command)
    def with_inputs(*arguments: Any, **given: Any) -> Any:
        def taken(struct: type[Struct]) -> dict[str, Any]:
            return {name: given.pop(name) for name in struct.__struct_fields__ if name in given}

        try:
            inputs = Inputs(options=Options.parse(**taken(Options)), **taken(Inputs))
        except OptionError as error:
            raise click.UsageError(str(error), click.get_current_context()) from None
        for name, value in (("set", inputs.settings), ("column", inputs.columns), ("sheet", inputs.sheet)):
            refuse_if(value and not inputs.paths, f"--{name} is for files, so it needs --from.")
        refuse_if(len(set(inputs.settings)) > len(dict(inputs.settings)), "--set gives one name two values.")
        return command(*arguments, inputs=inputs, **given)

    for option in reversed((*_FIT_OPTIONS, *_FILE_OPTIONS) if with_files else _FIT_OPTIONS):
        option(with_inputs)
    return with_inputs
