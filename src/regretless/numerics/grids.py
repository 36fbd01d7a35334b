"""Beta and normal densities on a grid where the trapezoid rule converges exponentially.

A normal variable is its own axis. A rate `x` has the axis `t = logit(x)`, on which its density is
smooth for all shapes. To compare two rates at a distance `gap`, the lower one is
`(1 - gap) expit(t)` and the upper one is `gap` more, which sends the ends of both to infinity.

Nodes lie at `anchor + c sinh(k bend)`: half a standard deviation apart at the sharpest density, and
further apart away from it. A few dozen then give five digits. `best.py` is slower, but
serves any number of arms and heavy tails.
"""

import math

import numpy as np

from regretless.numerics.arrays import Floats, aligned_zeros
from regretless.numerics.compiling import inline, rarely
from regretless.numerics.elementary import asinh, exp, log

# A belief: two shapes or a mean and a deviation, the log of its constant, and its place on its axis
A, B, CONSTANT, LOW, MODE, HIGH, WIDTH = range(7)
LOWER, UPPER = 1.0, -1.0
BEND = 0.04
# Rows of a grid. Logarithms are of x and 1 - x, for the lower and the upper variable.
_AXIS, _STEP, _JACOBIAN, _LOG_LOWER, _LOG_LOWER_REST, _LOG_UPPER, _LOG_UPPER_REST, FREE = range(8)
PAD = 4  # zeros on each side of a density
_MOST_NODES = 2_064  # Rows of 2,048 would all compete for one set of the cache.
_TAIL = 13.0  # A density ends where its logarithm has fallen this far.
_SPACING = 0.5
# The Euler-Maclaurin correction, from central differences up to the seventh.
_DIFFERENCES = np.array([[1, 0, 0, 0], [-2, 1, 0, 0], [5, -4, 1, 0], [-14, 14, -6, 1]]) / 2
_C1, _C2, _C3, _C4 = np.array([1 / 12, -11 / 720, 191 / 60480, -2497 / 3628800]) @ _DIFFERENCES


def new_beliefs(arms: int) -> Floats:
    return np.zeros((arms, WIDTH + 1))


def new_grid(arms: int) -> Floats:
    """Room for the nodes, and from the row FREE on for two rows an arm and three more."""
    return aligned_zeros(FREE + 3 + 2 * arms, _MOST_NODES + 2 * PAD)


@rarely
def set_beta(belief: Floats, a: float, b: float) -> None:
    belief[A], belief[B] = a, b
    belief[CONSTANT] = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    mode, reach = log(a / b), math.sqrt(2 * _TAIL * (1 / a + 1 / b))
    belief[LOW], belief[HIGH] = mode - reach - _TAIL / a, mode + reach + _TAIL / b
    belief[MODE], belief[WIDTH] = mode, math.sqrt(1 / (a + 4) + 1 / (b + 4))


@rarely
def set_normal(belief: Floats, mean: float, deviation: float) -> None:
    belief[A], belief[B] = mean, deviation
    belief[CONSTANT] = -math.log(deviation * math.sqrt(2 * math.pi))
    reach = math.sqrt(2 * _TAIL) * deviation
    belief[LOW], belief[MODE], belief[HIGH] = mean - reach, mean, mean + reach
    belief[WIDTH] = deviation


@inline
def _log_gamma(z: float) -> float:
    if z < 12:
        return math.lgamma(z)
    return (z - 0.5) * log(z) - z + 0.5 * math.log(2 * math.pi) + (30 - 1 / (z * z)) / (360 * z)


@rarely
def place(belief: Floats, rates: bool, gap: float, side: float) -> tuple[float, ...]:
    """The low end, mode, high end and width of a belief, on the axis that it shares over a gap."""
    low, mode, high, width = belief[LOW], belief[MODE], belief[HIGH], belief[WIDTH]
    if not (rates and gap):
        shift = gap if side == UPPER else 0.0
        return low - shift, mode - shift, high - shift, width
    cut = log((1 - gap) / gap)
    center, slack = _toward_cut(side * mode, cut, gap, min(3 * width, 1.0))
    low = side * _toward_cut(side * low, cut, gap, 1e-9)[0]
    high = side * _toward_cut(side * high, cut, gap, 1e-9)[0]
    return low, side * center, high, width / slack


@inline
def _toward_cut(odds: float, cut: float, gap: float, least: float) -> tuple[float, float]:
    """Log odds on the axis that ends at `cut`, and the inverse of how much it stretches them."""
    slack = max(1 - exp(min(odds - cut, 0.0)), least)
    return min(odds, cut) - log((1 - gap) * slack), slack


@rarely
def lay(
    grid: Floats,
    rates: bool,
    gap: float,
    low: float,
    high: float,
    anchor: float,
    width: float,
    bend: float,
) -> int:
    """Lay nodes from `low` to `high`, for a density of this `width` at `anchor`; say how many."""
    scale = _SPACING * width / bend
    start, stop = asinh((low - anchor) / scale), asinh((high - anchor) / scale)
    nodes = min((int((stop - start) / bend) + 5) & ~3, _MOST_NODES)  # whole vectors
    stride = (stop - start) / (nodes - 1)
    for k in range(nodes):
        rising = exp(start + k * stride)
        grid[_AXIS, k] = anchor + 0.5 * scale * (rising - 1 / rising)
        grid[_STEP, k] = 0.5 * scale * stride * (rising + 1 / rising)
    if rates:
        _take_logs(grid, nodes, gap)
    return nodes


@inline
def _take_logs(grid: Floats, nodes: int, gap: float) -> None:
    span = log(1 - gap)
    for k in range(nodes):
        t = grid[_AXIS, k]
        small = exp(-abs(t))
        common = span - log(1 + small)
        grid[_LOG_LOWER, k] = grid[_LOG_UPPER, k] = common + min(t, 0.0)
        grid[_LOG_LOWER_REST, k] = grid[_LOG_UPPER_REST, k] = common - max(t, 0.0)
        grid[_JACOBIAN, k] = 2 * common - abs(t) - span
        grid[_AXIS, k] = (1 - gap) * (1.0 if t > 0 else small) / (1 + small)
    for k in range(nodes if gap else 0):
        grid[_LOG_UPPER, k] = log(gap + grid[_AXIS, k])
        grid[_LOG_LOWER_REST, k] = log(1 - grid[_AXIS, k])


@rarely
def tabulate(
    grid: Floats, nodes: int, belief: Floats, rates: bool, gap: float, side: float, masses: Floats
) -> None:
    """Write each node's mass, after PAD zeros."""
    a, b, constant = belief[A], belief[B], belief[CONSTANT]
    steps, jacobian = grid[_STEP], grid[_JACOBIAN]
    if rates:
        logs = grid[_LOG_UPPER if side == UPPER else _LOG_LOWER]
        rest = grid[_LOG_UPPER_REST if side == UPPER else _LOG_LOWER_REST]
        for k in range(nodes):
            height = constant + jacobian[k] + (a - 1) * logs[k] + (b - 1) * rest[k]
            masses[PAD + k] = steps[k] * exp(max(height, -100.0))
    else:
        mean, axis = a - (gap if side == UPPER else 0.0), grid[_AXIS]
        for k in range(nodes):
            z = (axis[k] - mean) * (1 / b)
            masses[PAD + k] = steps[k] * exp(constant - min(0.5 * z * z, 100.0))
    for k in range(PAD):
        masses[k] = masses[PAD + nodes + k] = 0.0


@rarely
def accumulate(masses: Floats, nodes: int, above: Floats) -> float:
    """Write the mass above each node, and return all of it."""
    total = 0.0
    for k in range(nodes):
        total += masses[PAD + k]
        above[k] = total
    for k in range(nodes):
        near = _C1 * (masses[k + 5] - masses[k + 3]) + _C2 * (masses[k + 6] - masses[k + 2])
        far = _C3 * (masses[k + 7] - masses[k + 1]) + _C4 * (masses[k + 8] - masses[k])
        above[k] = total - above[k] + 0.5 * masses[PAD + k] + near + far
    return total
