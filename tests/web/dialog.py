"""The host's protocol dialog, as a user works it."""

import re

POOL, UNDO = "Pool the cluster's calibrations", "Undo a pooling run"
SAVE_ONLY, SAVE_AND_ACTIVATE = "Save, but do not activate", "Save and activate"
PHONE, DESKTOP = {"width": 390, "height": 760}, {"width": 1200, "height": 900}
QUESTION = "Your answer"
AFTER_THE_PREVIEW = ("For the full report", "Unit by unit", "new calibrations?")


class Dialog:
    def __init__(self, tab, cluster, device, title, button="Run protocol"):
        self.page, self.title = tab.page, title
        self.box = self.page.get_by_role("dialog")
        self.page.goto(f"{cluster.url()}/protocols/leader/{device}")
        self.open(button)

    def open(self, button, title=None):
        heading = self.page.get_by_role("heading", name=title or self.title)
        self.page.locator(".MuiCard-root", has=heading).get_by_role("button", name=button).click()

    def button(self, name):
        return self.box.get_by_role("button", name=name, exact=True)

    def shows(self, text):
        self.box.get_by_text(text).first.wait_for()
        seen = self.box.inner_text()
        assert not re.search(r"`|(?<!\w)--[a-z]|Errno", seen), "the browser names no option, command or errno"
        return seen

    def press(self, button, expected):
        self.button(button).click()
        return self.shows(expected)

    def pick(self, label, option):
        self.box.locator(".MuiFormControl-root", has_text=label).get_by_role("combobox").click()
        self.page.get_by_role("option", name=option).click()
        self.page.get_by_role("listbox").wait_for(state="detached")

    def fill(self, label, text):
        self.box.get_by_label(label).fill(text)

    def reach_form(self):
        return self.press("Continue", "Choose trust")

    def reach_preview(self):
        return self.press("Continue", "What would change")

    def reach_question(self):
        """From the form."""
        self.reach_preview()
        return self.go_on_to_question()

    def go_on_to_question(self):
        return [self.press("Continue", title) for title in AFTER_THE_PREVIEW][-1]

    def answer(self, option, button, expected):
        self.pick(QUESTION, option)
        return self.press(button, expected)

    def reload(self):
        self.page.reload()
        self.open("Resume protocol")

    def duplicate(self, tab, cluster, device):
        """As the browser does it: the new tab gets a copy of the storage that names the session."""
        tab.page.goto(f"{cluster.url()}/api/workers")
        stored = self.page.evaluate("sessionStorage.activeCalibrationSession")
        tab.page.evaluate("stored => sessionStorage.activeCalibrationSession = stored", stored)
        return Dialog(tab, cluster, device, self.title, "Resume protocol")
