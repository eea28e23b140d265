"""Every message that can reach a browser gives its options so that they can be stripped, or clicked."""

import ast
import re
from pathlib import Path

import pytest

import pioreactor_calibration_shrinkage as package
from pioreactor_calibration_shrinkage.options import Options
from pioreactor_calibration_shrinkage.web.address import suggested
from pioreactor_calibration_shrinkage.words import for_browser

ROOT = Path(package.__file__).parent
# These speak only in a terminal: of files, of experiments, or of installing.
TERMINAL_ONLY = (
    "cli/",
    "tables/",
    "rereading/",
    "sources/files.py",
    "calibrations/settings.py",
    "saving/output.py",
    "libraries.py",
    "display/outcomes.py",
    "display/report_file.py",
    "display/terminal.py",
    "display/wrapping.py",
)
PROSE = re.compile(r"(?<![-\w])[A-Za-z]{2,} [a-z]{2,}\b|\.$")  # and so no piece of a command


def messages(path):
    """Its strings, less the docstrings, with X for whatever is filled in."""
    tree = ast.parse(path.read_text())
    inner = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    inner += [part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values]
    for node in set(ast.walk(tree)) - set(inner):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_no_option_or_command_is_left_once_they_are_stripped():
    paths = [
        each for each in ROOT.rglob("*.py") if not each.relative_to(ROOT).as_posix().startswith(TERMINAL_ONLY)
    ]
    texts = [(path.name, text) for path in paths for text in messages(path) if PROSE.search(text)]
    assert sum(for_browser(text) != text for _, text in texts) > 10
    assert [each for each in texts if re.search(r"`|(?<![\w!])--[a-z]", for_browser(each[1]))] == []


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        ("--correct a=0:0.2 --correct a=0.2:0", {"correct": ["a=0:0.2", "a=0.2:0"]}),
        ("--organism 'E. coli' --use a=june", {"organism": "E. coli", "use": "a=june"}),
        ("--include-uncalibrated", {"include_uncalibrated": True}),
        ("--use a=NAME", None),
        ("--exclude", None),
        ("undo 270102-abcd", None),
    ],
)
def test_only_a_whole_option_becomes_a_button(typed, options):
    assert suggested(f"Do this (`{typed}`).") == (options and Options.parse(**options))
