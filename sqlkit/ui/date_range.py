"""A range of days, and the range that a table's partitions cover. This does not import Streamlit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sqlkit.sql import build
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Table
from sqlkit.sql.types import Fetch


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

    def __iter__(self) -> Iterator[date]:
        return (self.first + timedelta(n) for n in range(self.days))

    def __str__(self) -> str:
        return str(self.first) if self.days == 1 else f"{self.first} to {self.last}"


def partition_range(
    table: Table, fetch: Fetch, partitions: Sequence[str] | None, period: Period | None = None
) -> DateRange | None:
    """Return the days from a table's first partition to its last, or None if it has none.

    If `partitions` has the metastore's list, no rows are read.
    """
    if not (period := period or table.period):
        return None
    if partitions is None:
        labels = build.select([PeriodColumns.of(table).label], table.name).distinct()
        partitions = fetch(labels)[0].drop_null().to_pylist()
    days = list(filter(period.is_dated, partitions))
    return DateRange(period.start(min(days)), period.end(max(days))) if days else None
