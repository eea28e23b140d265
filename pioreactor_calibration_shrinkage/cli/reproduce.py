"""From inputs back to the command line that gives them."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..calibrations.choosing import candidates
from ..calibrations.pools import Pool
from .inputs import Inputs
from .job import Job
from .values import NamedPoint

PROGRAM_ON_LEADER = ("pio", "calibrations", "shrinkage")
PROGRAM_ANYWHERE = ("pio-shrinkage",)


def command_line(program: Sequence[str], inputs: Inputs, *extra: str) -> str:
    """Each value is joined to its option, so that none can be taken for one."""
    given = [f"--{name}={value}" for name, value in _values(inputs) if value not in (None, "")]
    flags = {
        "--history": inputs.history is True,
        "--no-history": inputs.history is False,
        "--include-uncalibrated": inputs.include_uncalibrated,
    }
    return shlex.join([*program, *given, *filter(flags.get, flags), *extra, "--report=report.html"])


def inputs_for(job: Job, device: str, pinned: Sequence[Pool] = ()) -> Inputs:
    """The job's part on one device, with the wizard's answers as options.

    The calibrations in `pinned` are named too, since what is active or newest on a cluster changes.
    """
    inputs = job.inputs
    picks = {unit: name for (unit, picked_for), name in job.picks.items() if picked_for == device}
    skipped = [unit for unit, name in picks.items() if name is None]
    use = {
        unit: name
        for unit, name in inputs.use
        if any(each.name == name for each in candidates(job.inventory, unit, device))
    }
    sources = [member.source for pool in pinned if pool.device == device for member in pool.members]
    use |= {source.unit: source.name for source in sources if source.x}
    return replace(
        inputs,
        device=device,
        units=tuple(unit for unit in inputs.units if unit not in skipped),
        exclude=(*inputs.exclude, *skipped),
        use=tuple((unit, name) for unit, name in (use | picks).items() if name),
    )


def _values(inputs: Inputs) -> Iterator[tuple[str, object]]:
    yield from (("from", path) for path in inputs.paths)
    yield from (("set", "=".join(setting)) for setting in inputs.settings)
    yield "device", inputs.device
    yield "units", ",".join(inputs.units)
    yield "exclude", ",".join(inputs.exclude)
    yield "model", None if inputs.model == "auto" else inputs.model
    yield "degree", inputs.degree
    yield "lambda-a", inputs.lambda_a
    yield "operator-error", percent_text(inputs.operator_error)
    yield from (("use", "=".join(pair)) for pair in inputs.use)
    yield from (("keep", _point_text(point)) for point in inputs.keep)
    yield from (("drop", _point_text(point)) for point in inputs.drop)


def percent_text(operator_error: float | None) -> str:
    """As --operator-error takes it. Empty for the default."""
    return "" if operator_error is None else f"{100 * operator_error:.12g}"


def _point_text(point: NamedPoint) -> str:
    unit, x, y = point
    return f"{unit}={x}" if y is None else f"{unit}={x}:{y}"
