"""Whatever a worker replies, it is either read or named as unreachable. No socket is opened."""

import io
import zipfile
from email.message import Message
from functools import partial
from types import SimpleNamespace
from unittest import mock

from builders import od
from hypothesis import given, settings
from hypothesis import strategies as st

from pioreactor_calibration_shrinkage.calibrations.yaml_format import encode
from pioreactor_calibration_shrinkage.sources import cluster
from pioreactor_calibration_shrinkage.sources.host import Request

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def zipped(calibration):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        entry = zipfile.ZipInfo("od90/cal.yaml")  # undated, so that the examples are the same in every run
        archive.writestr(entry, encode(calibration), zipfile.ZIP_DEFLATED)
    return content.getvalue()


SOUND = {
    "zipped_calibrations": zipped(od("a")),
    "active_calibrations": b'{"od90": {"calibration_name": "cal"}}',
    "config/merged": b'{"od_config.photodiode_channel": {"1": "REF", "2": "90"}}',
    "active_estimators": b"{}",
}
paths = st.sampled_from(list(SOUND))
pages = st.text().map(lambda text: f"<html><body>{text}</body></html>".encode())


def answer(body, status=200):
    reply = SimpleNamespace(status_code=status, body=body, headers=Message())
    return Request("a", partial(lambda **_: reply))


def fetch_with(spoilt_path, body, status=200):
    host = SimpleNamespace(
        ask_leader=lambda _: answer(b'[{"pioreactor_unit": "a"}]'),
        ask=lambda _, __, path: answer(body, status) if path == spoilt_path else answer(SOUND[path]),
    )
    with mock.patch.object(cluster, "Host", lambda: host):
        return cluster.ClusterStore().fetch()


@quick
@given(paths, st.sampled_from([200, 302, 404, 500, 502]), st.data())
def test_html_or_half_a_reply_makes_the_worker_unreachable(path, status, data):
    parts = st.integers(0, len(SOUND[path]) - 1).map(lambda length: SOUND[path][:length])
    found = fetch_with(path, data.draw(pages | parts), status)
    assert (found.units, found.calibrations) == ((), ())
    assert "half a reply" in found.unreachable["a"]


@quick
@given(paths, st.integers(0, 255), st.data())
def test_one_wrong_byte_never_alters_a_point(path, byte, data):
    body = bytearray(SOUND[path])
    body[data.draw(st.integers(0, len(body) - 1))] = byte
    found = fetch_with(path, bytes(body))
    assert [*found.units, *found.unreachable] == ["a"]
    assert all(each.y == od("a").y for each in found.calibrations)
    assert "".join([*found.notes, *found.unreachable.values()]).isprintable()


def test_files_are_seen_even_if_the_worker_lists_none_as_active():
    (found,) = fetch_with("active_calibrations", b"{}", 404).calibrations
    assert (found.y, found.active) == (od("a").y, False)
