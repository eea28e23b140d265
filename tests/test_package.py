"""The built wheel, in fresh processes."""

import subprocess
import zipfile
from email import message_from_bytes

import pytest
import rig
from packaging.requirements import Requirement

from pioreactor_calibration_shrinkage import __version__

PACKAGE = "pioreactor_calibration_shrinkage"
NAME = "pioreactor-calibration-shrinkage"
IMPORT_LOG = {"PYTHONVERBOSE": "1"}


def run(program, *arguments, env=None):
    return subprocess.run([program, *arguments], env=env, cwd="/", capture_output=True, text=True)


def imported(result):
    return {line.split("'")[1] for line in result.stderr.splitlines() if line.startswith("import '")}


def test_the_wheel_has_what_the_host_looks_for(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"LEADER_ONLY", f"{PACKAGE}.pth", f"{PACKAGE}/post_install.sh"} <= names
    assert not any(name.startswith("tests") for name in names)


@pytest.mark.parametrize(("kernel", "count"), [("6.12.47+rpt-rpi-v8", 0), ("6.8.0-generic", 7)])
def test_requirements_are_off_on_a_raspberry_pi(wheel, kernel, count):
    with zipfile.ZipFile(wheel) as archive:
        metadata = message_from_bytes(archive.read(f"{PACKAGE}-{__version__}.dist-info/METADATA"))
    requirements = map(Requirement, metadata.get_all("Requires-Dist"))
    names = [each.name for each in requirements if each.marker.evaluate({"platform_release": kernel})]
    assert len(names) == count
    assert "pioreactor" not in names


@pytest.mark.parametrize("name", ["pio calibrations shrinkage", "pio run shrinkage", "pio-shrinkage"])
def test_the_command_has_three_names(cluster, name):
    result = cluster.run(*name.split(), "--help", env=IMPORT_LOG)
    assert result.stdout.startswith(f"Usage: {name}")
    assert f"{PACKAGE}.cli.main" in imported(result)
    assert not {"numpy", "scipy"} & imported(result)
    assert cluster.run(*name.split(), "history").stdout == "No runs yet.\n"
    assert cluster.run(*name.split(), "--no-such-option").returncode == 2


def test_the_host_lists_it_without_loading_it(cluster):
    assert f"{NAME}=={__version__}" in cluster.pio("plugins", "list").stdout
    result = cluster.pio("calibrations", "--help", env=IMPORT_LOG)
    assert "shrinkage" in result.stdout
    assert f"{PACKAGE}.cli.main" not in imported(result)


def test_skip_plugins_is_honoured(cluster):
    assert "shrinkage" not in cluster.pio("calibrations", "--help", env={"SKIP_PLUGINS": "1"}).stdout


def test_python_starts_without_it_and_the_package_imports_nothing_heavy(leader_python):
    assert PACKAGE not in imported(run(leader_python, "-c", "", env=IMPORT_LOG))
    modules = imported(run(leader_python, "-c", f"import {PACKAGE}", env=IMPORT_LOG))
    assert PACKAGE in modules
    assert not {"numpy", "scipy", "click", "msgspec", "yaml"} & modules


def test_a_broken_install_leaves_pio_working_and_uninstalls_cleanly(cluster, wheel, tmp_path):
    python = rig.install_wheel(wheel, tmp_path)
    pio, package = python.with_name("pio"), next(tmp_path.glob(f"lib/*/site-packages/{PACKAGE}"))
    for module in ("cli/stand_in.py", "cli/hook.py"):
        (package / module).write_text("raise RuntimeError('broken')")
        assert run(pio, "calibrations", "list", env=cluster.environment).returncode == 0
    assert run(python, "-m", "pip", "uninstall", "-y", NAME).returncode == 0
    assert not [*package.parent.glob("*shrinkage*"), *package.parent.glob("LEADER_ONLY")]
    result = run(pio, "calibrations", "--help", env=cluster.environment)
    assert (result.returncode, result.stderr, "shrinkage" in result.stdout) == (0, "", False)


def test_offline_the_install_gives_the_steps_under_the_hosts_pins(leader_python, wheel, tmp_path):
    rig.install_wheel(wheel, tmp_path, without=("numpy", "scipy", "plotext"))
    script = next(tmp_path.glob(f"lib/*/site-packages/{PACKAGE}/post_install.sh"))
    result = run(
        "bash", script, env={"PATH": "/usr/bin:/bin", "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null"}
    )
    assert result.returncode == 0
    assert "Traceback" not in result.stderr
    assert "--no-index --find-links wheels 'numpy==" in result.stderr
    assert "'plotext==5." in result.stderr


def test_off_a_leader_undo_says_where_to_run_it(wheel, tmp_path):
    python = rig.install_wheel(wheel, tmp_path, without=("pioreactor",))
    (tmp_path / "storage").mkdir()
    for home in (tmp_path, tmp_path / "absent"):
        result = run(python.with_name("pio-shrinkage"), "undo", env={"DOT_PIOREACTOR": str(home)})
        assert result.returncode == 1
        assert "Run this on the" in " ".join(result.stderr.split())
