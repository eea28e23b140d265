"""When a calibration was made, where its date can be believed. A Pi has no clock of its own."""

import math
from datetime import UTC, datetime, timedelta

from .devices import INSTRUMENT
from .record import UNDATED, Calibration

SECONDS_PER_DAY = 86400
FIRST_PIOREACTOR = datetime(2020, 1, 1, tzinfo=UTC)
FIRST_INSTRUMENT = datetime(1971, 1, 1, tzinfo=UTC)  # a clock that was never set starts in 1970
LEEWAY = timedelta(days=2)  # for time zones, and a leader whose own clock is a little behind


def is_undated(calibration: Calibration) -> bool:
    """Whether it is from a table without dates. Those are microseconds apart, which keeps their order."""
    return timedelta(0) <= calibration.created_at - UNDATED < timedelta(seconds=1)


def is_misdated(calibration: Calibration) -> bool:
    """Whether its date is impossible. Where this computer's own date is, no other counts as the future."""
    made, now = calibration.created_at, datetime.now(UTC)
    if made < (FIRST_INSTRUMENT if calibration.kind in INSTRUMENT.x_labels else FIRST_PIOREACTOR):
        return not is_undated(calibration)
    return now > FIRST_PIOREACTOR and made > now + LEEWAY


def day_of(calibration: Calibration) -> float:
    """In days since 1970. NaN where that is not known."""
    is_unknown = is_undated(calibration) or is_misdated(calibration)
    return math.nan if is_unknown else calibration.created_at.timestamp() / SECONDS_PER_DAY


def date_text(day: float) -> str | None:
    """Such as 2026-03-02. None for NaN."""
    return (
        None if math.isnan(day) else f"{datetime.fromtimestamp(round(day * SECONDS_PER_DAY), UTC):%Y-%m-%d}"
    )


def date_label(calibration: Calibration) -> str:
    """For a list to pick from."""
    return date_text(day_of(calibration)) or "no date"
