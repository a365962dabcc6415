"""A range of days, and the range that a table's partitions cover. This does not import Streamlit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.tables import Table
from sqlkit.sql.types import Fetch
from sqlkit.ui.queries import column_text


@dataclass(frozen=True)
class DateRange:
    """The days from `first` to `last`, both included."""

    first: date
    last: date

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def before(self) -> "DateRange":
        """Return the range of the same length that ends the day before this one."""
        return DateRange(self.first - timedelta(self.days), self.first - timedelta(1))

    @property
    def with_before(self) -> "DateRange":
        return DateRange(self.before.first, self.last)

    @classmethod
    def today(cls) -> "DateRange":
        return cls(date.today(), date.today())

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last


def partition_range(
    table: Table, fetch: Fetch, partitions: Sequence[str] | None, period: Period | None = None
) -> DateRange | None:
    """Return the days from a table's first partition to its last, or None if it has none.

    If `partitions` has the metastore's list, no rows are read.
    """
    period, day = period or table.period, column_text(table, table.partition_by[0])
    if period and partitions is not None:
        days = [value for value in partitions if period.matches(value)]
        return DateRange(period.start(min(days)), period.end(max(days))) if days else None
    ends = [build.named(exp.Min(this=day), "lowest"), build.named(exp.Max(this=day.copy()), "highest")]
    [row] = fetch(build.select(ends, table.name)).to_pylist()
    return (
        DateRange(period.start(row["lowest"]), period.end(row["highest"]))
        if period and row["lowest"]
        else None
    )
