"""Headless Chromium, and simulated calibrations of any number of units to show in it."""

import contextlib
import re
import shutil
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec

import numpy as np
import pytest
import rig
import yaml

QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
MQTT_CONNECT, MQTT_ACCEPTED = b"\x10", b"\x20\x02\x00\x00"
TIMEOUT_MS = 120_000
# Playwright waits for each of the host's menus and dialogs to stop moving, and drawing them costs a core.
WITHOUT_ANIMATION = """
const still = new CSSStyleSheet();
still.replaceSync("* { transition: none !important; animation: none !important }");
document.adoptedStyleSheets.push(still);
"""
OUTSIDE = re.compile(r"^https?://(?!127\.)")  # a function here would send every request through Python


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not find_spec("playwright"):
        pytest.skip("needs Chromium on the PATH, and playwright; `.ci/run` installs both")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    """A page that notes its requests and script errors, and reaches nothing beyond loopback."""

    def __init__(self, browser, **settings):
        self.page = browser.new_page(**{"viewport": {"width": 1200, "height": 900}} | settings)
        self.requests, self.errors = [], []
        self.page.set_default_timeout(TIMEOUT_MS)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.route(OUTSIDE, lambda route: route.abort())
        self.page.add_init_script(WITHOUT_ANIMATION)
        self.page.route_web_socket(lambda _: True, _act_as_broker)

    def open_report(self, address):
        """Its text, once every chart is drawn."""
        self.page.goto(address)
        self.page.wait_for_selector(".chart svg")
        self.page.wait_for_selector(".chart:empty:not(details *)", state="detached")
        return self.page.inner_text("body")


def _act_as_broker(socket):
    """The rig's broker has no WebSocket, and the host's frontend would cover its buttons with a warning."""
    socket.on_message(lambda packet: packet[:1] == MQTT_CONNECT and socket.send(MQTT_ACCEPTED))


def simulated(units):
    """(unit, device, document), oldest first: an OD curve each, and six of a pump. The first pump steps."""
    random, start = np.random.default_rng(1), datetime(2026, 1, 5, tzinfo=UTC)
    standards, durations = np.array([1.6, 1.2, 0.8, 0.4, 0.2, 0]), np.repeat([1.0, 1.2, 1.4], 3)
    for unit in units:
        gain, rate = random.lognormal(0, 0.12, 2)
        true = standards * random.lognormal(0, 0.02, standards.size)
        yield (
            unit,
            "od90",
            rig.document("od90", "own", standards, 0.02 + 0.3 * gain * true / (1 + 0.2 * true)),
        )
        for month in range(6):
            level = rate * random.lognormal(0, 0.01) * (0.7 if unit == units[0] and month > 2 else 1)
            volumes = level * durations + random.normal(0, 0.01, durations.size)
            made = start + timedelta(days=30 * month)
            yield (
                unit,
                "media_pump",
                rig.document("media_pump", f"m{month}", durations, volumes, created_at=made),
            )


def write_simulated(folder, count, only=None):
    for unit, device, document in simulated([f"unit{number + 1:02}" for number in range(count)]):
        if only not in (None, device):
            continue
        path = folder / unit / device / f"{document['calibration_name']}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(document | {"calibrated_on_pioreactor_unit": unit}))
    return folder
