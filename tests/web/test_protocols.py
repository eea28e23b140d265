"""The protocols, clicked through in the host's own frontend."""

import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
import rig
from dialog import POOL, SAVE_AND_ACTIVATE, SAVE_ONLY, UNDO, Dialog


def test_what_is_previewed_is_saved_and_can_be_undone(tab, calibrated):
    before = calibrated.contents()
    dialog = Dialog(tab, calibrated, "media_pump", POOL)
    dialog.press("Continue", "Choose trust")
    dialog.pick("Who calibrated?", "A class")
    dialog.pick("worker01", "m4")
    dialog.pick("worker03", "Skip")
    text = dialog.press("Continue", "What would change")
    assert dialog.box.locator("svg[role=img]").first.bounding_box()["height"] > 200
    with urlopen(re.search(r"http://\S+", text)[0]) as reply:
        assert reply.url.startswith(f"{calibrated.url()}/api/shrinkage?")
        assert re.search(
            r"--exclude=worker03 .*--use=worker01=m4 .*--operator-error=10", reply.read().decode()
        )

    assert "worker02" in dialog.press("Continue", "Unit by unit")
    assert "takes effect at once" in dialog.press("Continue", "Save 3 new calibrations?")
    session = json.loads(tab.page.evaluate("sessionStorage.activeCalibrationSession"))["sessionId"]
    with urlopen(f"{calibrated.url()}/unit_api/calibrations/sessions/{session}") as reply:
        changes = json.load(reply)["session"]["data"]["Preview"]["plan"]["changes"]
    assert calibrated.contents() == before
    calibrated.path("worker02", "media_pump", "m0").unlink()  # a refit would now give other curves
    before = calibrated.contents()

    dialog.answer(SAVE_AND_ACTIVATE, "Save", "3 activated")
    assert [change["source"] for change in changes] == ["m5", "m4", "m5"]
    for change in changes:
        assert calibrated.path(change["unit"], "media_pump", change["name"]).read_text() == change["text"]
        assert calibrated.active(change["unit"])["media_pump"] == change["name"]
    assert "3 activated" in calibrated.shrinkage("history").stdout
    dialog.box.get_by_role("button", name="Done").click()

    dialog = Dialog(tab, calibrated, "media_pump", UNDO)
    dialog.press("Continue", "Undo this run?")
    assert calibrated.contents() != before
    dialog.answer("Undo this run", "Undo", "3 removed")
    assert calibrated.contents() == before
    for pid in (calibrated.units["leader"].web_pid, calibrated.units["leader"].huey_pid):
        assert not re.search("/(scipy|numpy)/", Path(f"/proc/{pid}/maps").read_text())


def test_saving_alone_activates_nothing_and_back_keeps_the_answers(tab, calibrated):
    calibrated.enlist("leader", "worker01", "worker02", "dead")
    dialog = Dialog(tab, calibrated, "od90", POOL)
    assert "dead could not be reached" in dialog.press("Continue", "Choose trust")
    dialog.pick("Who calibrated?", "A careful expert")
    dialog.press("Continue", "What would change")
    assert "A careful expert" in dialog.press("Back", "Choose trust")
    dialog.press("Continue", "What would change")
    dialog.press("Continue", "Unit by unit")
    dialog.press("Continue", "when OD reading next starts")
    assert "not in use until you activate them" in dialog.answer(SAVE_ONLY, "Save", "3 saved")
    assert (calibrated.active("worker01")["od90"], len(calibrated.names("worker01", "od90"))) == ("own", 2)


def test_aborting_changes_nothing(tab, calibrated):
    for gain, unit in enumerate(("leader", "worker01"), start=20):
        duties = [20, 25, 30, 35, 40]
        calibrated.add(unit, "stirring", rig.document("stirring", "own", duties, [gain * x for x in duties]))
    before = calibrated.contents()
    dialog = Dialog(tab, calibrated, "stirring", POOL)
    dialog.reach_form()
    assert "RPM" in dialog.reach_preview()
    dialog.box.get_by_role("button", name="Abort").click()
    dialog.box.wait_for(state="detached")
    assert (calibrated.contents(), calibrated.journal_folder.exists()) == (before, False)


def test_with_nothing_to_do_each_says_why(tab, calibrated):
    assert "Calibrate at least two" in Dialog(tab, calibrated, "waste_pump", POOL).press(
        "Continue", "No Pioreactor has"
    )
    tab.page.evaluate("sessionStorage.clear()")
    assert "No run has od90" in Dialog(tab, calibrated, "od90", UNDO).shows("nothing to undo")


@pytest.mark.parametrize(("unit", "is_offered"), [("leader", True), ("worker01", False)])
def test_only_the_leader_offers_them(cluster, unit, is_offered):
    with urlopen(f"{cluster.url(unit)}/unit_api/calibration_protocols") as reply:
        offered = {(each["target_device"], each["protocol_name"]) for each in json.load(reply)}
    assert ("stirring", "dc_based") in offered
    for device in ("od90", "media_pump", "stirring"):
        assert ((device, "shrinkage") in offered) is is_offered
