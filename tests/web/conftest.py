import pytest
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
