"""Nothing is written without an answer, nor after an Abort, nor other than that tab showed."""

import re

import pytest
import rig
from dialog import AFTER_THE_PREVIEW, PHONE, POOL, QUESTION, SAVE_AND_ACTIVATE, SAVE_ONLY, UNDO, Dialog

PUMP = "media_pump"
UNITS = ["leader", "worker01", "worker02", "worker03"]


def new_files(cluster):
    """Unit -> the name of its new calibration."""
    return {unit: name for unit in UNITS for name in cluster.names(unit, PUMP) if name.startswith("shrunk")}


def activated(cluster):
    return {unit for unit, name in new_files(cluster).items() if cluster.active(unit)[PUMP] == name}


def at_the_form(tab, cluster):
    dialog = Dialog(tab, cluster, PUMP, POOL)
    dialog.reach_form()
    return dialog


def at_the_question(tab, cluster):
    dialog = at_the_form(tab, cluster)
    dialog.reach_question()
    return dialog


def run_in_a_terminal(cluster, *options):
    assert cluster.shrinkage("--device", PUMP, "--yes", *options).returncode == 0


def at_the_undo_question(tab, cluster):
    run_in_a_terminal(cluster, "--activate")
    dialog = Dialog(tab, cluster, PUMP, UNDO)
    dialog.press("Continue", "Undo this run?")
    return dialog


def hammer(dialog):
    """Work the main button by tap and by Enter, at once, in haste and at leisure. Return the titles seen."""
    main, titles = dialog.box.locator(".MuiButton-contained"), set()
    for pause_ms in (0, 30, 150, 300, 350, 400, 700):
        titles.add(dialog.box.locator("h2.MuiTypography-subtitle1").inner_text())
        main.click()
        place = main.bounding_box()
        dialog.page.wait_for_timeout(pause_ms)
        main.dispatch_event("click")
        if place == main.bounding_box():  # else a tap there could land beside the dialog, and close it
            dialog.page.mouse.click(place["x"] + 5, place["y"] + 5)
        main.click(trial=True)
        main.press("Enter")
        main.click(trial=True)
    return titles


@pytest.mark.parametrize("title", [POOL, UNDO])
def test_no_run_of_taps_or_enters_changes_anything(tab, calibrated, title):
    run_in_a_terminal(calibrated, "--activate")
    before = calibrated.contents()
    tab.page.set_viewport_size(PHONE)
    dialog = Dialog(tab, calibrated, PUMP, title)
    titles = hammer(dialog)
    assert any(re.match("Save|Undo this|Nothing was changed", each) for each in titles)
    assert calibrated.contents() == before


def test_an_answer_is_not_kept_for_the_next_time(tab, calibrated):
    dialog = at_the_question(tab, calibrated)
    dialog.pick(QUESTION, SAVE_AND_ACTIVATE)
    dialog.press("Back", "Unit by unit")
    dialog.press("Continue", "new calibrations?")
    dialog.press("Save", "Nothing was changed")
    assert not new_files(calibrated)
    dialog.press("Continue", "new calibrations?")
    dialog.answer(SAVE_ONLY, "Save", "4 of 4 saved, 0 activated")


def test_what_activating_would_do_is_said_before_the_question(tab, calibrated):
    calibrated.configure("worker02", {"od_reading.config": {"ir_led_intensity": "auto"}})
    dialog = Dialog(tab, calibrated, "od90", POOL)
    dialog.reach_form()
    text = dialog.reach_question()
    assert "worker02's new od90 calibration will not be activated" in text
    assert "OD blank" in text
    dialog.answer(SAVE_AND_ACTIVATE, "Save", "4 of 4 saved, 3 activated")
    assert calibrated.active("worker02")["od90"] == "own"


def test_abort_just_after_save_stops_all_or_says_what_it_could_not(tab, calibrated):
    dialog = at_the_question(tab, calibrated)
    dialog.pick(QUESTION, SAVE_AND_ACTIVATE)
    calibrated.pause("huey")
    with tab.page.expect_response("**/inputs"):
        dialog.button("Save").click()
    dialog.button("Abort").click()
    dialog.box.wait_for(state="detached")
    with tab.page.expect_response(lambda reply: "task_results" in reply.url and reply.status == 200):
        calibrated.resume("huey")
    assert (new_files(calibrated), calibrated.journal_folder.exists()) == ({}, False)


@pytest.fixture
def half_saved(tab, calibrated):
    """A dialog whose Save has activated three units, and waits for worker03 to answer its first request."""
    dialog = at_the_question(tab, calibrated)
    dialog.pick(QUESTION, SAVE_AND_ACTIVATE)
    calibrated.pause("web", "worker03")
    dialog.button("Save").click()
    while len(activated(calibrated)) < 3:
        tab.page.wait_for_timeout(20)  # the tab's requests pass through this process, so it must not sleep
    return dialog


def assert_is_the_account_of_half(text, cluster):
    assert "Stopped: 3 of 4 saved, 3 activated" in text
    assert set(new_files(cluster)) == activated(cluster) == set(UNITS[:3])
    assert all(name in text for name in new_files(cluster).values())
    assert "Stopped before worker03" in text


def test_abort_stops_the_rest_and_says_what_was_done_also_after_a_reload(half_saved, calibrated):
    with half_saved.page.expect_response("**/abort") as abort:
        half_saved.button("Abort").click()
        half_saved.page.wait_for_timeout(500)
        calibrated.resume("web", "worker03")
    assert "3 of 4 saved" in abort.value.json()["error"]
    assert_is_the_account_of_half(half_saved.shows("Stopped before"), calibrated)
    assert "aborted" not in half_saved.page.inner_text("body")
    half_saved.reload()
    assert_is_the_account_of_half(half_saved.shows("Stopped before"), calibrated)


def test_a_reload_stops_the_rest_and_says_what_was_done(half_saved, calibrated):
    half_saved.page.goto("about:blank")
    calibrated.resume("web", "worker03")
    half_saved.page.go_back()
    half_saved.open("Resume protocol")
    if "Still at work" in half_saved.shows(re.compile("Still at work|Stopped")):
        half_saved.button("Continue").click()
    assert_is_the_account_of_half(half_saved.shows("Stopped before"), calibrated)


def test_a_closed_tab_stops_the_rest_and_the_next_is_told(half_saved, other_tab, calibrated):
    half_saved.page.close()
    calibrated.resume("web", "worker03")
    text = ""
    while "Stopped" not in text and "Finished" not in text:
        other_tab.page.goto(f"{calibrated.url()}/api/workers")
        other_tab.page.evaluate("sessionStorage.clear()")
        text = Dialog(other_tab, calibrated, PUMP, POOL).shows("After a tab was closed")
    assert_is_the_account_of_half(text, calibrated)


def test_a_reload_after_saving_still_shows_what_was_saved(tab, calibrated):
    dialog = at_the_question(tab, calibrated)
    text = dialog.answer(SAVE_ONLY, "Save", "4 of 4 saved")
    assert [name in text for name in new_files(calibrated).values()] == [True] * 4
    dialog.reload()
    assert dialog.shows("4 of 4 saved") == text


def test_abort_stops_an_undo(tab, calibrated):
    dialog = at_the_undo_question(tab, calibrated)
    dialog.pick(QUESTION, "Undo this run")
    calibrated.pause("web", "worker03")
    dialog.button("Undo").click()
    tab.page.wait_for_timeout(1000)
    dialog.button("Abort").click()
    tab.page.wait_for_timeout(500)
    calibrated.resume("web", "worker03")
    dialog.shows("Stopped: 0 of 4 removed")
    assert activated(calibrated) == set(UNITS)


def test_an_undo_does_only_what_it_showed(tab, calibrated):
    dialog = at_the_undo_question(tab, calibrated)
    calibrated.activate("worker01", PUMP, "m2")
    before = calibrated.contents()
    dialog.answer("Undo this run", "Undo", "have changed since")
    assert calibrated.contents() == before


def test_the_form_decides_and_not_the_defaults_of_a_later_moment(tab, calibrated):
    calibrated.pause("web", "worker03")
    dialog = at_the_form(tab, calibrated)
    calibrated.resume("web", "worker03")
    calibrated.activate("worker01", PUMP, "m1")
    assert "worker03 did not answer" in dialog.reach_question()
    dialog.answer(SAVE_AND_ACTIVATE, "Save", "3 of 3 saved")
    sources = {
        unit: calibrated.read(unit, PUMP, name)["shrinkage"]["source"]
        for unit, name in new_files(calibrated).items()
    }
    assert sources == dict.fromkeys(UNITS[:3], "m5")


def test_a_calibration_replaced_since_the_form_is_refused_in_plain_sight(tab, calibrated):
    tab.page.set_viewport_size(PHONE | {"height": 480})  # so that a form of four units is a long one
    dialog = at_the_form(tab, calibrated)
    dialog.pick("worker03", "m3")
    calibrated.add("worker01", PUMP, rig.document(PUMP, "m5", [1, 1.2, 1.4], [2, 2.4, 2.8]))
    dialog.press("Continue", "has been changed or deleted")
    from playwright.sync_api import expect

    expect(dialog.box.get_by_text("has been changed or deleted")).to_be_in_viewport(ratio=0.99)
    assert "m3" in dialog.reach_form()


@pytest.mark.parametrize("steps_on", [0, 3])
def test_a_duplicated_tab_cannot_change_what_this_one_saves(tab, other_tab, calibrated, steps_on):
    def go_on(dialog):
        dialog.reach_preview()
        for expected in AFTER_THE_PREVIEW[:steps_on]:
            dialog.press("Continue", expected)

    first = at_the_form(tab, calibrated)
    go_on(first)
    second = first.duplicate(other_tab, calibrated, PUMP)
    for expected in ("Unit by unit", "For the full report", "What would change", "Choose trust")[
        3 - steps_on :
    ]:
        second.press("Back", expected)
    second.pick("worker03", "Skip")
    go_on(second)

    if steps_on:
        first.answer(SAVE_AND_ACTIVATE, "Save", "out of date")
        assert not new_files(calibrated)
        second.answer(SAVE_ONLY, "Save", "3 of 3 saved, 0 activated")
    else:
        first.press("Continue", "out of date")
        assert first.box.get_by_role("button").all_inner_texts() == ["", "Done"]


def test_undos_list_tells_runs_apart_and_keeps_the_choice(tab, calibrated):
    run_in_a_terminal(calibrated, "--label", "june")
    run_in_a_terminal(calibrated, "--label", "july", "--activate")
    dialog = Dialog(tab, calibrated, PUMP, UNDO)
    assert "july, media_pump, 4 activated" in dialog.shows("Which run?")
    dialog.pick("Run", "june, media_pump, not activated")
    assert "july" not in dialog.press("Continue", "Undo this run?")
    assert "june" in dialog.press("Back", "Which run?")


def test_nothing_to_undo_is_not_shown_above_an_older_save_button(tab, calibrated):
    dialog = at_the_question(tab, calibrated)
    dialog.box.press("Escape")
    dialog.box.wait_for(state="detached")
    dialog.open("Run protocol", UNDO)
    assert QUESTION not in dialog.shows("nothing to undo")
    assert not dialog.button("Save").count()
