"""Compare a table's partitions, or the days of its date column, with each other."""

from dataclasses import dataclass

from sqlkit.checks.check import CheckResult
from sqlkit.qa.missing import partition_findings
from sqlkit.qa.outlier_findings import open_partition_findings, outlier_findings
from sqlkit.qa.outliers import Outliers, find_outliers
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.roles import Roles, column_roles
from sqlkit.qa.series import PartitionSeries, read_series
from sqlkit.qa.timeline import find_timeline, with_context
from sqlkit.table_range import TableRange

_ROWS_FOR_ROLES, _DAYS_FOR_ROLES = 1_000, 31


@dataclass(frozen=True)
class Comparison:
    """A table's statistics over time, and which of them are unusual."""

    timeline: TableRange
    """The range as it was compared, which may be by a date column, or in one time grain."""
    series: PartitionSeries
    outliers: Outliers

    def findings(self) -> list[CheckResult]:
        return [
            *partition_findings(self.timeline, self.series),
            *open_partition_findings(self.timeline, self.series),
            *outlier_findings(self.timeline, self.series, self.outliers),
        ]


def compare(table_range: TableRange, own: Profile | None = None) -> tuple[Roles, Comparison | None]:
    """Return the columns' roles, and a comparison if the table has partitions or a date column.

    Pass the range's profile as `own` if it has been read.
    """
    wider = with_context(table_range)
    # A few rows do not show what a column is for, and a few days may not have every time grain.
    if not own or (wider != table_range and (own.rows < _ROWS_FOR_ROLES or _is_short(table_range))):
        own = profile(wider, with_histograms=False)
    roles = column_roles(table_range, own)
    if not (timeline := find_timeline(table_range, own, roles)):
        return roles, None
    series = read_series(timeline, roles)
    return roles, Comparison(timeline, series, find_outliers(series))


def _is_short(table_range: TableRange) -> bool:
    first, last, period = table_range.first, table_range.last, table_range.period
    if not (period and first and last and period.is_dated(first) and period.is_dated(last)):
        return first == last
    return (period.end(last) - period.start(first)).days < _DAYS_FOR_ROLES
