"""The batch-stratified estimate, for a size that was set in advance.

Batched least squares (Zhang, Janson and Murphy 2020): within a batch the probabilities are fixed,
so its difference of means is unbiased under any drift. Each batch's standardized difference gets a
weight that no outcome can sway, the root of its size, which keeps their sum normal.

The variance is the larger of the permutation variance and the arm-by-arm one, since each fails
where the other holds: under unequal spreads, and when the smaller arm happens to have no events.
"""

import numpy as np

from regretless.analysis.intervals import margin
from regretless.analysis.pairs import Interval, Pair, long_sides, skew
from regretless.numerics.arrays import Ints


def batch_stratified(pair: Pair, alpha: float, batches: Ints) -> Interval | None:
    """`batches` has an entry for each row of the log. None if too few batches hold both arms."""
    pair, sizes = pair.only(pair.side != 0), np.bincount(batches)
    counts = np.array(
        [np.bincount(batches[pair.rows], pair.side == s, len(sizes)) for s in (1, -1)]
    )
    pair = pair.only(counts.min(axis=0)[batches[pair.rows]] > 0)
    used, batch = np.unique(batches[pair.rows], return_inverse=True)
    if (degrees := len(batch) - len(used) - 1) < 2:
        return None
    counts, is_control = counts[:, used], (pair.side < 0).astype(int)
    rows = counts.sum(axis=0)
    information = counts.prod(axis=0) / rows
    weights = np.sqrt(sizes[used] * information)
    shares = (weights / weights.sum())[batch] / counts[is_control, batch]
    rewards = pair.rewards - pair.rewards.mean()
    effect = float(shares @ (pair.side * rewards))

    residuals = rewards - effect * (pair.side > 0)
    residuals -= (np.bincount(batch, residuals) / rows)[batch]
    squares = residuals**2 * (rows / (rows - 1))[batch] * (degrees + 1) / degrees
    variance = max(shares**2 @ (np.bincount(batch, squares) / rows)[batch], shares**2 @ squares)
    # As Agresti and Caffo (2000) add an event to each arm, add one more reward of the skewing size.
    if span := pair.binary_range():
        jump, growth = abs(span[0] + span[1] - 2 * pair.rewards.mean()), np.zeros(2)
    else:
        jump, growth = skew(residuals), long_sides(shares * pair.side * residuals)
    variance += jump**2 * (np.bincount(is_control, shares**2) ** 2).sum()
    if not variance:
        return None
    # Toward 0 the permutation variance holds, and a sample's chance skew would only cost power.
    growth[int(effect < 0)] = 0
    from scipy.special import stdtr, stdtrit

    below, above = margin(-stdtrit(degrees, alpha / 2), variance, growth).tolist()
    error = float(np.sqrt(variance))
    p_value = 2 * float(stdtr(degrees, -abs(effect) / error))
    most = span[1] - span[0] if span else np.inf
    return Interval(effect, max(effect - below, -most), min(effect + above, most), p_value)
