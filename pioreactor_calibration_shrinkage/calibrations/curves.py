"""The three curve forms that the host stores under `curve_data_`."""

from msgspec import Struct


class Poly(Struct, frozen=True, tag="poly"):
    """Coefficients run from the highest power down."""

    coefficients: tuple[float, ...]


class Spline(Struct, frozen=True, tag="spline"):
    """Each row holds rising powers of (x - left knot). The end pieces extrapolate."""

    knots: tuple[float, ...]
    coefficients: tuple[tuple[float, float, float, float], ...]


class Akima(Spline, frozen=True, tag="akima"):
    """Fitted differently by the host, but evaluated as a spline."""


Curve = Poly | Spline | Akima
