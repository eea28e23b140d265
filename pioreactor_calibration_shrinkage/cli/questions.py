"""The kinds of question that the wizard asks. Like all prompts, they go to stderr."""

from collections.abc import Sequence

import click

from ..display.blocks import Block
from ..errors import ShrinkageError
from ..words import printable, quoted
from . import console


def display(*blocks: Block) -> None:
    from ..display.terminal import render_blocks

    click.echo(f"\n{render_blocks(blocks)}\n", err=True)


def numbers(answer: str, count: int) -> list[int]:
    """Positions, from an answer such as "2 5" or "2,5" in which the first is 1."""
    words = dict.fromkeys(answer.replace(",", " ").split())
    for word in words:
        if word not in map(str, range(1, count + 1)):
            raise ShrinkageError(f"{quoted(word)} is not on the list. Type a number from 1 to {count}.")
    return [int(word) - 1 for word in words]


def one_number(answer: str, count: int) -> int:
    if len(found := numbers(answer, count)) != 1:
        raise ShrinkageError(f"Type one number from 1 to {count}.")
    return found[0]


def menu(question: str, choices: Sequence[str]) -> int:
    """The position of the choice. Enter takes the first."""
    width = len(str(len(choices)))
    console.tell(question, *(f"  {n:{width}}  {printable(text)}" for n, text in enumerate(choices, start=1)))
    position = console.ask("Number [1]:", lambda answer: one_number(answer, len(choices)), default="1")
    console.tell("")
    return position
