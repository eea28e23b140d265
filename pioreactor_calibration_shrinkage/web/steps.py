"""What every step of our protocols shares: it takes answers only from a tab that shows it as it is now.

A duplicated tab shares its session, and the host's frontend sends nothing but the values of a step's
fields. So the name of each field carries a stamp, which changes whenever the session moves.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar
from uuid import uuid4

import msgspec
from flask import has_request_context
from msgspec.structs import replace
from pioreactor.calibrations.session_flow import SessionContext, SessionInputs, SessionStep, fields, steps
from pioreactor.calibrations.structured_session import (
    CalibrationSession,
    CalibrationStep,
    CalibrationStepField,
    utc_iso_timestamp,
)

from ..calibrations.devices import HOST_NAMES
from ..errors import ShrinkageError
from ..words import for_browser
from . import sending
from .messages import Account

Shape = TypeVar("Shape")

DEVICES = list(HOST_NAMES)
AFTER_THE_HOSTS_OWN = 100  # a priority; theirs go up to 99
STAMP_MARK = "@shrinkage-"
WAIT_FOR_ACCOUNT_S = 20  # the leader gives an Abort 30 s

STILL_WORKING = "The Pioreactors that were already being written to have yet to answer."
OUT_OF_DATE = Account(
    title="This tab is out of date, so it changed nothing",
    paragraphs=("The protocol has gone on in another tab. Carry on there, or run it again here.",),
)


class Step(SessionStep):
    """Subclasses write `show` and `take`. Only a first step may lack a field: see `next_field`."""

    def show(self, context: SessionContext) -> CalibrationStep:
        raise NotImplementedError

    def take(self, context: SessionContext) -> str | None:
        """Act on the answers, and return the next step's id. A ShrinkageError is shown to the user."""
        raise NotImplementedError

    def render(self, context: SessionContext) -> CalibrationStep:
        step, suffix = self._screen(context), STAMP_MARK + context.data["stamp"]
        step.fields = [replace(each, name=each.name + suffix) for each in step.fields]
        for action in step.metadata.get("actions", ()):
            action["inputs"] = {name + suffix: value for name, value in action["inputs"].items()}
        if missed := context.data.get("missed"):
            step.metadata["guidance"] = {
                "title": "After a tab was closed or reloaded",
                "message": for_browser(missed),
            }
        step.body = step.body and for_browser(step.body)
        return step

    def advance(self, context: SessionContext) -> str | None:
        data, given, session = context.data, context.inputs.raw or {}, context.session.session_id
        data["problem"], data["is_out_of_date"] = "", False
        stamp = stamp_in(given)
        if not stamp and sending.has_begun(session):
            sending.account_of(session, WAIT_FOR_ACCOUNT_S)
            return None
        if stamp != data["stamp"] and (stamp or self.show(context).fields):
            data["is_out_of_date"] = True
            return None
        answers = {name.rpartition(STAMP_MARK)[0]: value for name, value in given.items()}
        if "dismiss" in answers or sending.has_begun(session):
            return None
        context.inputs = SessionInputs(answers)
        try:
            following = self.take(context)
        except ShrinkageError as error:
            data["problem"] = str(error)
            return None
        if following:
            data["stamp"], data["missed"] = uuid4().hex, ""
        return following

    def _screen(self, context: SessionContext) -> CalibrationStep:
        session = context.session.session_id
        account = sending.account_of(session)
        is_reply = not has_request_context()  # the task queue replies to answers; the web server, to a reload
        if is_reply and context.data.get("is_out_of_date"):
            elsewhere = (f"In the other tab: {account.title}.", *account.paragraphs) if account else ()
            return _result(replace(OUT_OF_DATE, paragraphs=(*OUT_OF_DATE.paragraphs, *elsewhere)))
        if account:
            # The session is never marked complete, since the host would then forget it on a reload.
            return _result(account)
        if sending.has_begun(session):
            return steps.info("Still at work", f"{STILL_WORKING} Press Continue to see what was done.")
        if is_reply and (problem := context.data.get("problem")):
            # The host's own place for an error is at the top of the form, however far that is scrolled.
            return steps.form("Nothing was changed", problem, [next_field(["Go back"], name="dismiss")])
        return self.show(context)


class Ended(Step):
    step_id = "complete"

    def show(self, context: SessionContext) -> CalibrationStep:
        return _result(kept(context, Account))


def _result(account: Account) -> CalibrationStep:
    step = steps.result({"title": account.title})
    step.body = "\n".join(account.paragraphs)
    return step


def registry(*own_steps: type[Step]) -> dict[str, type[SessionStep]]:
    every_step: list[type[Step]] = [*own_steps, Ended]
    return {step.step_id: step for step in every_step}


def new_session(protocol_name: str, device: str, step_id: str, **data: Any) -> CalibrationSession:
    """Starting must not fail: the host would show the error above whichever dialog was open last."""
    now = utc_iso_timestamp()
    missed = (
        f"{each.title}. {' '.join(each.paragraphs)}" if each else f"{STILL_WORKING} Look again in a moment."
        for each in sending.take_unseen()
    )
    return CalibrationSession(
        session_id=str(uuid4()),
        protocol_name=protocol_name,
        target_device=device,
        status="complete" if step_id == Ended.step_id else "in_progress",
        step_id=step_id,
        data={"stamp": uuid4().hex, "missed": " ".join(missed), **data},
        created_at=now,
        updated_at=now,
    )


def ended_session(protocol_name: str, device: str, why: Account) -> CalibrationSession:
    return new_session(protocol_name, device, Ended.step_id, Account=msgspec.to_builtins(why))


def stamp_in(inputs: Iterable[str]) -> str:
    return next((name.rpartition(STAMP_MARK)[2] for name in inputs if STAMP_MARK in name), "")


def next_field(options: Sequence[str], name: str = "next") -> CalibrationStepField:
    """Carries the stamp of a step that asks nothing else, since the host has no hidden fields."""
    return fields.choice(name, list(options), "Next", options[0])


def keep(context: SessionContext, value: object) -> None:
    """One value of each type. The host stores a session as JSON between steps."""
    context.data[type(value).__name__] = msgspec.to_builtins(value)


def kept(context: SessionContext, shape: type[Shape]) -> Shape:
    return msgspec.convert(context.data[shape.__name__], shape)


def with_back(step: CalibrationStep, **metadata: Any) -> CalibrationStep:
    """Add a Back button, whose press `goes_back` reports."""
    step.metadata = {"actions": [{"label": "Back", "inputs": {"back": True}}], **metadata}
    return step


def goes_back(context: SessionContext) -> bool:
    return context.inputs.bool("back", default=False)


def paragraphs(texts: Sequence[str]) -> str:
    return "\n\n".join(texts)
