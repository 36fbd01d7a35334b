"""Limits on shares of traffic."""

import numpy as np

from regretless.errors import InputError
from regretless.numerics.arrays import Floats


def with_floor(shares: Floats, floor: float) -> Floats:
    """Lift small shares to exactly `floor`, and keep the others in proportion.

    >>> with_floor(np.array([0.75, 0.25, 0.0]), 0.2)
    array([0.6, 0.2, 0.2])
    """
    if not 0 <= floor * len(shares) <= 1 + 1e-12:
        raise InputError(
            f"A minimum share of {floor:g} is impossible with {len(shares)} arms. "
            f"Give --min-share a fraction from 0 to {1 / len(shares):.6g}."
        )
    # If the largest k shares stay free, they are scaled by factors[k - 1]. Freeing too many or too
    # few would overspend, so the right factor is the smallest.
    kept = np.sort(shares)[::-1].cumsum()
    factors = (1 - floor * np.arange(len(shares) - 1, -1, -1)) / kept
    return np.minimum(np.maximum(shares * factors.min(), floor), 1.0)  # type: ignore[no-any-return]
