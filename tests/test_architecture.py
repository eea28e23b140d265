"""The direction of the imports, as the table in ARCHITECTURE.md gives it."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pioreactor_calibration_shrinkage"
FOR_NOTEBOOKS = ("results", "display")


def levels():
    table = (ROOT / "ARCHITECTURE.md").read_text("utf-8").split("## ")[1]
    rows = [
        re.findall(r"`(\w+)(?:/|\.py)`", row.split("|")[1]) for row in table.splitlines() if row[:3] == "| `"
    ]
    return {name: level for level, names in enumerate(rows) for name in names}


def imports():
    """(importer, imported), each as the part of the package that it belongs to."""
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and parts != ("__init__",):
                for name in [node.module] if node.module else [each.name for each in node.names]:
                    yield parts[0], name.partition(".")[0]


def test_every_import_points_down():
    level = levels()
    edges = {(user, used) for user, used in imports() if used not in (user, "__version__")}
    assert ("cli", "analysis") in edges
    assert {(user, used) for user, used in edges if level[used] <= level[user]} == {FOR_NOTEBOOKS}


def test_the_mathematics_knows_nothing_of_calibrations():
    assert {used for user, used in imports() if user in ("model", "history")} <= {"history"}
