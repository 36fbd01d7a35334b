"""Gaussian process regression of one target, with the squared exponential kernel.

All of it is NumPy in 64 bits, so the number of transitions is in no compiled shape.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy  # Its parts load on first use, which spares the agents that have no `gp`.

from regretless.numerics.arrays import Floats

JITTER = 1e-6  # of the signal's variance
_SHORTEST, _SIGNALS, _MOST_NOISE = 0.05, (0.01, 10.0), 2.0
_USUAL_LENGTH, _LENGTH_SPREAD = 3.0, 2.0  # of a lognormal prior
_ITERATIONS = 40


class Kernel(NamedTuple):
    """The `signal` and the `noise` are standard deviations."""

    lengths: Any
    signal: Any
    noise: Any

    def between(self, first: Floats, second: Floats) -> Floats:
        scaled = first / self.lengths, second / self.lengths
        distances = scipy.spatial.distance.cdist(*scaled, "sqeuclidean")
        return self.signal**2 * np.exp(-distances / 2)  # type: ignore[no-any-return]


class Posterior(NamedTuple):
    """The function is `kernel(x, points) @ weights`, and what its prior leaves open at the points.

    With `L` the Cholesky factor of the points' kernel, `whiten` is its inverse. The function's
    values there have the covariance `L root root' L'`.
    """

    kernel: Kernel
    points: Any
    weights: Any
    whiten: Any
    root: Any


def tuned(inputs: Floats, targets: Floats, least_noise: float, longest: float = 300) -> Kernel:
    """The kernel of the greatest marginal likelihood (Rasmussen and Williams 2006, eq. 5.9)."""
    columns = inputs.shape[1]
    bounds = [*[(_SHORTEST, longest)] * columns, _SIGNALS, (least_noise, _MOST_NOISE)]
    start = np.log([*[min(np.sqrt(columns), longest)] * columns, 1, max(0.2, least_noise)])
    found = scipy.optimize.minimize(
        surprise,
        start,
        (inputs, targets),
        "L-BFGS-B",
        jac=True,
        bounds=np.log(bounds).tolist(),
        options={"maxiter": _ITERATIONS, "ftol": 1e-4},
    )
    return _kernel_of(found.x)


def surprise(logs: Floats, inputs: Floats, targets: Floats) -> tuple[float, Floats]:
    """The negative log posterior of a kernel, for each row, and its gradient in the logarithms."""
    kernel, count = _kernel_of(logs), len(inputs)
    signal = kernel.between(inputs, inputs) + JITTER * kernel.signal**2 * np.eye(count)
    factor = scipy.linalg.cho_factor(signal + kernel.noise**2 * np.eye(count))
    inverse = scipy.linalg.cho_solve(factor, np.eye(count))
    weights, unusual = inverse @ targets, (logs[:-2] - np.log(_USUAL_LENGTH)) / _LENGTH_SPREAD
    value = targets @ weights / 2 + np.log(np.diag(factor[0])).sum() + unusual @ unusual / 2
    pull = inverse - np.outer(weights, weights)
    shared, scaled = pull * signal, inputs / kernel.lengths
    by_length = shared.sum(axis=0) @ scaled**2 - (scaled * (shared @ scaled)).sum(axis=0)
    slopes = [*by_length + unusual / _LENGTH_SPREAD, shared.sum(), np.trace(pull) * kernel.noise**2]
    return value / count, np.array(slopes) / count


def _kernel_of(logs: Floats) -> Kernel:
    return Kernel(np.exp(logs[:-2]), *np.exp(logs[-2:]))


def posterior(kernel: Kernel, inputs: Floats, targets: Floats, count: int) -> Posterior:
    """Titsias's (2009) on `count` inducing points, which is exact if there are no more rows."""
    points = inputs[_least_known(kernel, inputs, count)]
    among = kernel.between(points, points) + JITTER * kernel.signal**2 * np.eye(count)
    whiten = _inverse_factor(among)
    features = kernel.between(inputs, points) @ whiten.T
    root = _inverse_factor(np.eye(count) + features.T @ features / kernel.noise**2).T
    mean = root @ (root.T @ (features.T @ targets)) / kernel.noise**2
    # What so few points can neither fit nor admit to not knowing is noise to them.
    unknown = kernel.signal**2 - (features**2).sum(axis=1)
    misfit = np.mean((features @ mean - targets) ** 2 - unknown)
    noise = np.sqrt(max(kernel.noise**2, misfit))
    return Posterior(kernel._replace(noise=noise), points, whiten.T @ mean, whiten, root)


def _inverse_factor(matrix: Floats) -> Any:
    return scipy.linalg.solve_triangular(
        np.linalg.cholesky(matrix), np.eye(len(matrix)), lower=True
    )


def _least_known(kernel: Kernel, inputs: Floats, count: int) -> list[int]:
    """Each next row has the most variance given those before (Burt, Rasmussen, van der Wilk 2020).

    A row comes twice only when all are known to within the jitter.
    """
    jitter, chosen = JITTER * kernel.signal**2, []
    variance, factor = np.full(len(inputs), kernel.signal**2), np.zeros((count, len(inputs)))
    for at in range(count):
        chosen.append(row := int(variance.argmax()))
        covariance = kernel.between(inputs[[row]], inputs)[0] - factor[:at, row] @ factor[:at]
        factor[at] = covariance / np.sqrt(variance[row] + jitter)
        variance = np.maximum(variance - factor[at] ** 2, 0)
    return chosen


def variances(process: Posterior, similarities: Any) -> Any:
    """The function's, at rows that have this kernel with the points. It takes JAX's arrays too."""
    features = similarities @ process.whiten.T
    unknown = (process.kernel.signal**2 - (features**2).sum(axis=1)).clip(0)
    return unknown + ((features @ process.root) ** 2).sum(axis=1)


def left_out(process: Posterior, inputs: Floats, targets: Floats) -> tuple[float, float]:
    """The mean squared error when each row is left out in turn, and the mean variance."""
    similarities = process.kernel.between(inputs, process.points)
    leverage = ((similarities @ process.whiten.T @ process.root / process.kernel.noise) ** 2).sum(1)
    errors = (similarities @ process.weights - targets) / np.maximum(1 - leverage, 1e-9)
    return np.mean(errors**2), variances(process, similarities).mean()
