"""Turning scores into choices: the best with ties broken at random, or in proportion.

In a rehearsal the scores are left in the cells, which is where `probabilities` reads them.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from regretless.bandits.beliefs.tally import CELL, LANE
from regretless.bandits.state import State
from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.compiling import inline, rarely
from regretless.numerics.elementary import bits_of, float_of
from regretless.numerics.streams import advance, random_bits, uniform

Scoring = Callable[[Any, Floats, Floats, int, int], Any]
# A step's random numbers before FIRST_DRAW belong to this module.
_CHOICE, _EXPLORATION, FIRST_DRAW = range(3)
_ARM_BITS = 2**20 - 1


@inline
def choose_best(rule: Scoring, given: Any, cells: Floats, lanes: Floats, arms: Ints) -> None:
    """Choose in each run the available arm with the largest score.

    The score is `rule(given, cells, lanes, arm, run)`. Of equal arms, the one with the largest
    random ticket wins.
    """
    runs = cells.shape[2]
    if runs == 1:
        _best_of_one_run(rule, given, cells, lanes, arms)
        return
    for run in range(runs):
        lanes[LANE.top_score, run] = -math.inf
        lanes[LANE.lottery, run] = float_of(random_bits(lanes[LANE.key, run], _CHOICE))
    # A simulation needs neither to mask scores nor to keep them, which would triple its traffic.
    if lanes[LANE.offered, 0] == cells.shape[1] and not lanes[LANE.rehearsal, 0]:
        _sweep(rule, given, _as_it_is, cells, lanes, arms)
    else:
        _sweep(rule, given, _kept, cells, lanes, arms)
    for run in range(runs):
        arms[run] &= _ARM_BITS


@inline
def _sweep(
    rule: Scoring, given: Any, finish: Any, cells: Floats, lanes: Floats, tickets: Ints
) -> None:
    for arm in range(cells.shape[1]):
        for run in range(cells.shape[2]):
            score = finish(rule(given, cells, lanes, arm, run), cells, arm, run)
            top, ticket = (
                lanes[LANE.top_score, run],
                _ticket(bits_of(lanes[LANE.lottery, run]), arm),
            )
            wins = (score > top) | ((score == top) & (ticket > tickets[run]))
            tickets[run] = ticket if wins else tickets[run]
            lanes[LANE.top_score, run] = max(score, top)


@inline
def _best_of_one_run(rule: Scoring, given: Any, cells: Floats, lanes: Floats, arms: Ints) -> None:
    """The same choice, with loops that vectorize over the arms."""
    top = winner = -(2**63)
    for arm in range(cells.shape[1]):
        top = max(top, _in_order(_kept(rule(given, cells, lanes, arm, 0), cells, arm, 0)))
    lottery = random_bits(lanes[LANE.key, 0], _CHOICE)
    for arm in range(cells.shape[1]):
        is_top = _in_order(cells[CELL.score, arm, 0]) == top
        winner = max(winner, _ticket(lottery, arm) if is_top else -(2**63))
    arms[0] = winner & _ARM_BITS


@inline
def _as_it_is(score: float, cells: Floats, arm: int, run: int) -> float:
    return score


@inline
def _kept(score: float, cells: Floats, arm: int, run: int) -> float:
    score = score if cells[CELL.available, arm, run] else -math.inf
    cells[CELL.score, arm, run] = score
    return score


@inline
def _ticket(lottery: Any, arm: int) -> Any:
    """Random bits above the arm's position.

    One draw times an unrelated odd constant for each arm orders the arms at random, for the price
    of one multiplication.
    """
    return (
        np.int64(np.uint64(lottery) * (random_bits(0.0, arm + 1) | np.uint64(1))) & ~_ARM_BITS | arm
    )


@inline
def _in_order(score: float) -> Any:
    """An integer that sorts as the score does. A maximum of floats would not vectorize."""
    bits = bits_of(score)
    return -(bits & 0x7FFF_FFFF_FFFF_FFFF) if bits < 0 else bits


@inline
def explore(cells: Floats, lanes: Floats, arms: Ints, probability: float) -> None:
    """With this probability, replace each run's choice by any available arm."""
    offered = lanes[LANE.offered, 0]
    # One draw picks a place among the available arms, or past their end to leave the choice be.
    places = offered / probability
    if offered == cells.shape[1]:
        for run in range(cells.shape[2]):
            place = uniform(lanes[LANE.key, run], _EXPLORATION) * places
            arms[run] = int(place if place < offered else float(arms[run]))
    else:
        for run in range(cells.shape[2]):
            place = uniform(lanes[LANE.key, run], _EXPLORATION) * places
            arms[run] = _nth_available(cells, run, int(place)) if place < offered else arms[run]


@rarely
def _nth_available(cells: Floats, run: int, n: int) -> int:
    arm = seen = 0
    for other in range(cells.shape[1]):
        seen += cells[CELL.available, other, run] > 0
        arm += seen <= n
    return arm


@inline
def choose_in_proportion(cells: Floats, lanes: Floats, arms: Ints) -> None:
    """Choose in each run with the probabilities that the scores hold."""
    for run in range(cells.shape[2]):
        left = uniform(lanes[LANE.key, run], _CHOICE)
        for arm in range(cells.shape[1]):
            # Should rounding leave the sum short of 1, the last possible arm takes the rest.
            arms[run] = arm if (left > 0) & (cells[CELL.score, arm, run] > 0) else arms[run]
            left -= cells[CELL.score, arm, run]


@inline
def end_step(lanes: Floats) -> None:
    """Move every run on to its next step's random numbers."""
    for run in range(lanes.shape[1]):
        lanes[LANE.key, run] = advance(lanes[LANE.key, run])


def shares_of_best(state: State) -> Floats:
    """The probabilities with which `choose_best` has just chosen."""
    scores = state.score
    best = 1.0 * (scores == scores.max(axis=0))
    return best / best.sum(axis=0)  # type: ignore[no-any-return]
