"""A log for inference: who got which arm, when, with which chances, and what came of it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from regretless.errors import InputError, listing
from regretless.limits import MOST_COMPARED_ARMS
from regretless.numerics.arrays import Floats, Ints
from regretless.tables.columns import in_words, optional_column, plain, plainly_named
from regretless.tables.decisions import (
    LEAST_PROBABILITY,
    arms_of,
    fractions_in,
    refuse_totals,
    rows_stand_for,
)
from regretless.tables.files import check_successes, end_to_end, fault_in, with_rows
from regretless.tables.matching import Mask, holds, selected
from regretless.tables.naming import position_of
from regretless.tables.numbers import numbers
from regretless.tables.options import AssignmentReading
from regretless.tables.ordering import Ordering, batch_codes, ordering_of, unit_codes
from regretless.tables.outcomes import read_outcomes
from regretless.tables.sources import Source, each_source, read_table
from regretless.tables.table import Table

_UNITS = ("unit", "unitid", "patient", "patientid", "participantid", "subjectid")
_OF_AN_ARM = re.compile(r"(?i)(probability|prob|p)[ _:.](.+)")
ROUNDING = 0.006  # Probabilities may have been saved with two decimals.


@dataclass(frozen=True)
class Assignments:
    """Arrays have an entry for each row, in the order of assignment, or are None."""

    name: str
    arms: list[Hashable]
    chosen: Ints
    rewards: Floats  # NaN where pending or lost
    pending: Mask
    probabilities: Floats | None  # of the chosen arm
    chances: Floats | None  # rows by arms
    offered: Mask | None  # rows by arms
    units: Ints | None  # -1 where blank
    batches: Ints | None
    times: Floats | None
    outcome_times: Floats | None
    outcomes_used: Floats | None
    places: Ints  # in the tables
    ordering: Ordering
    columns: dict[str, str]
    notes: list[str]
    tables: Sequence[Table]

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, rows: Any) -> Self:
        arrays = {key: each for key, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **{key: each[rows] for key, each in arrays.items()})

    def fault(self, problem: str, row: int) -> InputError:
        return fault_in(self.tables, problem, int(self.places[row]))

    def row(self, row: int) -> str:
        """Such as "row 7", as the user sees it."""
        place = str(self.fault("", row)).removesuffix(": ")
        return place if len(self.tables) > 1 else place.rpartition(", ")[2]

    def describe(self) -> str:
        return in_words(self.columns)


def read_assignments(
    sources: Source, reading: AssignmentReading, *, of_trial: bool = False
) -> Assignments:
    """Read one source or several. A trial's may have no rows yet, and its blanks are pending."""
    tries = reading.model_copy(update={"count": "", "mean": ""})
    whole = [read_table(source, reading, dsjson=True) for source in each_source(sources)]
    parts = [read_outcomes(selected(table, reading.where), tries, of_trial) for table in whole]
    files, unknown = [each for each, _ in parts], np.hstack([each for _, each in parts])
    if unknown.size or not of_trial or reading.where:
        files = with_rows(whole, files, reading)
    if not unknown.any(axis=0).all():
        check_successes(whole, files, reading, may_come=of_trial)
    tables, decimal = [each.table for each in files], reading.decimal
    for each in files if unknown.size else ():
        refuse_totals(each, reading)
    if unknown.size and rows_stand_for(tables, decimal) is not None:
        raise tables[0].fault(
            "rows were dropped from this log, as 'pdrop' says, and all are needed."
        )
    notes = [note for table in whole for note in table.notes]
    arms, chosen, offers = arms_of(files, notes, reading, slice(None))
    if len(arms) > MOST_COMPARED_ARMS:
        raise tables[0].fault(f"there are {len(arms):,} arms; the limit is {MOST_COMPARED_ARMS:,}.")
    named = {
        "probability": _named(tables, "probability", reading.probability, ()),
        "unit": _named(tables, "unit", reading.unit, _UNITS),
        "batch": _named(tables, "batch", reading.batch, ("batch",)),
        "outcomes_used": _named(tables, "outcomes_used", None, ("outcomesused",)),
    }

    def each_of(part: str, read: Any) -> Any:
        if not (named[part] and arms):
            return None
        return end_to_end([read(*pair, decimal) for pair in zip(tables, named[part], strict=True)])

    probabilities = each_of("probability", partial(fractions_in, least=LEAST_PROBABILITY))
    chances = None
    if reading.probability != "":
        arms, chances = _chances(tables, arms, chosen, decimal)
    used = each_of("outcomes_used", partial(numbers, whole=True))
    if used is not None and np.isnan(used).any():
        notes.append(f"{named['outcomes_used'][0]!r} has blanks, so it was not used.")
        used, named["outcomes_used"] = None, []
    # In a trial, a batch may well be the drug's, so it says nothing of the order.
    ordering = ordering_of(tables, reading, () if of_trial else named["batch"])
    log = Assignments(
        name=", ".join(table.name for table in whole),
        arms=arms,
        chosen=chosen,
        rewards=np.where(unknown.any(axis=0), np.nan, end_to_end([f.rewards for f in files])),
        pending=unknown[0],
        probabilities=probabilities,
        chances=chances,
        offered=offers.mask(slice(0, len(chosen)), len(arms))
        if offers and chances is None
        else None,
        units=unit_codes(tables, named["unit"]),
        batches=batch_codes(tables, named["batch"]),
        times=ordering.times,
        outcome_times=ordering.outcome_times,
        outcomes_used=used,
        places=np.arange(len(chosen)),
        ordering=ordering,
        columns=files[0].columns.named()
        | {part: names[0] for part, names in named.items() if names}
        | ordering.columns,
        notes=notes + ordering.notes,
        tables=tables,
    )
    return _in_agreement(log)[ordering.rows]


def _named(
    tables: Sequence[Table], part: str, given: str | None, usual: Sequence[str]
) -> list[str]:
    """Each table's column for this part, or none unless all have one."""
    names = []
    for table in tables:
        found = [name for name in table.frame.columns if plain(name) in usual]
        names.append(optional_column(table, part, given, found or plainly_named(table, part)))
    if any(names) and not all(names):
        raise tables[names.index(None)].fault(f"it has no {part} column, and the others do.")
    return [name for name in names if name]


def _chances(
    tables: Sequence[Table], arms: list[Hashable], chosen: Ints, decimal: str | None
) -> tuple[list[Hashable], Floats | None]:
    """Every arm's probability, from columns like `probability_A`, and arms that only those name."""
    parts, every = [], list(arms)
    for table in tables:
        columns = {}
        for match in filter(None, map(_OF_AN_ARM.fullmatch, table.frame.columns)):
            arm = position_of(match[2], every)
            if arm is None and match[1].lower() == "probability":
                arm, every = len(every), [*every, match[2]]
            if arm is not None:
                columns[arm] = match[0]
        parts.append(columns)
    lacking = sorted(set(range(len(arms))).difference(*parts))
    if not (arms and all(parts)) or (lacking and len(arms) - len(lacking) < 2):
        return arms, None
    if lacking:
        problem = f"other arms have a column of probabilities, and {arms[lacking[0]]!r} has none."
        raise fault_in(tables, problem, int(np.argmax(chosen == lacking[0])))
    blocks = []
    for table, columns in zip(tables, parts, strict=True):
        blocks.append(block := np.zeros((table.frame.height, len(every)), order="F"))
        for arm, name in columns.items():
            given = np.isfinite(numbers(table, name, decimal))
            if not given.all():
                given = ~holds(table.frame[name], [""])  # An arm that was not there has none.
            if given.any():
                block[given, arm] = fractions_in(table.only(given), name, decimal)
    return every, end_to_end(blocks)


def _in_agreement(log: Assignments) -> Assignments:
    if log.chances is None:
        return log
    own = log.chances[np.arange(len(log)), log.chosen]
    faults = {
        "the arms' probabilities add up to more than 1.": log.chances.sum(axis=1)
        > 1 + ROUNDING * len(log.arms),
        "the arm that was chosen has the probability 0 in its own column.": own == 0,
    }
    if log.probabilities is not None:
        names = listing([log.columns["probability"]])
        problem = f"{names} differs from the chosen arm's own column of probabilities."
        faults[problem] = np.abs(own - log.probabilities) > ROUNDING
    for problem, rows in faults.items():
        if rows.any():
            raise log.fault(problem, int(rows.argmax()))
    return replace(log, probabilities=own)
