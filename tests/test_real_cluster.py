"""Clusters as labs keep them: an XR, parked workers, and configurations that have moved on."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from urllib.request import Request, urlopen

import pytest
import rig
import yaml

ODS = [0.0, 0.25, 0.5, 1.0, 1.5]
XR_CHANNELS = {"od90": "2", "od135": "3", "od45": "4"}
XR_WIRING = {"od_config.photodiode_channel": {"3": "135", "4": "45"}}
SWAPPED_WIRING = {"od_config.photodiode_channel": {"1": "90", "2": "REF"}}
UNITY = {"od_reading.config": {"ref_normalization": "unity"}}
NEW = "shrunk-a-own"
DOSE = "from pioreactor.actions.pump import add_media; print(add_media(duration=0.5))"


def led(level):
    return {"od_reading.config": {"ir_led_intensity": level}}


def signal(unit, device, od):
    """The truth, which differs by unit and by angle."""
    gain = (1 + int(unit[-2:]) / 20) * {"od45": 1.6, "od135": 0.6}.get(device, 1)
    return gain * (0.02 + 0.3 * od - 0.05 * od**2)


def calibrate(cluster, units, device="od90", *, active=True, **fields):
    """The unit's own curve is a straight line, which reads a true 0.75 over 5% high."""
    if device in XR_CHANNELS:
        fields = {"pd_channel": XR_CHANNELS[device]} | fields
    for unit in units:
        y = [signal(unit, device, od) for od in ODS]
        cluster.add(unit, device, rig.document(device, "own", ODS, y, **fields), active=active)


def set_inventory(cluster, units, column, value):
    with closing(sqlite3.connect(cluster.storage("leader") / "app.sqlite", timeout=30)) as app, app:
        for unit in units:
            app.execute(f"update workers set {column} = ? where pioreactor_unit = ?", (value, unit))


def push(cluster, *arguments, device="od"):
    """The exit status and the JSON."""
    result = cluster.shrinkage(
        "--device", device, "--yes", "--activate", "--label", "a", "--json", *arguments
    )
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def undo(cluster):
    return cluster.shrinkage("undo", "--yes").returncode


def active(cluster, device="od90"):
    return [cluster.active(unit).get(device) for unit in cluster.workers]


def obstacles(report):
    return {each["unit"]: each["problem"] for each in report["activation"]["obstacles"]}


def read_od(cluster, unit, od, devices=("od90",)):
    """What the host's own OD job makes of a culture, by device."""
    cluster.shine(unit, **{device: signal(unit, device, od) for device in devices})
    result = cluster.pio("run", "od_reading", "--snapshot", unit=unit)
    assert result.returncode == 0, result.stderr
    return {f"od{each['angle']}": each["od"] for each in json.loads(result.stdout)["ods"].values()}


def test_an_untidy_cluster_is_pooled_read_by_the_host_and_undone(leader_python):
    xrs = ["worker01", "worker02"]
    with rig.start_cluster(leader_python, 6, hardware=True, xr=xrs) as cluster:
        cluster.enlist(*cluster.workers, "dead")
        calibrate(cluster, cluster.workers)
        calibrate(cluster, xrs, "od45")
        calibrate(cluster, xrs, "od135")
        set_inventory(cluster, xrs, "model_name", "pioreactor_40ml_XR")
        set_inventory(cluster, ["worker06", "dead"], "is_active", 0)
        cluster.configure("worker04", led("60"))
        cluster.configure("worker05", SWAPPED_WIRING)
        before = cluster.contents()

        status, report = push(cluster)
        assert (status, report["unreachable"], report["parked"]) == (3, {}, ["dead", "worker06"])
        assert active(cluster) == [NEW, NEW, NEW, "own", "own", "own"]
        assert cluster.active("worker02") == dict.fromkeys(XR_CHANNELS, NEW)
        assert sorted(obstacles(report)) == ["worker04", "worker05"]
        assert cluster.names("worker04", "od90") == cluster.names("worker05", "od90") == ["own", NEW]
        assert cluster.contents()["worker06"] == before["worker06"]

        truth = dict.fromkeys(XR_CHANNELS, 0.75)
        assert read_od(cluster, "worker01", 0.75, XR_CHANNELS) == pytest.approx(truth, rel=0.02)
        assert read_od(cluster, "worker03", 0.75)["od90"] == pytest.approx(0.75, rel=0.02)

        assert (undo(cluster), cluster.contents()) == (0, before)
        assert read_od(cluster, "worker03", 0.75)["od90"] > 0.75 * 1.05


def test_the_host_doses_by_an_activated_pump_calibration(leader_python):
    with rig.start_cluster(leader_python, 3, hardware=True) as cluster:
        seconds, stale = [0.8, 1.0, 1.0, 1.2], {"type": "poly", "coefficients": [2.0, 0.0]}
        for unit, rate in zip(cluster.workers, (0.8, 0.9, 1.0), strict=True):
            volumes = [rate * each for each in seconds]
            cluster.add(
                unit, "media_pump", rig.document("media_pump", "own", seconds, volumes, curve_data_=stale)
            )
        assert push(cluster, device="media_pump")[0] == 0
        result = cluster.run("python", "-c", DOSE, unit="worker02")
        assert result.returncode == 0, result.stderr
        assert float(result.stdout.split()[-1]) == pytest.approx(0.9 * 0.5, rel=0.03)


@pytest.mark.parametrize(
    ("device", "sections", "problem"),
    [
        ("od90", led("60"), "every OD reading would fail"),
        ("od90", led("auto"), "is auto"),
        ("od90", SWAPPED_WIRING, "wrong photodiode"),
        ("od90", {"od_config.photodiode_channel": {"2": "135"}}, "no photodiode at 90°"),
        ("od90", {"od_config.photodiode_channel": {"3": "90"}}, "several photodiodes"),
        ("stirring", {"stirring.config": {"pwm_hz": "100"}}, "pwm_hz 200"),
        ("media_pump", {"PWM": {"2": ""}}, "no media pump"),
    ],
)
def test_what_does_not_suit_a_unit_is_saved_but_not_activated(cluster, device, sections, problem):
    for index, unit in enumerate(cluster.workers):
        volumes = [(1 + index / 20) * x for x in (10, 20, 30, 40)]
        cluster.add(unit, device, rig.document(device, "own", [10, 20, 30, 40], volumes))
    cluster.configure("worker01", sections)
    cluster.configure("worker02", led("70.0"))  # the same level, spelt otherwise
    status, report = push(cluster, device=device)
    assert (status, active(cluster, device)) == (3, ["own", NEW, NEW, NEW, NEW])
    assert cluster.names("worker01", device) == ["own", NEW]
    assert problem in obstacles(report)["worker01"]


def test_two_angles_never_claim_one_photodiode(cluster):
    calibrate(cluster, cluster.workers, active=False)
    calibrate(cluster, ["worker01"], "od135", pd_channel="2")  # from before it was rewired
    cluster.configure("worker01", XR_WIRING)
    status, report = push(cluster, device="od90")
    assert (status, active(cluster)) == (3, [None, NEW, NEW, NEW, NEW])
    assert "would not start" in obstacles(report)["worker01"]


@pytest.mark.parametrize("change", ["led", "scale", "unreadable"])
def test_the_configuration_is_read_again_just_before_activating(cluster, change):
    calibrate(cluster, cluster.workers)
    cluster.pause("huey", "worker01")
    process = cluster.start("pio-shrinkage", "--device", "od", "--yes", "--activate", "--label", "a")
    rig.wait_for("the write to be queued", lambda: cluster.queued("worker01"))
    if change == "unreadable":
        (cluster.storage("worker01").parent / "unit_config.ini").write_text("no section")
    else:
        cluster.configure("worker01", led("60") if change == "led" else UNITY)
    cluster.resume("huey", "worker01")
    process.communicate(timeout=120)
    assert (process.returncode, active(cluster)) == (3, ["own", NEW, NEW, NEW, NEW])
    assert cluster.names("worker01", "od90") == ["own", NEW]


@pytest.fixture
def fused(cluster):
    """worker02 has an active od_fused estimator."""
    folder = cluster.storage("worker02") / "estimators/od_fused"
    folder.mkdir(parents=True)
    estimator = {
        "estimator_type": "od_fused_estimator",
        "estimator_name": "fused",
        "calibrated_on_pioreactor_unit": "worker02",
        "created_at": datetime.now(UTC),
        **{"ir_led_intensity": 70.0, "min_logc": -2.0, "max_logc": 1.0, "sigma_floor": 0.1, "angles": []},
        **{"mu_splines": {}, "sigma_splines_log": {}, "recorded_data": {}},
    }
    (folder / "fused.yaml").write_text(yaml.safe_dump(estimator))
    urlopen(
        Request(f"{cluster.url('worker02')}/unit_api/active_estimators/od_fused/fused", method="PATCH")
    ).close()
    yield
    shutil.rmtree(folder.parent)


def test_the_preview_says_what_activation_would_change(cluster, fused):
    calibrate(cluster, cluster.workers[:2], active=False)
    calibrate(cluster, cluster.workers[2:])
    report = json.loads(cluster.shrinkage("--device", "od", "--dry-run", "--json").stdout)
    cautions = report["activation"]["cautions"]
    assert {each["topic"]: each["units"] for each in cautions} == {
        "turbidostat": ["worker01"],
        "fused": ["worker02"],
        "blank": cluster.workers,
    }
    preview = " ".join(cluster.shrinkage("--device", "od", "--dry-run").stdout.split())
    assert all(each["message"] in preview for each in cautions)


@pytest.mark.parametrize("difference", ["ref_normalization unity", "no REF photodiode", "pioreactor_20ml"])
def test_od_is_not_shared_between_unlike_units_but_pumps_are(cluster, difference):
    calibrate(cluster, cluster.workers[:3])
    for index, unit in enumerate(cluster.workers[:3]):
        volumes = [(1 + index / 20) * x for x in (1, 2, 3)]
        cluster.add(unit, "media_pump", rig.document("media_pump", "own", [1, 2, 3], volumes))
    for unit in cluster.workers[3:]:
        for device in ("od90", "media_pump"):
            (cluster.storage(unit) / "calibrations" / device).mkdir()
    odd = ["worker03", "worker04"]
    if difference == "pioreactor_20ml":
        set_inventory(cluster, odd, "model_name", difference)
    else:
        for unit in odd:
            cluster.configure(
                unit, UNITY if "unity" in difference else {"od_config.photodiode_channel": {"1": ""}}
            )
    status, report = push(cluster, "--include-uncalibrated")
    assert (status, active(cluster)) == (0, [NEW, NEW, "own", None, "shrunk-a-uncalibrated"])
    assert [each["unit"] for each in report["left_alone"] if difference in each["reason"]] == odd
    assert push(cluster, "--include-uncalibrated", device="media_pump")[0] == 0
    assert all(name.startswith("shrunk-") for name in active(cluster, "media_pump"))


def test_a_parked_worker_is_not_contacted(cluster):
    calibrate(cluster, cluster.workers)
    cluster.enlist(*cluster.workers, "impostor")
    set_inventory(cluster, ["impostor"], "is_active", 0)
    requests = []
    with cluster.impostor(requests.append):
        status, report = push(cluster)
    assert (status, requests) == (0, [])
    assert sum("impostor" in note for note in report["notes"]) == 1


def test_a_parked_worker_that_is_named_is_written_to_and_undone(cluster):
    calibrate(cluster, cluster.workers)
    set_inventory(cluster, cluster.workers, "is_active", 0)
    before = cluster.contents()
    result = cluster.shrinkage("--yes")
    assert (result.returncode, "inactive" in result.stderr) == (1, True)
    assert push(cluster, "--units", "worker01,worker02")[0] == 0
    assert active(cluster) == [NEW, NEW, "own", "own", "own"]
    assert (undo(cluster), cluster.contents()) == (0, before)


def test_a_file_from_before_1980_locks_no_worker_out(cluster):
    calibrate(cluster, cluster.workers, colour="red")
    cluster.path("worker01", "od90", NEW).write_text("unreadable, and so in none of the host's lists")
    cluster.path("worker01", "od90", "odd #1?").write_text("a name that must be escaped")
    for unit in cluster.workers[:2]:
        os.utime(cluster.path(unit, "od90", "own"), (0, 0))
    before = cluster.contents()
    assert (push(cluster)[0], active(cluster)) == (0, ["shrunk-a-2-own"] * 5)
    assert cluster.read("worker01", "od90", "shrunk-a-2-own")["colour"] == "red"
    edited = cluster.path("worker02", "od90", "shrunk-a-2-own")
    edited.write_text(edited.read_text() + "# checked on Monday\n")
    undo(cluster)
    assert cluster.contents()["worker01"] == before["worker01"]
    assert edited.exists()


def test_with_the_file_browser_off_too_the_remedy_is_given(cluster):
    calibrate(cluster, cluster.workers)
    os.utime(cluster.path("worker01", "od90", "own"), (0, 0))
    (switch := cluster.storage("worker01").parent / "DISALLOW_UI_FILE_SYSTEM").touch()
    try:
        status, report = push(cluster)
    finally:
        switch.unlink()
    assert (status, active(cluster)) == (3, ["own", NEW, NEW, NEW, NEW])
    assert "touch" in report["unreachable"]["worker01"]


def test_installing_adds_libraries_on_the_leader_only(cluster, wheel, tmp_path):
    rig.install_wheel(wheel, tmp_path, without=("plotext",))
    script = next(tmp_path.glob("lib/*/site-packages/*shrinkage/post_install.sh"))
    said = {}
    for unit in ("leader", "worker01"):
        offline = cluster.state.environment(cluster.units[unit]) | {"PIP_NO_INDEX": "1", "PIP_VERBOSE": "2"}
        said[unit] = subprocess.run(["bash", script], env=offline, capture_output=True, text=True, check=True)
    assert "piwheels" in said["leader"].stdout  # pip names the indexes that it was given
    assert said["worker01"].stdout + said["worker01"].stderr == ""


def test_the_plugins_page_links_to_our_page(cluster):
    (plugin,) = json.loads(cluster.pio("plugins", "list", "--json").stdout)
    assert plugin["homepage"] == "http://127.0.0.1/api/shrinkage"
