"""Reading the live cluster, from a process of its own, since the host fixes its paths on import."""

import contextlib
import json
import time

import pytest
import rig

SCRIPT = """
import msgspec
from pioreactor_calibration_shrinkage.calibrations.configured import own_settings
from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.sources.cluster import ClusterStore
steps = []
try:
    store = ClusterStore()
    result = {}
except ShrinkageError as error:
    result = str(error)
if hasattr(result, "snapshots"):  # JSON cannot hold their keys
    result = msgspec.structs.replace(result, snapshots=None)
print(msgspec.json.encode(result).decode())
"""


def evaluate(cluster, expression):
    result = cluster.run("python", "-c", SCRIPT.format(expression))
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def replying(body, *, status=200, length=None, delay_s=0):
    def respond(handler):
        handler.send_response(status)
        handler.send_header("Content-Length", str(length or len(body)))
        handler.end_headers()
        with contextlib.suppress(OSError):
            for byte in body:
                handler.wfile.write(bytes([byte]))
                time.sleep(delay_s)

    return respond


def test_reads_every_device_with_unknown_keys_and_what_is_active(operator, cluster):
    cluster.add("worker01", "media_pump", rig.document("media_pump", "tube", [1, 2], [1, 2], colour="red"))
    operator.calibrate("worker01", "newer")
    cluster.path("worker01", "od90", "bad\x1b[2J").write_text("?")
    inventory = evaluate(cluster, "store.fetch(exclude=['worker03'])")
    found = {each["name"]: each for each in inventory["calibrations"] if each["unit"] == "worker01"}
    assert {name: each["active"] for name, each in found.items()} == {
        "tube": True,
        "newer": True,
        "own": False,
    }
    assert found["tube"]["settings"]["colour"] == "red"
    assert inventory["units"] == ["worker01", "worker02"]
    assert ["worker01", "od90", "bad\x1b[2J"] in inventory["taken"]
    assert inventory["notes"][0].startswith(r"worker01's od90/bad\x1b[2J.yaml was not read")


def test_progress_counts_the_workers_as_they_answer(operator, cluster):
    steps = evaluate(cluster, "store.fetch(progress=lambda *step: steps.append(step)) and steps")
    assert steps == [[0, 3], [1, 3], [2, 3], [3, 3]]


def test_an_unknown_unit_is_an_error(operator, cluster):
    assert "no worker named 'worker9'. Choose from worker01" in evaluate(cluster, "store.fetch(['worker9'])")


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (replying(b"<html>Sign in</html>"), "not a Pioreactor's"),
        (replying(b"<html>Not found</html>", status=404), "not a Pioreactor's"),
        (replying(b'{"od90": {"calibration_na', length=500), "half a reply"),
        (replying(b'{"error": "\\u001b[2J"}', status=500), r"error 500 (\x1b[2J)"),
        (replying(b" " * 10_000, delay_s=0.2), "did not answer within 5 s"),
    ],
)
def test_a_worker_that_replies_with_nonsense_is_unreachable(operator, cluster, respond, cause):
    cluster.enlist("worker01", "impostor")
    with cluster.impostor(respond):
        inventory = evaluate(cluster, "store.fetch()")
    assert inventory["units"] == ["worker01"]
    assert cause in inventory["unreachable"]["impostor"]


def test_an_address_that_leads_to_another_unit_is_not_read(operator, cluster):
    cluster.configure("leader", {"cluster.addresses": {"worker02": cluster.units["worker01"].address}})
    assert "leads to another unit" in evaluate(cluster, "store.fetch()")["unreachable"]["worker02"]


def test_a_name_that_is_no_host_name_is_not_contacted(operator, cluster):
    name = "odd\x1b/name"
    cluster.configure("leader", {"cluster.addresses": {name: cluster.units["dead"].address}})
    cluster.enlist("worker01", name)
    assert "is not a host name" in evaluate(cluster, "store.fetch()")["unreachable"][r"odd\x1b/name"]


def test_own_settings_come_from_the_units_configuration(cluster):
    cluster.configure("worker01", {"od_config.photodiode_channel": {"1": "135", "2": "REF"}})
    cluster.configure("worker02", {"od_reading.config": {"ir_led_intensity": "auto"}, "PWM": {"4": ""}})
    devices = ("od135", "stirring", "waste_pump")
    assert evaluate(
        cluster, f"[own_settings(store.fetch(), 'worker01', device) for device in {devices}]"
    ) == [
        {"angle": "135", "pd_channel": "1", "ir_led_intensity": 70.0},
        {"pwm_hz": 200.0},
        {},
    ]
    assert "no photodiode at 90°" in evaluate(cluster, "own_settings(store.fetch(), 'worker01', 'od90')")
    assert "ir_led_intensity is auto" in evaluate(cluster, "own_settings(store.fetch(), 'worker02', 'od90')")
    assert "no waste pump" in evaluate(cluster, "own_settings(store.fetch(), 'worker02', 'waste_pump')")
