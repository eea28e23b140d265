"""The wizard's questions about a table whose headers are not known."""

from functools import partial

from msgspec.structs import replace

from ..calibrations.record import Inventory
from ..errors import ShrinkageError, UnknownColumns, UnknownDevice
from ..tables.roles import as_options
from ..words import printable
from . import console
from .arguments import Inputs
from .inventory import load

_QUESTIONS = {
    "unit": "Which columns name the unit? Type - if each unit has a column of its own.",
    "x": "Which holds what you set or knew, such as the standards? Type - if they head the columns.",
    "y": "Which hold the readings?",
}


def load_asking(inputs: Inputs) -> tuple[Inventory, Inputs]:
    """Also returns `inputs` with the answers in them."""
    while True:
        try:
            return load(inputs), inputs
        except UnknownColumns as error:
            if not error.headers:
                raise
            inputs = replace(inputs, columns=_ask_columns(error))
        except UnknownDevice:
            question = "What was measured? Type od90, media_pump, stirring, or your instrument's name:"
            inputs = replace(inputs, options=replace(inputs.options, device=console.ask(question, _name)))


def _ask_columns(error: UnknownColumns) -> tuple[tuple[str, str], ...]:
    headers = list(dict.fromkeys(error.headers))
    console.tell(str(error), "", *(f"  {n:2}  {printable(each)}" for n, each in enumerate(headers, start=1)))
    columns: list[tuple[str, str]] = []
    for role, question in _QUESTIONS.items():
        guess = " ".join(str(headers.index(header) + 1) for own, header in error.guess if own == role) or "-"
        parse = partial(_chosen, headers=headers, taken={header for _, header in columns})
        columns += [
            (role, each) for each in console.ask(f"{question} [{guess}]", parse, default=guess) or [""]
        ]
    used = {header for _, header in columns}
    columns += [
        (role, header) for role, header in error.guess if role not in _QUESTIONS and header not in used
    ]
    console.tell("Next time, you can say so with:", f"    {as_options(columns)}", "")
    return tuple(columns)


def _chosen(answer: str, headers: list[str], taken: set[str]) -> list[str]:
    chosen = [] if answer == "-" else [headers[at] for at in console.positions(answer, len(headers))]
    if taken.intersection(chosen):
        raise ShrinkageError("A column can have only one role. Type another number.")
    return chosen


def _name(answer: str) -> str:
    if not answer:
        raise ShrinkageError("Type a name, such as od90 or assay.")
    return answer
