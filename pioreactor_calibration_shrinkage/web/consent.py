"""The last step of every protocol that changes a Pioreactor, and what Abort does once it is answered."""

from collections.abc import Sequence
from http import HTTPStatus

from flask import Response, after_this_request, jsonify, request, request_finished
from pioreactor.calibrations.session_flow import SessionContext, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep
from pioreactor.utils import local_intermittent_storage

from ..calibrations.devices import device_named
from ..errors import ShrinkageError
from ..words import counted
from . import sending
from .child import Refusal, ask
from .messages import Account, Preview, Save, Task, Ticket
from .steps import (
    STILL_WORKING,
    WAIT_FOR_ACCOUNT_S,
    Step,
    goes_back,
    kept,
    next_field,
    paragraphs,
    stamp_in,
    with_back,
)

AWAITED_TASKS = "calibration_shrinkage_tasks"  # the id of a task of the host's -> the stamp that it answers
SAVE_ONLY, SAVE_AND_ACTIVATE = "Save, but do not activate", "Save and activate"


class ConsentStep(Step):
    """Does its task once, and only for an answer picked from a list that always starts empty.

    A yes-or-no field would not do: the host's frontend fills it in with "no", and sends that.
    """

    step_id = "confirm"
    previous: str  # the id of the step that Back leads to
    button: str
    answers: Sequence[str]

    def describe(self, context: SessionContext) -> tuple[str, str]:
        """The title, and all that the user must know before answering."""
        raise NotImplementedError

    def task(self, context: SessionContext, answer: str, ticket: Ticket) -> Task:
        """One that replies with an Account, and that refuses only before it has sent anything."""
        raise NotImplementedError

    def show(self, context: SessionContext) -> CalibrationStep:
        question = fields.choice("answer", list(self.answers), "Your answer")
        step = steps.form(*self.describe(context), [question])
        return with_back(step, primary_action_label=self.button)

    def take(self, context: SessionContext) -> str | None:
        if goes_back(context):
            return self.previous
        if (answer := context.inputs.str("answer", required=False)) not in self.answers:
            raise ShrinkageError(
                f'Go back, read to the end, and pick from the list "Your answer". Then press {self.button}.'
            )
        ticket = Ticket(context.session.session_id, context.data["stamp"])
        task = self.task(context, answer, ticket)
        if not sending.begin(ticket):
            return None
        try:
            account = ask(task, Account)
        except Refusal:
            sending.withdraw(ticket)
            raise
        except ShrinkageError as error:
            broken = sending.BROKEN_OFF
            account = Account(title=broken.title, paragraphs=(str(error), *broken.paragraphs))
        sending.end(ticket, account)
        context.data.clear()  # the host keeps sessions for ever, and a plan is large
        context.data["stamp"] = ticket.stamp
        return None


class SaveStep(ConsentStep):
    """Saves the plan of the Preview that an earlier step has kept. A subclass sets `previous`."""

    button = "Save"
    answers = (SAVE_ONLY, SAVE_AND_ACTIVATE)

    def describe(self, context: SessionContext) -> tuple[str, str]:
        preview, when = kept(context, Preview), device_named(context.session.target_device).takes_effect
        changes = preview.plan["changes"]
        line = "{unit} ({device})" if len({change["device"] for change in changes}) > 1 else "{unit}"
        sources = [
            f"{line.format_map(change)}: from {change['source'] or 'the other units'}" for change in changes
        ]
        lists = {"New curves:": sources, "No new curve:": list(preview.left_alone)}
        texts = [
            *preview.verdicts,
            *preview.warnings,
            *("\n".join([title, *lines]) for title, lines in lists.items() if lines),
        ]
        if not changes:
            return "There is nothing to save", paragraphs(texts)
        effect = f"A saved calibration is not in use until it is activated. Then it takes effect {when}."
        title = f"Save {counted(len(changes), 'new calibration')}?"
        return title, paragraphs([*texts, *preview.notes, effect, *preview.activation])

    def show(self, context: SessionContext) -> CalibrationStep:
        if kept(context, Preview).plan["changes"]:
            return super().show(context)
        return steps.form(*self.describe(context), [next_field(["Go back"])])

    def take(self, context: SessionContext) -> str | None:
        return super().take(context) if kept(context, Preview).plan["changes"] else self.previous

    def task(self, context: SessionContext, answer: str, ticket: Ticket) -> Task:
        return Save(kept(context, Preview).plan, answer == SAVE_AND_ACTIVATE, ticket)


class StopsOnAbort:
    """To be the first base of a protocol that ends in a ConsentStep."""

    @classmethod
    def on_session_abort(cls, session: CalibrationSession, executor: object = None) -> None:
        sending.stop(session.session_id)
        account = sending.account_of(session.session_id, WAIT_FOR_ACCOUNT_S)
        if not sending.has_begun(session.session_id):
            return
        # On any reply but an error, the frontend closes the dialog, says "aborted" and forgets the session.
        session.status, session.error = "in_progress", None
        message = f"{account.title}." if account else f"Stopping. {STILL_WORKING}"
        reply = jsonify(error=message, status=HTTPStatus.CONFLICT.value)
        reply.status_code = HTTPStatus.CONFLICT
        after_this_request(lambda _: reply)


@request_finished.connect
def _note_waiting_tab(sender: object, response: Response, **extra: object) -> None:
    """After sending its answers, a tab asks for the reply again and again, for as long as it lives."""
    if (
        request.endpoint == "unit_api.advance_calibration_session"
        and response.status_code == HTTPStatus.ACCEPTED
    ):
        if stamp := stamp_in(request.get_json().get("inputs", {})):
            with local_intermittent_storage(AWAITED_TASKS) as tasks:
                tasks[response.get_json()["task_id"]] = stamp
    elif request.endpoint == "unit_api.get_task_status" and request.view_args:
        is_pending, task = response.status_code == HTTPStatus.ACCEPTED, request.view_args["task_id"]
        with local_intermittent_storage(AWAITED_TASKS) as tasks:
            awaited = tasks.get(task) if is_pending else tasks.pop(task)
        if awaited:
            (sending.mark_waiting if is_pending else sending.mark_seen)(str(awaited))
