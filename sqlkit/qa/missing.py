"""Find and report the partitions that are missing, and those that are not in the period's format."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sqlkit.checks.check import CheckResult, Severity
from sqlkit.engines import MissingError
from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.series import PartitionSeries
from sqlkit.qa.shifts import MAX_SPIKE
from sqlkit.sql import build
from sqlkit.sql.periods import HOUR, MAX_RANGE, Period, is_on_clock
from sqlkit.table_range import TableRange

_MIN_WEEKS = 3
_FEW_ROWS = 2
_STRAY_DAYS = 366
# With this many separate gaps, and this share of the days in them, gaps are the table's habit.
_MANY_GAPS, _MANY_MISSING = 6, 0.08
# In such a table, a gap is still odd if the partitions before it would have put this many rows in it.
_LEAD_IN, _MIN_LOST_ROWS, _MAX_LONG_GAPS = 14, 20, 3


def partition_findings(table_range: TableRange, series: PartitionSeries) -> Iterator[CheckResult]:
    if not (period := series.period):
        return
    odd = missing = missing_partitions(table_range, series)
    if missing and _often_has_none(series, period, missing):
        odd = _long_gaps(series, period, missing)
    by_severity: dict[Severity, list[str]] = {"warn": odd, "note": sorted(set(missing) - set(odd))}
    for severity, labels in ((severity, labels) for severity, labels in by_severity.items() if labels):
        message = f"{labels[0]} has no rows."
        if len(labels) > 1:
            message = f"{pluralize(len(labels), period.unit)} have no rows: {join_with_and(labels)}."
        yield CheckResult(
            "missing_partitions", severity, message, len(labels), labels, weight=85, metric="rows"
        )
    # Rows with no date at all are listed as not examined.
    if malformed := [label for label in series.malformed if label or not table_range.dated_by]:
        names, article = join_with_and(list(map(repr, malformed))), "an" if period.unit == "hour" else "a"
        columns = table_range.dated_by[:1] if table_range.dated_by else ()
        what = f"{columns[0]} starts with" if columns else "the partition"
        message = f"Not {article} {period.unit} in the format {period.pattern}: {what} {names}."
        rows = table_range.rows(malformed)
        yield CheckResult(
            "stray_partitions", "warn", message, len(malformed), columns=columns, rows=rows, weight=70
        )


def missing_partitions(table_range: TableRange, series: PartitionSeries) -> list[str]:
    """Return the periods without rows, except those that usually have none or whose sources have none."""
    missing = _unusually_absent(table_range, series)
    return _with_source_rows(table_range, series.period, missing) if missing and series.period else missing


def _unusually_absent(table_range: TableRange, series: PartitionSeries) -> list[str]:
    """Return the periods without rows, except those that usually have none, such as Sundays or nights."""
    period, present = series.period, set(series.partitions)
    if not period or not present:
        return []
    first, last = _main_span(series)
    if _is_too_long(period, first, last):
        return []
    span = period.start(last) - period.start(first)
    by_weekday = period.unit == "day" or (period.unit == "hour" and span.days >= 7 * _MIN_WEEKS)

    def slot(partition: str) -> int:
        start = period.start_time(partition)
        return start.weekday() * 24 * by_weekday + start.hour

    possible, filled = (
        Counter(map(slot, period.between(first, last))),
        Counter(slot(p) for p in present if first <= p <= last),
    )
    if table_range.first and not series.truncated and period.is_dated(table_range.first):
        first = table_range.first
    if table_range.last and period.is_dated(table_range.last):
        last = table_range.last
    absent = [p for p in (period.between(first, last) if first <= last else ()) if p not in present]
    if period.unit == "hour":
        zone = table_range.project.connection(table_range.project.connection_name).timezone
        absent = [p for p in absent if is_on_clock(period.start_time(p), zone)]
    return [p for p in absent if table_range.covers(p) and _usually_has_rows(filled, possible, slot(p))]


def _is_too_long(period: Period, first: str, last: str) -> bool:
    hours = (period.start_time(last) - period.start_time(first)) // HOUR
    return {"hour": hours, "day": hours // 24}.get(period.unit, 0) >= MAX_RANGE


def _usually_has_rows(filled: Counter[int], possible: Counter[int], slot: int) -> bool:
    if possible[slot] < _MIN_WEEKS:
        return filled.total() * 2 > possible.total() and (filled[slot] > 0 or possible[slot] < 2)
    return filled[slot] * 2 > possible[slot]


def _main_span(series: PartitionSeries) -> tuple[str, str]:
    """Return the first and last partition, without strays such as 1970-01-01, which would hide every gap."""
    days = np.array([start.toordinal() for start in series.starts])
    is_short = series.period and series.period.unit in ("hour", "day")
    gaps = np.flatnonzero(np.diff(days) > (max(_STRAY_DAYS, len(days)) if is_short else np.inf)) + 1
    longest = max(np.split(np.arange(len(days)), gaps), key=len)
    return series.partitions[longest[0]], series.partitions[longest[-1]]


def _often_has_none(series: PartitionSeries, period: Period, missing: Sequence[str]) -> bool:
    # If a day often has just a row or two, a day with none is no surprise.
    varies = np.ptp(np.quantile(series.rows, [0.25, 0.75])) > 0
    is_sparse = varies and np.quantile(series.rows, 0.05) <= _FEW_ROWS
    gaps = 1 + sum(period.after(one) != other for one, other in pairwise(missing))
    is_habit = gaps >= _MANY_GAPS and len(missing) >= _MANY_MISSING * series.in_range.sum()
    # Beside an open partition, a day has only the rows that ended on it, which may be none.
    return bool(is_sparse or is_habit or series.open_partitions)


def _long_gaps(series: PartitionSeries, period: Period, missing: Sequence[str]) -> list[str]:
    """Return the gaps that are too long for chance, unless the table has several such."""
    starts = [n for n, p in enumerate(missing) if not n or period.after(missing[n - 1]) != p]
    gaps = [missing[start:end] for start, end in pairwise([*starts, len(missing)]) if end - start > MAX_SPIKE]
    odd: list[str] = []
    for gap in gaps if len(gaps) <= _MAX_LONG_GAPS and not series.open_partitions else ():
        before = series.rows[: bisect(series.partitions, gap[0])][-_LEAD_IN:]
        if len(before) == _LEAD_IN and np.median(before) * len(gap) >= _MIN_LOST_ROWS:
            odd += gap
    return odd


def _with_source_rows(table_range: TableRange, period: Period, missing: list[str]) -> list[str]:
    """Keep the periods for which a source has rows. The others are missing there, if anywhere."""
    project, task = table_range.project, table_range.task
    names = sorted(task.source_names - {table_range.table.name}) if task else []
    if not names or not set(names) <= set(project.tables):
        return missing
    sources = [TableRange(project, project.tables[name], table_range.fetch) for name in names]
    dated = [(source, source.period) for source in sources if source.period]
    if not dated or any(own.unit != period.unit for _, own in dated):
        return missing
    queries = [
        build.select(
            [build.named(source.partition_label, "label")],
            source.table.name,
            build.is_in(source.partition_label, (own.format(period.start_time(p)) for p in missing)),
        ).distinct()
        for source, own in dated
    ]
    try:
        filled = set(
            table_range.fetch(build.select([build.column("label")], build.union_all(queries)))[0].to_pylist()
        )
    except MissingError:
        return missing
    return [p for p in missing if any(own.format(period.start_time(p)) in filled for _, own in dated)]
