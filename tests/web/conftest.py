import pytest
import rig
from browser import Tab, chromium, simulated


@pytest.fixture(scope="module")
def running_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(running_browser):
    tab = Tab(running_browser)
    yield tab
    tab.page.close()


@pytest.fixture
def other_tab(running_browser):
    tab = Tab(running_browser)
    yield tab
    tab.page.close()


@pytest.fixture
def calibrated(cluster):
    """The leader is a worker too, as the Protocols page requires."""
    units = ["leader", *cluster.workers[:3]]
    cluster.enlist(*units)
    for unit, device, document in simulated(units):
        cluster.add(unit, device, document)
    return cluster


@pytest.fixture
def mistyped(calibrated):
    """worker02's standard of OD 0.4 was typed as 4."""
    points = calibrated.read("worker02", "od90", "own")["recorded_data"]
    typed = [4.0 if x == 0.4 else x for x in points["x"]]
    calibrated.add("worker02", "od90", rig.document("od90", "own", typed, points["y"]))
    return calibrated
