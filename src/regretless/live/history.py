"""An old log, as lessons to start an experiment from."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.errors import InputError, listing
from regretless.live.lessons import CHUNK, Lessons
from regretless.live.plan import Plan
from regretless.tables.naming import position_of
from regretless.tables.options import LogReading


def read_history(source: Any, plan: Plan, reading: dict[str, Any]) -> Iterator[Lessons]:
    """The log is read as for `evaluate`, but needs no probabilities."""
    from regretless.tables.logs import read_log

    log = read_log(source, LogReading(**reading, estimate_probabilities=True))
    found = [position_of(arm, plan.arms) for arm in log.arms]
    used = np.bincount(log.chosen, minlength=len(found)) > 0
    if foreign := [log.arms[at] for at in np.flatnonzero(used) if found[at] is None]:
        raise InputError(
            f"{log.name} has the arm {listing(foreign)}, and the experiment has "
            f"{listing(plan.arms)}. List it too and retire it, or leave its rows out with where=."
        )
    arms = np.array([at or 0 for at in found])[log.chosen]
    # An export calls the feature "age" "context.age", and live requests will not.
    names = [re.sub(r"(?i)^context[._ ](?=.)", "", name) for name in log.contexts.names]
    contexts = replace(log.contexts, names=names, by_position=False)
    for start in range(0, len(log), CHUNK):
        rows = slice(start, start + CHUNK)
        yield Lessons(arms[rows], log.rewards[rows], None, contexts[rows] if names else None)
