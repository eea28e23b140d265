"""The statistical model: arrays in, arrays out. docs/model.md derives it."""

from .belief import Belief
from .curve import Z_90, FittedCurve
from .fit import PoolFit, fit_pool
from .group import Subgroup, UnitFit
from .problem import BLANK_ALLOWANCE, Array, Fault, Form, Indices, Mask, Readings, Settings, Unfittable
from .shapes import HIGHEST_PLAIN_DEGREE
from .suspects import Standard, Suspect

__all__ = [
    "BLANK_ALLOWANCE",
    "HIGHEST_PLAIN_DEGREE",
    "Z_90",
    "Array",
    "Belief",
    "Fault",
    "FittedCurve",
    "Form",
    "Indices",
    "Mask",
    "PoolFit",
    "Readings",
    "Settings",
    "Standard",
    "Subgroup",
    "Suspect",
    "Unfittable",
    "UnitFit",
    "fit_pool",
]
