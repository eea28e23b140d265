"""The protocols, clicked through in the host's own frontend."""

import json
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
import rig
from dialog import PHONE, POOL, QUESTION, SAVE_AND_ACTIVATE, SAVE_ONLY, UNDO, Dialog


def test_what_is_previewed_is_saved_and_can_be_undone(tab, calibrated):
    before = calibrated.contents()
    dialog = Dialog(tab, calibrated, "media_pump", POOL)
    dialog.press("Continue", "Choose trust")
    dialog.pick("Who calibrated?", "A class")
    dialog.pick("worker01", "m4")
    dialog.pick("worker03", "Skip")
    dialog.reach_preview()
    text = dialog.press("Continue", "For the full report")
    assert dialog.box.locator("svg[role=img]").first.bounding_box()["height"] > 200
    with urlopen(re.search(r"http://\S+", text)[0]) as reply:
        assert reply.url.startswith(f"{calibrated.url()}/api/shrinkage?")
        assert re.search(
            r"--exclude=worker03 .*--use=worker01=m4 .*--operator-error=10", reply.read().decode()
        )

    assert "worker02" in dialog.press("Continue", "Unit by unit")
    text = dialog.press("Continue", "Save 3 new calibrations?")
    for said in ("30% less", "worker01: from m4", "worker03: you skipped it", "takes effect at once"):
        assert said in text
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
    assert "dead could not be reached" in dialog.go_on_to_question()
    assert "not in use until you activate them" in dialog.answer(SAVE_ONLY, "Save", "3 saved")
    assert (calibrated.active("worker01")["od90"], len(calibrated.names("worker01", "od90"))) == ("own", 2)


def test_on_a_phone_a_mistyped_value_is_put_right(tab, mistyped):
    tab.page.set_viewport_size(PHONE)
    dialog = Dialog(tab, mistyped, "od90", POOL)
    dialog.reach_form()
    assert "A misplaced decimal?" in dialog.reach_preview()
    dialog.pick("Next", "Correct 4 to 0.4 on worker02")
    assert "misplaced" not in dialog.press("Continue", "Corrected as you asked")
    dialog.pick("Next", "Put a mistyped value right")
    dialog.press("Continue", "Was typed as")
    dialog.fill("Was typed as", "0.8")
    dialog.fill("Should be", "0.81")
    dialog.press("Continue", "leader from 0.8 to 0.81")
    dialog.press("Continue", "For the full report")
    assert dialog.box.locator("svg[role=img]").first.bounding_box()["height"] > 100
    dialog.press("Continue", "Unit by unit")
    assert dialog.box.locator(".MuiDialogContent-root").evaluate("box => box.scrollWidth == box.clientWidth")
    dialog.press("Continue", "new calibrations?")
    dialog.answer(SAVE_ONLY, "Save", "4 of 4 saved")
    saved = mistyped.read("worker02", "od90", mistyped.names("worker02", "od90")[-1])
    assert saved["shrinkage"]["corrections"] == [{"typed": 4, "true": 0.4}]


def test_a_new_organism_is_chosen_and_given_to_a_unit_that_lacks_it(tab, calibrated):
    for unit in ("leader", "worker01", "worker02", "worker03"):
        points = calibrated.read(unit, "od90", "own")["recorded_data"]
        calibrated.add(unit, "od90", rig.document("od90", "yeast", points["x"], points["y"]))
        if unit != "worker03":
            dimmer = [0.02 + (y - 0.02) / 2 for y in points["y"]]
            calibrated.add(unit, "od90", rig.document("od90", "ecoli", points["x"], dimmer), active=False)
    dialog = Dialog(tab, calibrated, "od90", POOL)
    assert "calibrations for E. coli and yeast" in dialog.reach_form()
    dialog.press("Back", "Read the cluster")
    dialog.fill("Organism", "e coli")
    assert "yeast (" not in dialog.reach_form()
    dialog.pick("worker03", "Give it the others' curve")
    text = dialog.reach_question()
    assert ("worker01: from ecoli" in text, "Save 4 new" in text) == (True, True)


def test_with_no_new_curve_there_is_no_save(tab, cluster):
    """Pumps that are slow to start follow their own lines better than one through zero."""
    cluster.enlist("leader", "worker01")
    for rate, unit in enumerate(("leader", "worker01"), start=4):
        seconds = [0.5, 0.5, 1, 1, 1.5, 1.5, 2, 2]
        cluster.add(
            unit,
            "waste_pump",
            rig.document("waste_pump", "own", seconds, [rate * (x - 0.3) / 4 for x in seconds]),
        )
    dialog = Dialog(tab, cluster, "waste_pump", POOL)
    dialog.reach_form()
    dialog.reach_preview()
    dialog.pick("Next", "Decide whether to save")
    text = dialog.press("Continue", "There is nothing to save")
    assert ("worker01: " in text, QUESTION in text, dialog.button("Save").count()) == (True, False, 0)


def test_aborting_changes_nothing(tab, calibrated):
    for gain, unit in enumerate(("leader", "worker01"), start=20):
        duties = [20, 25, 30, 35, 40]
        calibrated.add(unit, "stirring", rig.document("stirring", "own", duties, [gain * x for x in duties]))
    before = calibrated.contents()
    dialog = Dialog(tab, calibrated, "stirring", POOL)
    dialog.reach_form()
    dialog.reach_preview()
    assert "RPM" in dialog.press("Continue", "For the full report")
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
