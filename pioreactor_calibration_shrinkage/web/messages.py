"""What the host's long-lived processes and our short-lived one say to each other, as JSON."""

from typing import Any

from msgspec import Struct


class Choices(Struct, frozen=True, kw_only=True):
    """Unchecked text, as the options of the same names take it."""

    device: str = ""
    operator_error: str = ""
    use: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class MakePage(Struct, frozen=True, tag=True):
    choices: Choices


class MakeSurvey(Struct, frozen=True, tag=True):
    device: str


class MakePreview(Struct, frozen=True, tag=True):
    choices: Choices


class Save(Struct, frozen=True, tag=True):
    plan: dict[str, Any]
    activate: bool


class ListRuns(Struct, frozen=True, tag=True):
    device: str


class Undo(Struct, frozen=True, tag=True):
    run: str
    dry_run: bool


Task = MakePage | MakeSurvey | MakePreview | Save | ListRuns | Undo


class Reply(Struct, frozen=True):
    result: Any = None
    refusal: str = ""  # a ShrinkageError's message


class Document(Struct, frozen=True):
    status: int
    html: bytes  # so that the readers of one result share one copy


class Candidates(Struct, frozen=True, kw_only=True):
    unit: str
    names: dict[str, str]  # label -> calibration name
    default: str | None  # a label; None where the unit is left alone unless one is picked


class Survey(Struct, frozen=True, kw_only=True):
    units: tuple[Candidates, ...]
    operator_errors: dict[str, str]  # label -> percentage
    remarks: tuple[str, ...]


class Preview(Struct, frozen=True, kw_only=True):
    plan: dict[str, Any]
    verdicts: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    chart: dict[str, Any]  # these two in the form that the host's frontend draws
    table: dict[str, Any]


class Account(Struct, frozen=True, kw_only=True):
    """What a run or an undo did, or would do."""

    paragraphs: tuple[str, ...]
    has_failures: bool
