"""The wizard's questions: which device, which calibrations, how far to trust them, and whether to save."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from msgspec.structs import replace

from ..analysis import pool_device
from ..calibrations.choosing import Choice, choices, with_choice
from ..calibrations.dates import date_label
from ..calibrations.devices import OD
from ..calibrations.record import Inventory
from ..display.blocks import Table
from ..errors import ShrinkageError
from ..fit import Fit
from ..options import AUTO, HIGHEST_DEGREE, TRUST_EXPLAINED, TRUST_LEVELS, Options
from ..pooling.scope import choose, options_by_device
from ..results import require_pools
from ..words import counted
from . import console
from .points import correct_value, review_points

Decision = Literal["save", "adjust", "quit"]

MOST_ROWS = 30  # beyond it, each unit's other calibrations are listed only on request
ALL = "all"
_DECISIONS: dict[str, Decision] = {
    "y": "save",
    "yes": "save",
    "a": "adjust",
    "adjust": "adjust",
    "n": "quit",
    "no": "quit",
}
_ADVICE = {"save": "save", "no_gain": "no need to save", "fix_first": "fix the problems first"}


def first_questions(inventory: Inventory, given: Options) -> list[Fit]:
    """What an option has settled is not asked."""
    each_device = list(options_by_device(inventory, given).values())
    if given.device is None and len(each_device) > 1:
        each_device = _pick_devices(inventory, each_device)
    each_device = [_pick_calibrations(inventory, options) for options in each_device]
    can_pool = any(choose(inventory, options).pools for options in each_device)
    if can_pool and not given.states_operator_error and given.lambda_a is None:
        each_device = _ask_trust(inventory, each_device)
    return [pool_device(inventory, options) for options in each_device]


def ask_to_save(fits: Sequence[Fit], where: str) -> Decision:
    """The advice is repeated, since it may have scrolled away."""

    def decision(answer: str) -> Decision:
        if answer.lower() not in _DECISIONS:
            raise ShrinkageError("Answer y, a or n.")
        return _DECISIONS[answer.lower()]

    advice = (f"{_ADVICE[fit.advice]}{f' ({fit.device})' * (len(fits) > 1)}" for fit in fits if fit.units)
    console.tell(f"Advice: {'; '.join(advice)}.")
    question = f"Save {counted(sum(len(fit.units) for fit in fits), 'new calibration')} {where}?"
    return console.ask(f"{question} y = yes, a = adjust, n = no [n]:", decision, default="n")


def adjust(fits: Sequence[Fit]) -> list[Fit]:
    inventory, each_device = fits[0].inventory, [fit.options for fit in fits]
    steps: dict[str, Callable[[], list[Options]]] = {
        "Keep or drop points, on one unit or on all": lambda: review_points(fits),
        "Pick other calibrations, or skip units": lambda: [
            _pick_calibrations(inventory, o) for o in each_device
        ],
        "Say how far the calibrations can be trusted": lambda: _ask_trust(inventory, each_device),
        "Advanced: set the degree and λ_A": lambda: _ask_settings(each_device),
        "Correct a value that was mistyped": lambda: correct_value(fits),
    }
    while True:
        adjusted = list(steps.values())[console.menu("What would you like to adjust?", list(steps))]()
        refitted = [pool_device(inventory, options) for options in adjusted]
        try:
            require_pools(refitted)
        except ShrinkageError as error:
            console.tell(str(error), "That change was not made.", "")
        else:
            return refitted


def _pick_devices(inventory: Inventory, each_device: list[Options]) -> list[Options]:
    offered = {
        f"{options.device} ({counted(len(choices(inventory, options)), 'unit')})": [options]
        for options in each_device
    }
    if len(angles := [options for options in each_device if options.device in OD.names]) > 1:
        offered["every OD angle"] = angles
    offered["all of these"] = each_device
    return list(offered.values())[console.menu("Which device?", list(offered))]


def _pick_calibrations(inventory: Inventory, options: Options) -> Options:
    shows_all = False
    while len(units := choices(inventory, options)) > 1:
        rows = [(unit, each) for unit in units for each in unit.candidates]
        console.display(_table(units, shows_all or len(rows) <= MOST_ROWS))
        answer = console.ask(
            "Press Enter to go on with those marked *. Or type numbers: an unmarked one to use it instead, "
            "a marked one to skip that unit:",
            partial(_positions, count=len(rows)),
        )
        if answer == []:
            console.tell("")
            break
        shows_all |= answer is None
        for unit, row in (rows[position] for position in answer or ()):
            options = with_choice(options, unit.unit, None if unit.chosen is row else row.name)
    return options


def _positions(answer: str, count: int) -> list[int] | None:
    """None asks for the whole list."""
    return None if answer.lower() == ALL else console.positions(answer, count)


def _table(units: Sequence[Choice], shows_all: bool) -> Table:
    rows = [(unit, each) for unit in units for each in unit.candidates]
    cells = tuple(
        (
            str(number),
            "*" if unit.chosen is row else "",
            row.unit,
            row.name,
            date_label(row),
            str(len(row.x)),
            "yes" if row.active else "shrunk" if unit.in_use is row else "",
        )
        for number, (unit, row) in enumerate(rows, start=1)
        if shows_all or row is (unit.chosen or unit.candidates[0])
    )
    hidden = len(rows) - len(cells)
    caption = f"Type {ALL} to list {counted(hidden, 'other calibration')} too." if hidden else ""
    titles = ("No.", "Use", "Unit", f"{rows[0][1].device} calibration", "Date", "Points", "Active")
    width = None if any(each[-1] for each in cells) else -1  # files do not say what is active
    return Table(titles[:width], tuple(each[:width] for each in cells), caption)


def _ask_trust(inventory: Inventory, each_device: list[Options]) -> list[Options]:
    levels = list(TRUST_LEVELS.values())
    position = console.menu(
        f"How far can the calibrations be trusted? {TRUST_EXPLAINED}",
        [
            *TRUST_LEVELS,
            "Another percentage",
            "Advanced: set the degree and λ_A",
            "A class, but some units were calibrated with care",
        ],
    )
    careful: tuple[tuple[str, float], ...] = ()
    if position == len(levels) + 2:
        careful, position = _ask_careful(inventory.units), len(levels) - 1
    if position > len(levels):
        return _ask_settings(each_device)
    if position == len(levels):
        levels.append(
            console.ask(
                "By how many percent?", lambda text: Options.parse(operator_error=text)
            ).operator_error
        )
    return [
        replace(options, operator_error=levels[position], unit_operator_errors=careful, lambda_a=None)
        for options in each_device
    ]


def _ask_careful(units: Sequence[str]) -> tuple[tuple[str, float], ...]:
    console.display(Table(("No.", "Unit"), tuple((str(n), unit) for n, unit in enumerate(units, start=1))))
    chosen = console.ask(
        "Type the numbers of the careful ones:", partial(console.positions, count=len(units))
    )
    return tuple((units[position], 0.0) for position in sorted(set(chosen)))


def _ask_settings(each_device: list[Options]) -> list[Options]:
    now = each_device[0]
    old_degree, old_pull = (AUTO if each is None else f"{each:g}" for each in (now.degree, now.lambda_a))
    question = f"Degree of the shared curve, 1 to {HIGHEST_DEGREE} or auto [{old_degree}]:"
    degree = console.ask(question, lambda text: Options.parse(degree=text), default=old_degree).degree
    question = f"λ_A: 0 for no pull, 1 for halfway to the average, or auto [{old_pull}]:"
    pull = console.ask(question, lambda text: Options.parse(lambda_a=text), default=old_pull).lambda_a
    if pull is not None:
        each_device = [replace(each, operator_error=None, unit_operator_errors=()) for each in each_device]
    return [replace(options, degree=degree, lambda_a=pull) for options in each_device]
