"""What every command shares: errors, exit statuses, prompts and printing.

Results go to stdout. Prompts, progress and errors go to stderr, so that --json leaves stdout clean.
"""

import contextlib
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..display.report_file import write_report
from ..display.wrapping import WIDTH, wrap
from ..errors import ShrinkageError
from ..words import printable, quoted
from . import signals

if TYPE_CHECKING:
    from ..display.blocks import Block
    from ..display.html import Page
    from ..results import Result
    from ..saving.outcomes import Outcome

Answer = TypeVar("Answer")
Say = Callable[..., None]

DONE = 0
NOTHING_DONE = 1  # and click gives 2 for wrong usage
PARTLY_DONE = 3

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document on stdout.")


class Group(click.Group):
    """Turns what a user can put right into a message and exit status 1, in its subcommands too."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # its encoding may lack a letter of a label
        try:
            return super().invoke(ctx)
        except ShrinkageError as error:
            message = str(error)
        except ModuleNotFoundError as error:
            from ..libraries import instructions, missing_libraries

            if error.name not in (missing := missing_libraries()):
                raise
            message = instructions(missing)
        except OSError:
            if not signals.held:
                raise
            signals.discard_output()  # workers were changed, and then the terminal went away
            raise click.exceptions.Exit(PARTLY_DONE) from None
        except KeyboardInterrupt:
            message = "Stopped."
        tell(f"Error: {message}")
        raise click.exceptions.Exit(NOTHING_DONE)


def exit_status(outcomes: Sequence["Outcome"], *, some_unreachable: bool = False) -> int:
    failures = [each for each in outcomes if each.is_failure]
    if outcomes and len(failures) == len(outcomes) and all(each.changed_nothing for each in failures):
        return NOTHING_DONE
    return PARTLY_DONE if failures or some_unreachable or signals.received else DONE


def say(*paragraphs: str) -> None:
    for paragraph in paragraphs:
        click.echo(wrap(paragraph))


def tell(*paragraphs: str) -> None:
    """As `say`, on stderr."""
    for paragraph in paragraphs:
        click.echo(wrap(paragraph), err=True)


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def show(results: Sequence["Result"], *, details: bool, err: bool = False) -> None:
    from ..display.sections import sections_of
    from ..display.terminal import render

    click.echo(render([each for result in results for each in sections_of(result)], details=details), err=err)


def display(*blocks: "Block") -> None:
    """What goes with a question, and so to stderr."""
    from ..display.terminal import render_blocks

    click.echo(f"\n{render_blocks(blocks)}\n", err=True)


def save_report(page: "Page", path: Path) -> None:
    from ..display.html import render_page

    write_report(path, render_page(page))
    tell(f"Wrote the report {path}.")


def ask(question: str, parse: Callable[[str], Answer], *, default: str = "") -> Answer:
    """Ask until `parse` raises no ShrinkageError. Enter gives `default`; the end of input never does."""
    while True:
        click.echo(f"{wrap(question)} ", nl=False, err=True)
        line = sys.stdin.readline() if sys.stdin else ""
        if not line or not sys.stdin.isatty():
            click.echo(err=True)  # no terminal has echoed the line break
        if not line:
            raise ShrinkageError(
                "The answers ran out, so nothing was changed. Pass --yes to be asked nothing."
            )
        try:
            return parse(line.strip() or default)
        except ShrinkageError as error:
            tell(str(error))


def confirm(question: str, *, default: bool = False) -> bool:
    return ask(f"{question} [{'Y/n' if default else 'y/N'}]", _yes_or_no, default="y" if default else "n")


def menu(question: str, choices: Sequence[str]) -> int:
    """The position of the choice. Enter takes the first."""

    def one(answer: str) -> int:
        if len(found := positions(answer, len(choices))) != 1:
            raise ShrinkageError(f"Type one number from 1 to {len(choices)}.")
        return found[0]

    width = len(str(len(choices)))
    tell(question, *(f"  {n:{width}}  {printable(text)}" for n, text in enumerate(choices, start=1)))
    position = ask("Number [1]:", one, default="1")
    tell("")
    return position


def positions(answer: str, count: int) -> list[int]:
    """From an answer such as "2 5" or "2,5", in which the first is 1."""
    words = dict.fromkeys(answer.replace(",", " ").split())
    for word in words:
        if word not in map(str, range(1, count + 1)):
            raise ShrinkageError(f"{quoted(word)} is not on the list. Type a number from 1 to {count}.")
    return [int(word) - 1 for word in words]


def _yes_or_no(answer: str) -> bool:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise ShrinkageError("Answer y or n.")
    return answer.lower().startswith("y")


@contextlib.contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `Progress` that rewrites one line of a terminal, and is silent anywhere else."""

    def draw(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text}", nl=False, err=True)

    try:
        yield lambda done, total: draw(f"{activity}: {done} of {total}")
    finally:
        draw(" " * (WIDTH - 1) + "\r")
