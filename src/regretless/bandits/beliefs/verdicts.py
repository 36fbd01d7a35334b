"""What one run's beliefs say: intervals, the probability of being best, the expected loss."""

import numpy as np

from regretless.bandits.beliefs import posterior
from regretless.bandits.beliefs.posterior import CELL, LANE
from regretless.bandits.state import State
from regretless.numerics.arrays import Floats
from regretless.numerics.best import Maximum, maximum_of

_FAMILY_NAMES = {posterior.RATE: "rate", posterior.REVENUE: "revenue", posterior.STUDENT: "normal"}


class Beliefs:
    """The posterior of one run's available arms, in a state with the fields of `posterior`."""

    def __init__(self, state: State, run: int = 0) -> None:
        self._state, self._run = state, run
        self._arms = state.cells[CELL.available, :, run].nonzero()[0]
        own = state.cells[CELL.a : CELL.scale + 1, :, run].take(self._arms, axis=1)
        self._a, self._b, self._center, self._scale = own[0], own[1], own[2], own[3]
        self._amount = float(state.lanes[LANE.amount, run])
        self.family = _FAMILY_NAMES[state.lanes[LANE.family, run]]

    def prob_best(self) -> Floats:
        """For every arm; 0 for those that are not available."""
        probabilities = np.zeros(len(self._state.arms))
        probabilities[self._arms] = self._maximum().probabilities
        return probabilities

    def expected_loss(self) -> Floats:
        """How far each arm's mean is expected to fall short of the best arm's."""
        from scipy.special import expit

        a, b, gain = self._a, self._b, self._amount > 0
        _, points, weights = self._maximum()
        if self.family == "normal":
            means, values = self._center, points
        elif self.family == "rate":
            means = self._amount * (a if gain else b) / (a + b)
            values = self._amount * expit(points if gain else -points)
        elif gain:
            means, values = self._scale * a / (b - 1), np.exp(points)
        else:
            means, values = -b / (self._scale * (a - 1)), -np.exp(-points)
        # Measuring from the leader keeps the digits of small differences between large means.
        leader = means.max()
        loss: Floats = max(float(weights @ (values - leader)), 0.0) + (leader - means)
        return loss

    def interval(self) -> tuple[Floats, Floats]:
        """95% bounds on each arm's mean in the user's own sign; NaN where data cannot give them.

        They are posterior quantiles, except in the normal family: there the priors that keep a
        policy exploring would blur well-measured arms, so it gets the classical t interval.
        """
        from scipy.special import betaincinv, stdtrit

        count, tails = self._field("count"), np.array([[0.025], [0.975]])
        a, b = (self._a, self._b) if self._amount > 0 else (self._b, self._a)
        if self.family == "normal":
            n = np.where(count >= 2, count, np.nan)
            error = np.sqrt(np.maximum(self._field("squares"), 0) / (n * (n - 1)))
            classical = self._field("total") / n + stdtrit(n - 1, tails) * error
            # Rewards that are all equal would give it no width, but other arms show the noise.
            believed = self._center + stdtrit(2 * a, tails) * self._scale * np.sqrt(2 / a)
            noisy = self._state.spread[self._run] > 0
            bounds = np.where(error == 0, believed if noisy else np.nan, classical)
        elif self.family == "rate":
            rates, nonzero = betaincinv(a, b, tails), self._field("nonzero")
            # Otherwise the interval would leave out an observed rate of 0 or 1.
            rates[0, (nonzero == 0) & (self._field("alpha") <= 1)] = 0.0
            rates[1, (nonzero == count) & (self._field("beta") <= 1)] = 1.0
            bounds = self._amount * rates
        else:
            odds = betaincinv(a, b, tails) / betaincinv(b, a, tails[::-1])
            odds[0, self._field("nonzero") == 0] = 0.0
            bounds = odds * self._scale if self._amount > 0 else -odds / self._scale
        low, high = np.sort(bounds * self._state.sign[self._run], axis=0) + 0.0
        return low, high

    def _maximum(self) -> Maximum:
        if self.family == "normal":
            return maximum_of(self._a, self._b, self._center, self._scale)
        shift = np.zeros(len(self._a)) if self.family == "rate" else np.log(self._scale)
        return maximum_of(self._a, self._b, shift)

    def _field(self, name: str) -> Floats:
        values: Floats = getattr(self._state, name)[self._arms, self._run]
        return values
