"""Each arm's expected reward in each row of a log, from models that did not see that row."""

import numpy as np

from regretless.analysis.players import Player
from regretless.bandits.policies.kernel_ucb import KernelUCB
from regretless.bandits.policies.linucb import LinUCB
from regretless.numerics.arrays import Floats
from regretless.tables.contexts import Contexts
from regretless.tables.logs import Log

FOLDS = 3
_MOST_ROWS_FOR_KERNEL = 100_000


class RewardModel:
    """The belief of `kernel-ucb`, or of `linucb` on a long log; with no context, the means."""

    def __init__(self, log: Log, random: np.random.Generator) -> None:
        self._log, self._fold = log, random.integers(FOLDS, size=len(log), dtype=np.int8)
        folds = range(FOLDS) if log.contexts.names else ()
        self._players = [self._taught(self._fold != fold) for fold in folds]
        cells, size = log.chosen * FOLDS + self._fold, FOLDS * len(log.arms)
        counts, totals = (
            np.bincount(cells, each, size).reshape(-1, FOLDS).T for each in (None, log.rewards)
        )
        counts, totals = counts.sum(axis=0) - counts, totals.sum(axis=0) - totals
        overall = totals.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        self._means = np.where(counts > 0, totals / np.maximum(counts, 1), overall[:, None])

    def _taught(self, rows: np.ndarray) -> Player:
        log = self._log
        policy = KernelUCB() if len(log) <= _MOST_ROWS_FOR_KERNEL else LinUCB()
        player = Player.fresh(policy, log.arms, 1.0, Contexts.empty(len(log.arms)))
        player.learn(log.contexts[rows], log.chosen[rows], log.rewards[rows])
        return player

    def expected(self, rows: slice, shares: Floats) -> tuple[Floats, Floats]:
        """The reward under these shares of the arms, in one row or many, and of the logged arm."""
        fold, chosen = self._fold[rows], self._log.chosen[rows]
        if not self._players and len(shares) == 1:
            return (self._means @ shares[0])[fold], self._means[fold, chosen]
        means = self._means[fold]
        for number, player in enumerate(self._players):
            own = fold == number
            means[own] = player.expected_rewards(self._log.contexts.cells[rows][own])
        return np.vecdot(means, shares), means[np.arange(len(means)), chosen]
