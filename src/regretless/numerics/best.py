"""The probability that each of several independent variables is the largest, by quadrature.

Every belief here is an increasing function of `y`, the log odds of a Beta(a, b) variable, whose
density is smooth and log-concave for all shapes. The variables are compared on a common axis:

- `x = shift + y`, for rates and for rates times amounts;
- `x = shift + scale * 2 sinh(y / 2)`, which for `a = b` is Student's t with `2 a` degrees of
  freedom, scaled by `scale / sqrt(a / 2)` (Cacoullos 1965).

The integral of `f_i(x) prod_{j != i} F_j(x)` runs downward in Gauss-Legendre panels, each as wide
as the sharpest density there allows, and stops when no mass is left. The distribution functions
accumulate from the same density values, so no incomplete beta function is needed, and the cost is
linear in the number of variables.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from regretless.numerics.arrays import Floats
from regretless.numerics.compiling import inline, kernel, rarely
from regretless.numerics.elementary import asinh, exp, expm1, log1p
from regretless.numerics.triangles import add_scaled, dot

_ORDER = 16  # a whole number of vectors
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
# f @ _ABOVE integrates, from each node up to 1, the polynomial through the values f.
_ABOVE = np.ascontiguousarray(
    np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1)).T
    @ -legendre.legval(_NODES, legendre.legint(np.eye(_ORDER), lbnd=1))
)
_TAIL = 24.0  # A density ends where its logarithm has fallen this far.
_MOST_PANELS = 2_000

# A variable's row of work. It begins with its density over its distribution function at each node.
# END is the top of its density, and REACH the bottom of a panel from there.
_MODE, _PEAK, _END, _REACH, _BELOW, _WORK = range(_ORDER, _ORDER + 6)


class Maximum(NamedTuple):
    """Which variable is largest, and the distribution of the largest as weighted points."""

    probabilities: Floats
    points: Floats
    weights: Floats


def maximum_of(a: Floats, b: Floats, shift: Floats, scale: Floats | None = None) -> Maximum:
    """Compare variables on the first axis above or, given `scale`, on the second.

    >>> a, b = np.array([2.0, 1.0]), np.array([1.0, 1.0])
    >>> maximum_of(a, b, np.zeros(2)).probabilities.round(6)
    array([0.666667, 0.333333])
    """
    variables = np.array([a, b, shift, np.zeros(len(a)) if scale is None else scale])
    work, probabilities = np.empty((len(a) + 1, _WORK)), np.zeros(len(a))
    points, weights = np.empty((_MOST_PANELS, _ORDER)), np.empty((_MOST_PANELS, _ORDER))
    panels, total = _integrate(variables, work, probabilities, points, weights)
    if not abs(total - 1) < 1e-4:
        raise ArithmeticError(f"The probabilities of being best sum to {total}, not 1.")
    return Maximum(probabilities, points[:panels].ravel(), weights[:panels].ravel())


@inline
def _to_axis(y: float, shift: float, scale: float) -> float:
    return shift + (2 * scale * math.sinh(y / 2) if scale else y)


@inline
def _from_curved_axis(x: float, shift: float, scale: float) -> tuple[float, float]:
    """The log odds at x, and their derivative in x."""
    half = min(max((x - shift) / (2 * scale), -1e150), 1e150)
    return 2 * asinh(half), 1 / (scale * math.sqrt(1 + half * half))


@inline
def _fall(a: float, b: float, offset: float) -> float:
    """How far the log density lies below its peak, at `offset` from the mode."""
    least, offset = min(a, b), -offset if a > b else offset
    near = min(offset, 500.0)
    return (a + b) * (log1p(least / (a + b) * expm1(near)) + (offset - near)) - least * offset


@inline
def _stirling_error(z: float) -> float:
    """Differences of lgamma lose all their digits at large shapes; these remainders do not."""
    if z > 30:
        return (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    return math.lgamma(z) - (z - 0.5) * math.log(z) + z - 0.5 * math.log(2 * math.pi)


@inline
def _peak(a: float, b: float) -> float:
    correction = _stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)
    return math.sqrt(a * b / (2 * math.pi * (a + b))) * math.exp(correction)


@rarely
def _upper_end(a: float, b: float) -> float:
    """As an offset from the mode."""
    offset = 7.2 * math.sqrt(1 / (1 + a) + 1 / (1 + b))
    while _fall(a, b, offset) < _TAIL:
        offset *= 1.2
    return offset


@rarely
def _reach(a: float, b: float, shift: float, scale: float, top: float) -> float:
    """How far down from `top` the density is still close to a polynomial."""
    y = _from_curved_axis(top, shift, scale)[0] if scale else top - shift
    # The density has poles at y = i pi, and the sinh axis stretches exponentially.
    stride = 2.4 if scale else max(3.2, abs(y) / 2)
    flattest = min(max(0.0, y - stride), y)
    tail = exp(-abs(flattest))
    curvature = (a + b) * tail / (1 + tail) ** 2
    slope = abs(a - (a + b) / (1 + exp(-y)))
    return _to_axis(y - min(stride, 2.6 / math.sqrt(curvature), 11 / slope), shift, scale)


@kernel
def _integrate(
    variables: Floats, work: Floats, probabilities: Floats, points: Floats, weights: Floats
) -> tuple[int, float]:
    """Fill the last three arrays. Returns the panels used, and their mass before it was made 1."""
    a, b, shift, scale = variables[0], variables[1], variables[2], variables[3]
    origin = top = -math.inf
    for i in range(len(a)):
        origin = max(origin, shift[i])
    for i in range(len(a)):
        shift[i] -= origin  # Narrow beliefs far from 0 would otherwise lose their digits.
        work[i, _MODE], work[i, _BELOW] = math.log(a[i] / b[i]), 1.0
        work[i, _END] = _to_axis(work[i, _MODE] + _upper_end(a[i], b[i]), shift[i], scale[i])
        work[i, _PEAK] = _peak(a[i], b[i])
        work[i, _REACH] = _reach(a[i], b[i], shift[i], scale[i], work[i, _END])
        top = max(top, work[i, _END])
    for panel in range(len(points)):
        bottom = _bottom(variables, work, top)
        if _take_panel(variables, work, top, bottom, probabilities, points[panel], weights[panel]):
            break
        top = bottom
    total = 0.0
    for i in range(len(a)):
        total += probabilities[i]
    for i in range(len(a)):
        probabilities[i] /= total
    for used in range(panel + 1):
        for node in range(_ORDER):
            points[used, node] += origin
            weights[used, node] /= total
    return panel + 1, total


@inline
def _bottom(variables: Floats, work: Floats, top: float) -> float:
    """Where the panel below `top` ends. A variable well below it starts in one of its own."""
    a, b, shift, scale = variables[0], variables[1], variables[2], variables[3]
    # The largest of very many variables has a sharper density than any one of them.
    bottom, narrowing = -math.inf, max(math.log(len(a)) / 6.5, 1.0)
    for i in range(len(a)):
        end, reach = work[i, _END], work[i, _REACH]
        if end > top:
            reach = _reach(a[i], b[i], shift[i], scale[i], top)
        reach += (min(top, end) - reach) * (1 - 1 / narrowing)
        bottom = max(bottom, end if top - end > end - reach else reach)
    return bottom


@inline
def _take_panel(
    variables: Floats,
    work: Floats,
    top: float,
    bottom: float,
    probabilities: Floats,
    points: Floats,
    weights: Floats,
) -> bool:
    """Add the panel's part of each probability, and say whether no mass is left below it."""
    half, mass_left, room = (top - bottom) / 2, 1.0, work[-1]
    for node in range(len(points)):
        points[node], weights[node] = bottom + half * (1 + _NODES[node]), _WEIGHTS[node]
    for i in range(len(probabilities)):
        if work[i, _END] > bottom:
            _tabulate(variables[:, i], work[i], points, half)
            mass_left *= _descend(work[i], weights, room)
    room[:] = 0.0
    for i in range(len(probabilities)):
        if work[i, _END] > bottom:
            probabilities[i] += dot(weights, work[i])
            add_scaled(room[: len(points)], 1.0, work[i])
    for node in range(len(points)):
        weights[node] *= room[node]
    return mass_left < 1e-8


@inline
def _tabulate(variable: Floats, row: Floats, points: Floats, half: float) -> None:
    """Write the density at each point, for a panel that runs from -1 to 1."""
    a, b, shift, scale = variable[0], variable[1], variable[2], variable[3]
    mode, height = row[_MODE], half * row[_PEAK]
    if scale:
        for node in range(len(points)):
            y, slope = _from_curved_axis(points[node], shift, scale)
            row[node] = height * slope * exp(-min(_fall(a, b, y - mode), 300.0))
    else:
        for node in range(len(points)):
            row[node] = height * exp(-min(_fall(a, b, points[node] - shift - mode), 300.0))


@inline
def _descend(row: Floats, weights: Floats, below: Floats) -> float:
    """Take one variable down a panel, and return its distribution function at the bottom.

    Its distribution function at each node multiplies the weights and divides its density.
    """
    at_top = row[_BELOW]
    for node in range(len(weights)):
        above = 0.0
        for other in range(_ORDER):
            above += _ABOVE[other, node] * row[other]
        below[node] = max(at_top - above, 1e-30)
    at_bottom = row[_BELOW] = at_top - dot(_WEIGHTS, row)
    for node in range(len(weights)):
        weights[node] *= below[node]
        row[node] /= below[node]
    return float(at_bottom)
