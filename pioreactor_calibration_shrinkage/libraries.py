"""The libraries that a leader may lack: find them missing, add them, or say exactly how.

post_install.sh runs this module. It needs none of those libraries.
"""

import platform
import re
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec

from .errors import ShrinkageError

# The host itself brings click, msgspec, PyYAML and Jinja2.
REQUIREMENTS = {"numpy": "numpy>=2.0", "plotext": "plotext>=5.2.8,<6"}
FOR_WORKBOOKS = {"openpyxl": "openpyxl>=3.1,<3.2"}  # all else works without it
# Where the host's updater gets its wheels. The main image is 32-bit ARM, for which PyPI has no numpy.
ARM_WHEELS = "--extra-index-url=https://piwheels.org/simple"


def missing_libraries(wanted: dict[str, str] = REQUIREMENTS) -> list[str]:
    return [name for name in wanted if find_spec(name) is None]


def require_libraries() -> None:
    """Imports none of them, so it is cheap enough to call before anything is asked or fetched."""
    if missing := missing_libraries():
        raise ShrinkageError(instructions(missing))


def instructions(missing: list[str]) -> str:
    wanted = " ".join(f"'{requirement}'" for requirement in _requirements(missing))
    pip = f"{sys.executable} -m pip install --only-binary=:all:"
    this_system = f"--python-version {sys.version_info.major}.{sys.version_info.minor} {_platforms()}"
    return "\n".join(
        (
            f"This needs {' and '.join(missing)}, which could not be found. With internet access, run:",
            f"    {pip} {ARM_WHEELS} {wanted}",
            "Without it, run this on any computer that has access:",
            f"    pip download --only-binary=:all: {ARM_WHEELS} {this_system} -d wheels {wanted}",
            "Then copy the folder `wheels` here, and run:",
            f"    {pip} --no-index --find-links wheels {wanted}",
        )
    )


def _platforms() -> str:
    machine = platform.machine()
    if sys.maxsize < 2**32:  # a 32-bit system often runs on a 64-bit kernel
        return f"--platform linux_{'armv7l' if machine == 'aarch64' else machine}"
    return f"--platform manylinux_2_28_{machine} --platform manylinux2014_{machine}"


def _requirements(missing: list[str]) -> list[str]:
    pins = _pins()
    return [
        f"{name}=={pins[name]}" if name in pins else (REQUIREMENTS | FOR_WORKBOOKS)[name] for name in missing
    ]


def _pins() -> dict[str, str]:
    """What is installed stays as it is. What is not takes the version that the host would install."""
    pins: dict[str, str] = {}
    for host in metadata.distributions(name="pioreactor"):
        matches = (re.match(r"([\w.-]+)==([\w.]+)", requirement) for requirement in host.requires or ())
        pins |= {
            match[1].lower(): match[2] for match in matches if match and match[1].lower() in REQUIREMENTS
        }
    return pins | {name: each.version for name in REQUIREMENTS for each in metadata.distributions(name=name)}


def install_missing() -> None:
    """Wheels only, since compiling numpy on a leader could exhaust its memory."""
    pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--retries=1", "--timeout=15"]
    for wanted, task in ((REQUIREMENTS, "fit"), (FOR_WORKBOOKS, "read workbooks")):
        missing = missing_libraries(wanted)
        if missing and subprocess.run([*pip, ARM_WHEELS, *_requirements(missing)], check=False).returncode:
            print(f"The plugin is installed, but cannot {task} yet. {instructions(missing)}", file=sys.stderr)


def _is_only_a_worker() -> bool:
    """The host ignores LEADER_ONLY when it installs from a file, and then runs this on workers too."""
    try:
        from pioreactor.whoami import am_I_leader

        return not am_I_leader()
    except (ImportError, FileNotFoundError):  # no host here, or one that is not set up yet
        return False


if __name__ == "__main__" and not _is_only_a_worker():
    install_missing()
