"""The curves of an instrument that is no Pioreactor's, as a CSV file in the words of its table."""

import csv
import io
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from ..words import spreadsheet_text
from .curve import Curve

_STEPS = 120  # for each unit, shared evenly between its standards, so that a dilution series is covered too


def curve_table(curves: Iterable[Curve]) -> str:
    """Each row has a signal, the x behind it, and the 90% interval of that x from one reading."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    header = None
    for curve in curves:
        record = curve.calibration
        titles = ["unit", record.x_label, record.y_label]
        titles += [f"{record.x_label} {end} (90%)" for end in ("low", "high")]
        if header != (header := titles):  # again, where units' tables differ in their words
            writer.writerow(map(spreadsheet_text, titles))
        standards = np.unique(record.x)
        steps = -(-_STEPS // (standards.size - 1))
        x = np.concatenate(
            [*(np.linspace(*gap, steps, endpoint=False) for gap in pairwise(standards)), standards[-1:]]
        )
        reading = curve.read(y := curve.signal(x))
        for row in zip(x, y, np.minimum(reading.low, x), np.maximum(reading.high, x), strict=True):
            writer.writerow([spreadsheet_text(record.unit), *(f"{value:.8g}" for value in row)])
    return text.getvalue()
