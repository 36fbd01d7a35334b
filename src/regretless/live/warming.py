"""Loading a policy's kernels before a turn, since compiling them within one would stall others."""

import threading
from functools import cache

import numpy as np

from regretless.bandits.bandit import Bandit
from regretless.bandits.policies.fixed import Fixed
from regretless.bandits.policies.registry import POLICIES
from regretless.live.lessons import Lessons
from regretless.live.model import Model
from regretless.tables.contexts import read_contexts

WARMING = threading.Lock()


def warm(spec: str, contexts: bool) -> None:
    """Take a small model through all that a real one meets, refits included."""
    _warm(spec.partition(":")[0], contexts)


def is_warm_for_contexts(spec: str) -> bool:
    """Whether it is by now. The first call sets a thread to it."""
    return not _warmer(spec.partition(":")[0]).is_alive()


@cache
def _warmer(name: str) -> threading.Thread:
    thread = threading.Thread(target=_warm, args=(name, True), daemon=True)
    thread.start()
    return thread


@cache
def _warm(name: str, contexts: bool) -> None:
    kind = POLICIES[name]
    with WARMING:
        model = Model(Bandit([0, 1], Fixed(arm=0) if kind is Fixed else kind(), seed=0))
        for count in (1, 2, 40, 1, 300):
            features = [{"number": row, "text": "ab"[row % 2]} for row in range(count)]
            given = read_contexts(features, ()) if contexts else None
            model.learn(Lessons(np.arange(count) % 2, np.arange(count) % 3 / 2, None, given))
            model.shares(features[:1], np.ones((1, 2)), delayed=False, seed=0)
        model.bandit.summary()
