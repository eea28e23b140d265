"""GET /api/shrinkage, and what the plugin does to the host's processes."""

import re
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import urlopen

import pytest
import rig

from pioreactor_calibration_shrinkage.errors import ShrinkageError
from pioreactor_calibration_shrinkage.web import child
from pioreactor_calibration_shrinkage.web.messages import ListRuns
from pioreactor_calibration_shrinkage.web.page import SharedWork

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


def test_it_opens_on_every_device_keeps_the_choices_and_only_reads(tab, mistyped):
    mistyped.enlist("leader", "worker01", "worker02", "worker03", "dead")
    page, before, titles = tab.page, mistyped.contents(), set()

    def text_after(click):
        with page.expect_navigation():
            click()
        page.locator(".verdict").first.wait_for()
        titles.add(page.title())
        assert not re.search("`|--[a-z]|Errno", page.inner_text("main").partition("To reproduce this")[0])
        return page.inner_text("body")

    text = text_after(lambda: page.goto(f"{mistyped.url()}/api/shrinkage?{uncached()}"))
    for said in ("A misplaced decimal?", "leader's media pump has delivered 30% less", "dead could not be"):
        assert said in text
    assert "misplaced" not in text_after(page.get_by_role("link", name="Correct 4 to 0.4").click)

    page.get_by_text("Units, organism, trust").click()
    page.get_by_label("Who calibrated?").select_option("10")
    page.get_by_role("checkbox", name="worker03").check()
    page.get_by_label("Was typed as").fill("1.2")  # a standard, and also a duration of the pump
    page.get_by_label("Should be").fill("1.21")
    text_after(page.get_by_role("button", name="Show").click)
    chosen = "exclude=worker03&operator-error=10&od90.correct=worker02=4:0.4&od90.correct=leader=1.2:1.21"
    assert unquote(page.url).endswith(f"/api/shrinkage?{chosen}")

    for device, corrections in (("media_pump", 0), ("od90", 2)):
        text = text_after(page.get_by_role("link", name=device, exact=True).click)
        assert f"{device}: what changed, and when?" in text
        assert (text.count("--correct"), "--exclude=worker03" in text) == (corrections, True)
    assert (len(titles), tab.errors) == (3, [])
    assert all("/api/shrinkage" in address for address in tab.requests)
    assert (mistyped.contents(), mistyped.journal_folder.exists()) == (before, False)


def test_a_choice_for_another_device_or_an_absent_unit_is_no_error(mistyped):
    for query in ("correct=worker02=4:0.4&use=leader=m4", "exclude=worker02&od90.correct=worker02=4:0.4"):
        status, text = get(mistyped, f"{query}&{uncached()}")
        assert (status, "misplaced" in text) == (200, False)
    assert get(mistyped, f"device=media_pump&correct=worker02=4:0.4&{uncached()}")[0] == 200


def test_it_explains_when_there_is_nothing_to_pool(cluster):
    assert "No calibration was found" in get(cluster, uncached())[1]
    cluster.add("worker01", "od90", rig.document("od90", "own", [0, 0.5, 1], [0.1, 0.4, 0.8]))
    status, text = get(cluster, uncached())
    assert (status, "There is nothing to pool" in text, "worker01 is left alone" in text) == (200, True, True)


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("device=%3Ci%3Ex", "&lt;i&gt;x&#39;. Choose from: od90, media_pump"),
        ("operator-error=lots", "Give a percentage"),
        ("cls=", "There is no parameter"),
        ("od90.degree=2", "There is no parameter"),
        ("exclude=nobody", "no worker named"),
        ("od90.correct=worker01=7:0.7", "no such point"),
        ("mistyped=od90&mistyped=leader&mistyped=4&mistyped=", "needs both"),
    ],
)
def test_a_bad_address_is_explained_stays_text_and_links_back(calibrated, query, said):
    status, text = get(calibrated, query)
    assert (status, said in text, "<i>" in text, "ll devices</a>" in text) == (400, True, False, True)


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
