"""The policies `thompson` and `top-two` on the quadrature of trials, which serves all runs at once.

Their own has more digits and takes one run at a time, which is too slow to repeat for every patient
of every trial. Real and simulated trials both use this one, so they agree exactly.
"""

import numpy as np

from regretless.bandits.beliefs import posterior
from regretless.bandits.policies.base import Policy
from regretless.bandits.policies.thompson import Thompson
from regretless.bandits.policies.top_two import TopTwo
from regretless.bandits.state import State
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.compiling import long_kernel
from regretless.numerics.contests import prob_best
from regretless.numerics.grids import new_beliefs, new_grid, set_beta
from regretless.trials.parts import LEAST_SHAPE, MOST_SHAPE


def for_rates(policy: Policy, state: State) -> Policy:
    """The policy for binary outcomes, on the grid if it has a form there that suits its priors."""
    kind = _ON_GRID.get(type(policy))
    if kind is None or state.prior_precision.any():
        return policy
    shapes = np.array([state.alpha, state.beta])
    return (
        kind(**dict(policy))
        if LEAST_SHAPE <= shapes.min() <= shapes.max() <= MOST_SHAPE
        else policy
    )


class _Thompson(Thompson):
    def probabilities(self, state: State) -> Floats:
        described, arms = state.copy(), len(state.arms)
        posterior.describe(described.cells, described.lanes)
        a, b, best = described.a.T.copy(), described.b.T.copy(), np.zeros((state.runs, arms))
        out = np.ascontiguousarray(state.available.T == 0, dtype=np.int64)
        _weigh(a, b, out, new_beliefs(arms), new_grid(arms), best)
        return best.T.clip(0)


class _TopTwo(TopTwo, _Thompson):
    """Its leaders come from `_Thompson`."""


_ON_GRID: dict[type[Policy], type[Policy]] = {Thompson: _Thompson, TopTwo: _TopTwo}


@long_kernel
def _weigh(a: Floats, b: Floats, out: Ints, beliefs: Floats, grid: Floats, best: Floats) -> None:
    for run in range(len(best)):
        for arm in range(len(beliefs)):
            set_beta(beliefs[arm], a[run, arm], b[run, arm])
        prob_best(beliefs, out[run], True, grid, best[run])
