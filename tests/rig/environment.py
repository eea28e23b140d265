"""A virtual environment with the built wheel in it, since an editable install places no .pth file."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from .state import RigError

PROJECT = Path(__file__).parents[2]
PACKAGE = "pioreactor_calibration_shrinkage"
BUILD_FILES = (
    "setup.py",
    "pyproject.toml",
    "MANIFEST.in",
    "README.md",
    "LICENSE",
    "LEADER_ONLY",
    f"{PACKAGE}.pth",
)
BORROWED_PROGRAMS = ("pio", "pios", "amqtt")


def build_wheel(folder):
    """Build from a copy, so that no build/ is left in the checkout, and none that is there gets packed."""
    source = Path(folder, "source")
    shutil.copytree(PROJECT / PACKAGE, source / PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
    for name in BUILD_FILES:
        if (PROJECT / name).exists():
            shutil.copy(PROJECT / name, source)
    check(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, source)
    return next(Path(folder).glob("*.whl"))


def install_wheel(wheel, folder, *, without=(), libraries=None):
    """Return the new environment's interpreter. Nothing is downloaded.

    The host and every library are links into `libraries` (by default this interpreter's site-packages), less
    those whose names start with anything in `without`.
    """
    venv.create(folder, symlinks=True)
    python = Path(folder, "bin/python")
    site_packages = next(Path(folder).glob("lib/python*/site-packages"))
    for entry in Path(libraries or sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith((PACKAGE, "__editable__", "__pycache__", *without)):
            (site_packages / entry.name).symlink_to(entry)
    write_programs(python, site_packages)
    check(python, "-m", "pip", "install", "--no-deps", "--no-index", "--disable-pip-version-check", wheel)
    return python


def write_programs(python, site_packages):
    for distribution in metadata.distributions(path=[str(site_packages)]):
        for entry in distribution.entry_points.select(group="console_scripts"):
            if entry.name in BORROWED_PROGRAMS:
                program = python.with_name(entry.name)
                code = f"import sys\nfrom {entry.module} import {entry.attr} as main\nsys.exit(main())\n"
                program.write_text(f"#!{python}\n{code}")
                program.chmod(0o755)


def check(*command):
    # Not from the checkout, where Python would find the source and its metadata.
    result = subprocess.run(command, cwd="/", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise RigError(f"{command} failed:\n{result.stdout}")
