"""The main command on the host's real servers."""

import json

import pytest
import rig

X = [0.0, 0.25, 0.5, 1.0, 1.5]
# A worker refuses a type that it does not know, so this device borrows one of the host's.
OTHER_PLUGIN = {"calibration_type": "simple_stirring", "pwm_hz": 200.0, "x": "pH", "y": "Voltage"}


def calibrate(cluster, device, units, **fields):
    for index, unit in enumerate(units):
        y = [(1 + index / 10) * (0.02 + 0.3 * x - 0.03 * x**2) for x in X]
        cluster.add(unit, device, rig.document(device, "own", X, y) | fields)


@pytest.mark.parametrize("name", ["pio calibrations shrinkage", "pio run shrinkage", "pio-shrinkage"])
def test_two_angles_are_activated_and_undone(cluster, name):
    for unit in cluster.workers:
        cluster.configure(unit, {"od_config.photodiode_channel": {"3": "135"}})
    calibrate(cluster, "od90", cluster.workers)
    calibrate(cluster, "od135", cluster.workers, pd_channel="3")
    before = cluster.contents()
    result = cluster.run(*name.split(), "--device", "od", "--yes", "--activate", "--label", "a")
    assert result.returncode == 0, result.stderr
    assert cluster.active("worker05") == {"od90": "shrunk-a-own", "od135": "shrunk-a-own"}
    assert (cluster.run(*name.split(), "undo", "--yes").returncode, cluster.contents()) == (0, before)


def test_every_device_and_a_second_run(cluster):
    through_zero = {"curve_data_": {"type": "poly", "coefficients": [0.3, 0.0]}}
    devices = {"media_pump": through_zero, "stirring": {}, "ph": OTHER_PLUGIN}
    for device, fields in devices.items():
        calibrate(cluster, device, cluster.workers[:3], **fields)
    assert cluster.shrinkage("--yes", "--label", "a").returncode == 0
    assert all(cluster.names("worker01", device) == ["own", "shrunk-a-own"] for device in devices)
    cluster.activate("worker01", "media_pump", "shrunk-a-own")
    result = cluster.shrinkage("--device", "media_pump", "--yes", "--label", "a", "--json")
    unit = json.loads(result.stdout)["devices"]["media_pump"]["units"]["worker01"]
    assert (unit["source"], unit["compared_with"], unit["name"]) == ("own", "shrunk-a-own", "shrunk-a-2-own")
    assert unit["change_percent"] == pytest.approx(0, abs=0.01)


def test_a_dead_worker_and_one_with_no_folder(cluster):
    cluster.enlist(*cluster.workers, "dead")
    calibrate(cluster, "media_pump", cluster.workers[:3])
    (cluster.storage("worker04") / "calibrations/media_pump").mkdir()
    result = cluster.shrinkage("--include-uncalibrated", "--label", "a", input="\n\ny\n\n")
    output = " ".join((result.stdout + result.stderr).split())
    assert (result.returncode, cluster.active("worker04")) == (3, {})
    assert cluster.names("worker04", "media_pump") == ["shrunk-a-uncalibrated"]
    assert "worker05 has no folder" in output
    assert "--exclude dead" in output


@pytest.mark.parametrize(
    ("count", "device", "remedy"),
    [(0, "od", "Calibrate at least two"), (1, "od", "Calibrate a second"), (2, "od_fused", "estimator")],
)
def test_nothing_to_pool(cluster, count, device, remedy):
    calibrate(cluster, "od90", cluster.workers[:count])
    before = cluster.contents()
    result = cluster.shrinkage("--device", device, "--yes")
    assert (result.returncode, cluster.contents()) == (1, before)
    assert remedy in " ".join(result.stderr.split())
