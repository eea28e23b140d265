"""Sizes far above real use. Input beyond them is refused before it can exhaust a 512 MB leader."""

from ..errors import ShrinkageError

MAX_UNITS = 2_000
MAX_POINTS = 10_000  # in one calibration
MAX_FILES = 100_000  # in one folder or zip, calibrations or not
MAX_BYTES = 100_000_000  # in one folder, zip or CSV, unpacked
MAX_CSV_ROWS = 500_000
MAX_YAML_BYTES = 2_000_000  # four times what MAX_POINTS points take
MAX_YAML_VALUES = 100_000  # with aliases expanded
MAX_YAML_DEPTH = 20  # the host's own files reach 4


def check_limit(count: int, limit: int, what: str) -> None:
    """`what` is a plural, such as "points in one calibration"."""
    if count > limit:
        raise ShrinkageError(
            f"there are more than {limit:,} {what}, which is the limit. Use a smaller input."
        )
