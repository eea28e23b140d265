"""What the host's long-lived processes and our short-lived one say to each other, as JSON."""

from typing import Any

from msgspec import Struct

from ..measuring.session import Setup
from ..options import Correction, Options
from .address import View


class Offer(Struct, frozen=True):
    """A calibration as it was when the form listed it."""

    name: str
    fingerprint: str


class Ticket(Struct, frozen=True):
    """Whose consent a write rests on."""

    session: str
    stamp: str  # of the step that the tab answered


class Account(Struct, frozen=True, kw_only=True):
    """What a run or an undo did, or would do."""

    title: str
    paragraphs: tuple[str, ...]


class MakePage(Struct, frozen=True, tag=True):
    view: View


class MakeSurvey(Struct, frozen=True, tag=True):
    options: Options


class MakePreview(Struct, frozen=True, tag=True):
    options: Options
    picks: dict[str, Offer | None]  # these units and no others are pooled. None: it gets the others' curve


class Save(Struct, frozen=True, tag=True):
    plan: dict[str, Any]
    activate: bool
    ticket: Ticket


class ListRuns(Struct, frozen=True, tag=True):
    device: str


class PreviewUndo(Struct, frozen=True, tag=True):
    run: str


class Undo(Struct, frozen=True, tag=True):
    run: str
    shown: Account
    ticket: Ticket


class FindSession(Struct, frozen=True, tag=True):
    pass


class StartMeasuring(Struct, frozen=True, tag=True):
    setup: Setup


class ResumeMeasuring(Struct, frozen=True, tag=True):
    pass


class TakeRound(Struct, frozen=True, tag=True):
    turn: tuple[str, str]  # of the screen that was answered
    is_skipped: bool


MeasuringTask = FindSession | StartMeasuring | ResumeMeasuring | TakeRound
Task = MakePage | MakeSurvey | MakePreview | Save | ListRuns | PreviewUndo | Undo | MeasuringTask


class Reply(Struct, frozen=True):
    result: Any = None
    refusal: str = ""  # a ShrinkageError's message


class Document(Struct, frozen=True):
    status: int
    html: bytes  # so that the readers of one result share one copy


class Candidates(Struct, frozen=True, kw_only=True):
    unit: str
    offers: dict[str, Offer]  # by label
    default: str | None  # a label; None where the unit is left alone unless one is picked


class Survey(Struct, frozen=True, kw_only=True):
    units: tuple[Candidates, ...]
    remarks: tuple[str, ...]
    organisms: tuple[str, ...]


class Preview(Struct, frozen=True, kw_only=True):
    plan: dict[str, Any]
    verdicts: tuple[str, ...]
    warnings: tuple[str, ...]  # worst first
    left_alone: tuple[str, ...]  # a line for each unit
    corrections: dict[str, tuple[Correction, ...]]  # that the findings suggest, by label
    activation: tuple[str, ...]  # what must be known before agreeing to activate
    notes: tuple[str, ...]
    chart: dict[str, Any] | None  # these two in the form that the host's frontend draws
    table: dict[str, Any] | None


class BenchScreen(Struct, frozen=True, kw_only=True):
    """The next move of a measuring session or, with a preview, its end."""

    title: str
    paragraphs: tuple[str, ...]
    turn: tuple[str, str]
    can_skip: bool = False
    preview: Preview | None = None
