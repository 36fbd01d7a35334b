"""Elementary functions as inline polynomials, since a call to libm stops a loop vectorizing."""

import math
from typing import Any

import numpy as np

from regretless.numerics.compiling import inline

_LOG_2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Taylor coefficients, highest power first.
_ATANH = tuple(2 / (2 * n + 1) for n in reversed(range(8)))
_SHORT_ATANH = _ATANH[-4:]
_EXP = tuple(1 / math.factorial(n) for n in reversed(range(13)))
_EXPM1 = _EXP[:-1]
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in reversed(range(5)))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in reversed(range(6)))


@inline
def bits_of(value: float) -> Any:
    """The 64 bits of a float, as a signed integer."""
    return np.float64(value).view(np.int64)


@inline
def float_of(bits: Any) -> float:
    """The float with these 64 bits."""
    return np.int64(bits).view(np.float64)


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for power in range(1, len(coefficients)):
        total = total * x + coefficients[power]
    return total


@inline
def _log(series: tuple[float, ...], x: float) -> float:
    exponent = (bits_of(x) - _SQRT_HALF_BITS) >> 52
    mantissa = float_of(bits_of(x) - (exponent << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    return float(np.int32(exponent)) * _LOG_2 + ratio * _polynomial(series, ratio * ratio)


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive, normal float, with a relative error under 1e-13."""
    return _log(_ATANH, x)


@inline
def rough_log(x: float) -> float:
    """The logarithm with a relative error under 1e-7."""
    return _log(_SHORT_ATANH, x)


@inline
def log1p(x: float) -> float:
    """`log(1 + x)`, which keeps the digits of a small x."""
    whole = 1 + x
    return log(whole) + (x - (whole - 1)) / whole


@inline
def asinh(x: float) -> float:
    """The inverse hyperbolic sine of an x whose square is finite."""
    return math.copysign(log1p(abs(x) + x * x / (1 + math.sqrt(1 + x * x))), x)


@inline
def _reduced(x: float) -> tuple[float, float]:
    """A small r and a power of two whose product with `exp(r)` is `exp(x)`."""
    x = min(max(x, -700.0), 700.0)
    exponent = np.rint(x * (1 / _LOG_2))
    return x - exponent * _LOG_2, float_of((np.int32(exponent) + 1023) << 52)


@inline
def exp(x: float) -> float:
    """The exponential of x held within -700 and 700, with a relative error under 1e-13."""
    rest, power_of_two = _reduced(x)
    return _polynomial(_EXP, rest) * power_of_two


@inline
def expm1(x: float) -> float:
    """`exp(x) - 1`, which keeps the digits of a small x."""
    rest, power_of_two = _reduced(x)
    return rest * _polynomial(_EXPM1, rest) * power_of_two + (power_of_two - 1)


@inline
def rough_sqrt(x: float) -> float:
    """A square root right to 1e-7, at twice the speed."""
    return np.float64(np.sqrt(np.float32(x)))


@inline
def point_on_circle(turn: float) -> tuple[float, float]:
    """The sine and cosine of 2 pi (turn - 1/2) for a turn from 0 to 1, right to 1e-8."""
    quarter = (turn - 0.5) * (math.pi / 2)
    sine = quarter * _polynomial(_SIN, quarter * quarter)
    cosine = _polynomial(_COS, quarter * quarter)
    sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    return 2 * sine * cosine, 1 - 2 * sine * sine
