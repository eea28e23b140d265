"""Fixtures for tests against the host's real servers. See `rig` for what a cluster can do."""

import signal
import sys
from importlib.util import find_spec

import pytest
import rig

SHARED_WORKERS = 5


def pytest_configure():
    """A background job ignores Ctrl-C, and one under nohup a hang-up. Commands under test must not."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # which a child does not inherit


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return rig.build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def leader_python(wheel, tmp_path_factory):
    """An interpreter that has the host and the built wheel."""
    if sys.platform != "linux" or not find_spec("pioreactor"):
        pytest.skip("needs Linux and the Pioreactor software, which `make test` installs")
    return rig.install_wheel(wheel, tmp_path_factory.mktemp("leader"))


@pytest.fixture(scope="session")
def running_cluster(leader_python):
    with rig.start_cluster(leader_python, SHARED_WORKERS) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    """worker01 to worker05, with no calibrations. The servers are started once, and reset for each test."""
    running_cluster.reset()
    return running_cluster
