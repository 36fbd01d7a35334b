"""What an experiment's log shows: its arms against the control, its policy against the holdout."""

from dataclasses import replace

import polars as pl

from regretless.analysis.analyzer import analyze
from regretless.analysis.effects import Analysis
from regretless.errors import InputError
from regretless.live.exporting import as_read
from regretless.live.model import LEAST_REWARD
from regretless.live.plan import Arm, Plan


def effects(name: str, plan: Plan, log: pl.DataFrame, control: Arm | None = None) -> Analysis:
    """Each arm against the control, by the confidence sequence."""
    control = as_read(plan.arms)[plan.position(plan.baseline if control is None else control)]
    rows = _first_decisions(name, log).select(
        "order", "arm", "probability", "reward", "pending", pl.col(r"^(among|probability_.*)$")
    )
    found = analyze(rows, control=control, goal=plan.goal, match_case=True)
    return _named(found, name)


def gain(name: str, plan: Plan, log: pl.DataFrame) -> Analysis:
    """The policy against the holdout's even split, as the two arms of an experiment."""
    share, held_out = pl.col("holdout_share"), pl.col("holdout")
    rows = _first_decisions(name, log).filter(share > 0)
    if rows["holdout"].n_unique() < 2:
        raise InputError(f"{name!r} has had no decisions in a holdout. Give it one: holdout=0.1.")
    groups = rows.select(
        "order",
        "reward",
        "pending",
        arm=pl.when(held_out).then(pl.lit("holdout")).otherwise(pl.lit("policy")),
        probability=pl.when(held_out).then(share).otherwise(1 - share),
    )
    return _named(analyze(groups, control="holdout", goal=plan.goal), name)


def _first_decisions(name: str, log: pl.DataFrame) -> pl.DataFrame:
    rows = log.filter(~pl.col("reassigned"))
    if rows["pending"].all():
        raise InputError(f"No decision of {name!r} has a final reward yet.")
    return rows.with_columns(pl.col("reward") * (pl.col("reward").abs() >= LEAST_REWARD))


def _named(analysis: Analysis, name: str) -> Analysis:
    """Without the note on which columns were taken, since the user gave none."""
    return replace(analysis, _log=replace(analysis._log, name=name), notes=analysis.notes[1:])
