"""What the two protocols share: their devices, their sessions, and their last step."""

from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import uuid4

import msgspec
from pioreactor.calibrations.session_flow import SessionContext, SessionStep, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep, utc_iso_timestamp

from ..calibrations.devices import (
    HOST_NAMES,
)
from ..errors import ShrinkageError
from .child import ask
from .messages import Account, Task

Shape = TypeVar("Shape")

DEVICES = list(HOST_NAMES)
AFTER_THE_HOSTS_OWN = 100  # a priority; theirs go up to 99


def new_session(protocol_name: str, device: str, step_id: str, **data: Any) -> CalibrationSession:
    now = utc_iso_timestamp()
    return CalibrationSession(
        session_id=str(uuid4()),
        protocol_name=protocol_name,
        target_device=device,
        status="in_progress",
        step_id=step_id,
        data=data,
        created_at=now,
        updated_at=now,
    )


def perform(task: Task, shape: type[Shape]) -> Shape:
    try:
        return ask(task, shape)
    except ShrinkageError as error:
        raise ValueError(str(error)) from None  # the host shows these in the dialog, and stays on the step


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


def finish(context: SessionContext, title: str, account: Account) -> None:
    context.data.clear()  # the host keeps sessions for ever, and a plan is large
    shown = "Not all went well" if account.has_failures else title
    context.complete({"title": shown, "account": "\n".join(account.paragraphs)})


class Finished(SessionStep):
    step_id = "complete"

    def render(self, context: SessionContext) -> CalibrationStep:
        result = context.session.result or {}
        step = steps.result(result)
        step.body = result["account"]
        return step


def registry(*own_steps: type[SessionStep]) -> dict[str, type[SessionStep]]:
    every_step: list[type[SessionStep]] = [*own_steps, Finished]
    return {step.step_id: step for step in every_step}
