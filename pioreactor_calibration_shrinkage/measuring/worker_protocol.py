"""One reading on one worker, through the host's own `standards` protocol.

Finishing that protocol would save the host's fit and activate it, so it is opened for each reading and
aborted straight after. Nothing is open, and nothing stirs, while the user moves vials.
"""

from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from threading import Event
from time import monotonic, sleep
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from ..calibrations.record import Calibration
from ..calibrations.settings import as_number
from ..sources.host import Host, Refused, WorkerError, garbled
from ..words import printable
from .folder import SessionFolder
from .session import Signals

SESSIONS = "calibrations/sessions"
MARKER = "open-"  # and the unit: a file with the id of a protocol that may be open on it
POLL_S = 0.02
READING_POLL_S = 0.2  # gentler, since the worker is sampling its photodiodes
STEP_TIMEOUT_S = 15.0
READING_TIMEOUT_S = 120.0  # the host waits up to 60 s for the stirrer, and then reads for 10 s
WIND_DOWN_S = 20.0
RESTART = "If its configuration was changed, restart it."  # its web server and queue read that only once


class _Data(Struct):
    channel_angle_map: dict[str, str]
    voltages_by_channel: dict[str, list[float]]


class _State(Struct):
    session_id: str
    step_id: str
    data: _Data


class _Progress(Struct):
    session: _State


class _Task(Struct):
    task_id: str
    status: str
    result: _Progress | None = None
    error: str = ""


class _Job(Struct):
    job_name: str


class _Settings(Struct):
    settings: dict[str, Any]


class WorkerProtocol:
    def __init__(self, host: Host, unit: str, folder: SessionFolder) -> None:
        self._host, self._unit, self._folder = host, unit, folder
        self._marker = folder.path / f"{MARKER}{unit}"
        self._led_in_use: float | None = None

    @staticmethod
    def left_open(folder: SessionFolder) -> list[str]:
        """The units that may have a protocol open."""
        return [path.name.removeprefix(MARKER) for path in folder.path.glob(f"{MARKER}*")]

    def busy_with(self) -> list[str]:
        """The running jobs that a reading would disturb, or that could pump into a standard."""
        try:
            jobs = {
                job.job_name for job in self._host.ask(self._unit, "GET", "jobs/running").json(list[_Job])
            }
        except Refused as refusal:
            if refusal.status != HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            return []  # its first job makes the table of jobs. The protocol's own check still stands
        return sorted(job for job in jobs if job in ("stirring", "od_reading", "dosing_automation"))

    def read(self, sensors: Sequence[Calibration], od: float, rpm: float, stop: Event) -> Signals:
        self.close_leftover()
        if jobs := self.busy_with():
            raise WorkerError(busy(self._unit, jobs))
        state = self._open("od" if len(sensors) > 1 else sensors[0].device)
        inputs: dict[str, dict[str, Any]] = {
            "intro": {},
            "name_input": {"calibration_name": state.session_id},  # no calibration has that name
            "channel_confirm": {},
            "rpm_input": {"rpm": rpm},
            "place_standard": {},
            "measure_standard": {"od600_value": od},
        }
        try:
            self._folder.write(self._marker.name, state.session_id.encode())
            while state.step_id in inputs:
                state = self._advance(state, inputs.pop(state.step_id), stop)
        except BaseException:
            with suppress(WorkerError):
                self._abort(state.session_id)  # the marker stays, as the reading may be queued or running
            raise
        with suppress(WorkerError):  # the reading is good, and the marker has it closed later
            self._abort(state.session_id)
            self._marker.unlink()
        return {each.device: self._signal(state.data, each.settings) for each in sensors}

    def close_leftover(self) -> None:
        """Abort what a lost connection or a killed process left open, and let its stirring end."""
        if not self._marker.exists():
            return
        self._abort(self._marker.read_text())
        deadline = monotonic() + WIND_DOWN_S
        while self.busy_with() and monotonic() < deadline:
            sleep(READING_POLL_S)
        self._marker.unlink()

    def _open(self, device: str) -> _State:
        body = {"target_device": device, "protocol_name": "standards"}
        try:
            return self._host.ask(self._unit, "POST", SESSIONS, body).json(_Progress).session
        except Refused as refusal:
            if refusal.status != HTTPStatus.BAD_REQUEST:
                raise
            raise WorkerError(f"{refusal} {RESTART}") from None

    def _advance(self, state: _State, inputs: dict[str, Any], stop: Event) -> _State:
        unit, is_reading = self._unit, state.step_id == "measure_standard"
        deadline = monotonic() + (READING_TIMEOUT_S if is_reading else STEP_TIMEOUT_S)
        path = f"{SESSIONS}/{quote(state.session_id, safe='')}/inputs"
        task = self._host.ask(unit, "POST", path, {"inputs": inputs}).json(_Task)
        while task.result is None:
            if task.status == "failed":
                raise WorkerError(
                    f"{unit} could not take the reading ({printable(task.error[:200])}). "
                    "Check its stirrer, LED and photodiodes."
                )
            if stop.wait(READING_POLL_S if is_reading else POLL_S) or monotonic() > deadline:
                raise WorkerError(f"{unit} did not finish the reading. Restart it.")
            if is_reading and self._led_in_use is None:
                self._look_at_led()
            task = self._host.ask(unit, "GET", f"task_results/{quote(task.task_id, safe='')}").json(_Task)
        return task.result.session

    def _look_at_led(self) -> None:
        """Only the running job tells which LED level the worker really uses."""
        with suppress(Refused):  # it has not started yet
            job = self._host.ask(self._unit, "GET", "jobs/settings/job_name/od_reading").json(_Settings)
            self._led_in_use = as_number(job.settings.get("ir_led_intensity"))

    def _signal(self, data: _Data, settings: dict[str, Any]) -> float:
        channel, level = settings["pd_channel"], settings["ir_led_intensity"]
        if data.channel_angle_map.get(channel) != settings["angle"] or self._led_in_use not in (None, level):
            raise WorkerError(
                f"{self._unit} read with another LED level or photodiode than its configuration "
                f"has. {RESTART}"
            )
        if not (voltages := data.voltages_by_channel.get(channel)):
            raise garbled(self._unit)
        return voltages[-1]

    def _abort(self, session_id: str) -> None:
        """It is as well if the worker no longer knows the protocol."""
        self._host.ask(self._unit, "POST", f"{SESSIONS}/{quote(session_id, safe='')}/abort").is_found()


def busy(unit: str, jobs: list[str]) -> str:
    running = " and ".join(job.replace("_", " ").replace("od ", "OD ") for job in jobs)
    return f"{unit} is in use ({running}), so it was not touched. Measure it when its experiment is over."
