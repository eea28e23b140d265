"""GET /api/shrinkage, and what the plugin does to the host's processes."""

import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import rig

from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.web import child
from pioreactor_calibration_shrinkage.web.messages import ListRuns
from pioreactor_calibration_shrinkage.web.shared_work import SharedWork

PACKAGE = "pioreactor_calibration_shrinkage"
ASK_THE_APP = """
from pioreactor.web.app import create_app
client = create_app().test_client()
page = client.get("/api/shrinkage?device=od90")
protocols = client.get("/unit_api/calibration_protocols")
print("STATUS", page.status_code, protocols.status_code, "shrinkage" in protocols.text, page.text[:20000])
"""


def get(cluster, query):
    try:
        with urlopen(f"{cluster.url()}/api/shrinkage?{query}") as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def uncached():
    """A query that no other test has left in the shared server's cache."""
    return f"operator-error=0.{secrets.randbelow(10**9)}"


def test_it_reports_on_each_device_names_a_silent_worker_and_only_reads(tab, calibrated):
    calibrated.enlist("worker01", "worker02", "worker03", "dead")
    before = calibrated.contents()
    text = tab.open_report(f"{calibrated.url()}/api/shrinkage?{uncached()}")
    assert "No need to save" in text or "Save these 3" in text
    assert "dead could not be reached" in text
    tab.page.get_by_role("link", name="media_pump", exact=True).click()
    tab.page.get_by_role("heading", name="media_pump: what changed, and when?").wait_for()
    assert all("/api/shrinkage" in address for address in tab.requests)
    assert not tab.errors
    assert (calibrated.contents(), calibrated.journal_folder.exists()) == (before, False)


def test_it_explains_when_there_is_nothing_to_pool(cluster):
    assert "No calibration was found" in get(cluster, uncached())[1]
    cluster.add("worker01", "od90", rig.document("od90", "own", [0, 0.5, 1], [0.1, 0.4, 0.8]))
    status, text = get(cluster, uncached())
    assert (status, "There is nothing to pool" in text, "worker01 is left alone" in text) == (200, True, True)


def test_a_bad_address_is_explained_and_stays_text(calibrated):
    text = get(calibrated, "device=%3Ci%3Ex")[1]
    assert ("&lt;i&gt;x" in text, "<i>" in text, "Choose from: od90, media_pump" in text) == (
        True,
        False,
        True,
    )
    status, text = get(calibrated, "operator-error=lots")
    assert (status, "Give a percentage" in text) == (400, True)


def test_reloads_share_one_run():
    runs, may_finish = [], threading.Event()

    def work(key):
        runs.append(key)
        may_finish.wait()
        return key.upper()

    shared = SharedWork(work, keep_s=600)
    assert [shared.result(key, wait_s=0) for key in "aabc"] == [None] * 4
    with ThreadPoolExecutor(8) as readers:
        results = readers.map(lambda key: shared.result(key, wait_s=600), "aaaabbbb")
        may_finish.set()
        assert "".join(results) == "AAAABBBB"
    assert (shared.result("a", wait_s=0), runs) == ("A", ["a", "b"])


def test_a_stale_result_is_made_again():
    numbers = iter(range(1, 9))
    shared = SharedWork(lambda _: next(numbers), keep_s=0)
    assert [shared.result("a", wait_s=600) for _ in range(2)] == [1, 2]


def test_work_that_overruns_is_stopped(monkeypatch):
    monkeypatch.setattr(child, "TIMEOUT_S", 0)
    with pytest.raises(ShrinkageError, match="was stopped after"):
        child.ask(ListRuns("od90"), dict)


@pytest.mark.parametrize("first", [PACKAGE, "pioreactor.web.tasks", "pioreactor.web.api"])
def test_it_registers_whatever_is_imported_first(cluster, first):
    assert "STATUS 200 200 True" in cluster.run("python", "-c", f"import {first}{ASK_THE_APP}").stdout


def test_a_job_loads_none_of_it(cluster):
    code = "import sys, pioreactor.calibrations, pioreactor.plugin_management as p; p.load_plugins()"
    modules = cluster.run("python", "-c", f"{code}; print(*sys.modules)").stdout.split()
    assert [name for name in modules if name.startswith((PACKAGE, "numpy", "scipy"))] == [PACKAGE]


def test_neither_missing_libraries_nor_a_broken_install_stop_the_server(cluster, wheel, tmp_path):
    python = rig.install_wheel(wheel, tmp_path, without=("numpy", "scipy"))

    def ask():
        command = [python, "-c", ASK_THE_APP]
        return subprocess.run(
            command, env=cluster.environment, cwd="/", capture_output=True, text=True
        ).stdout

    output = ask()
    assert "STATUS 503 200 True" in output
    assert "This needs numpy," in output
    next(tmp_path.glob(f"lib/*/site-packages/{PACKAGE}/web/page.py")).write_text("raise RuntimeError")
    assert "STATUS 404 200 False" in ask()
