"""Any result as sections."""

from ..checks.drift import Drift
from ..checks.sensitivity import Sensitivity
from ..checks.validation import Validation
from ..checks.vials import Vials
from ..fit import Fit
from ..results import Result
from .blocks import Section, section_for
from .drift import drift_section
from .preview import preview_section
from .sensitivity import sensitivity_section
from .validation import validation_section
from .vials import vials_section


def sections_of(result: Result) -> list[Section]:
    """A fit and drift get one verdict for the device. The other checks get one for each pool."""
    if isinstance(result, Fit | Drift) or len(result.pools) < 2:
        return [_section(result)]
    said = {finding for pool in result.pools for finding in pool.todo}
    rest = tuple(finding for finding in result.todo if finding not in said)
    return [*map(_section, result.pools), *([Section(heading=result.device, todo=rest)] if rest else [])]


def _section(result: Result) -> Section:
    match result:
        case Fit():
            return preview_section(result)
        case Validation():
            return validation_section(result)
        case Sensitivity():
            return sensitivity_section(result)
        case Vials():
            return vials_section(result)
        case Drift():
            return drift_section(result)
    return section_for(result)
