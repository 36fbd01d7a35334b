"""The results of an experiment, read from any number of tables: each arm's moments."""

from collections.abc import Hashable
from dataclasses import dataclass

from regretless.numerics.arrays import Floats, Ints
from regretless.numerics.grouping import Moments
from regretless.tables.columns import find_columns, in_words
from regretless.tables.files import check_successes, merged_arms, with_rows
from regretless.tables.matching import selected
from regretless.tables.options import Reading
from regretless.tables.records import Records, read_records
from regretless.tables.shapes import check_shape
from regretless.tables.sources import Source, each_source, read_table
from regretless.tables.streaming import condensed
from regretless.tables.summing import Files, arm_codes, joined, sum_by_arm
from regretless.tables.table import Table


@dataclass(frozen=True)
class Results:
    """What the tables say of each arm."""

    name: str
    arms: list[Hashable]
    moments: Moments
    widening: Floats  # each arm's design effect: 1 unless its rows differ beyond chance
    columns: dict[str, str]
    notes: list[str]
    _files: Files

    @property
    def effective(self) -> Moments:
        """The moments of as many independent tries as would tell the same."""
        *sums, low, high = self.moments
        return Moments(*(values / self.widening for values in sums), low, high)  # type: ignore[call-arg]

    def describe(self) -> str:
        """Which columns were taken, and what a row was taken to be."""
        return in_words(self.columns) + " Each row is one try." * ("count" not in self.columns)

    def tries(self) -> tuple[Ints, Floats] | None:
        """Every try's arm and reward, unless the tables held totals or were condensed."""
        if "count" in self.columns or any(each.stands_for for each, _ in self._files):
            return None
        return arm_codes(self._files), joined(self._files, "rewards")


def read_results(sources: Source, reading: Reading, *, keep_tries: bool = False) -> Results:
    """Read one source or a list of them. Long logs are condensed, unless you `keep_tries`."""
    tables: list[Table] = []
    files: list[Records] = []
    for source in each_source(sources):
        records = None if keep_tries else condensed(source, reading)
        tables.append(table := records.table if records else read_table(source, reading))
        files.append(
            records
            or read_records(selected(table, reading.where), find_columns(table, reading), reading)
        )
    files = with_rows(tables, files, reading)
    check_shape(files, reading)
    check_successes(tables, files, reading)
    notes = [note for table in tables for note in table.notes]
    name = ", ".join(table.name for table in tables)

    arms, arm_of = merged_arms(files, reading, notes)
    mapped = list(zip(files, arm_of[:-1], strict=True))
    moments, widening = sum_by_arm(mapped, arms, reading, notes)
    return Results(name, arms, moments, widening, files[0].columns.named(), notes, mapped)
