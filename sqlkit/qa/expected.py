"""Mark findings as expected, and turn the warnings that a mark covers into notes."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import asdict, replace

from sqlkit.checks.check import CheckResult
from sqlkit.errors import InputError
from sqlkit.qa.annotations import Expectation, annotations_version, editing_annotations, read_annotations
from sqlkit.qa.outlier_findings import DIRECTIONS
from sqlkit.qa.signoff import MAX_TEXT_LENGTH
from sqlkit.runs.records import now
from sqlkit.sql.periods import ISO_HOUR, Period
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task, read_tasks


def apply_marks(
    table_range: TableRange, period: Period | None, results: Iterable[CheckResult]
) -> list[CheckResult]:
    """Return the results, with each that marks cover in all its partitions as a note."""
    marks = [
        *read_annotations(table_range.project, table_range.table.name).expected,
        *_inherited(table_range),
    ]

    def applied(result: CheckResult) -> CheckResult:
        fitting = [mark for mark in marks if result.count and not result.blocks and _fits(mark, result)]
        if not fitting:
            return result
        spans = [_span(period, partition) for partition in result.partitions] or [("", "")]
        covering = [next((mark for mark in fitting if _covers(mark, *span)), None) for span in spans]
        if not all(covering) or not (mark := covering[0]):
            return result
        message = f"{result.message} Expected{' every year' * mark.yearly}: {mark.reason.rstrip('.')}."
        return replace(result, severity="note", message=message, expected=mark.id)

    return list(map(applied, results))


def add_marks(
    table_range: TableRange, period: Period | None, results: Sequence[CheckResult], reason: str, yearly: bool
) -> list[Expectation]:
    """Mark these results as expected. Each stretch of consecutive partitions gets a mark."""
    project, added = table_range.project, []
    with editing_annotations(project, table_range.table.name) as annotations:
        if not (reason := reason.strip()):
            raise InputError("Say why it is expected.")
        if len(reason) > MAX_TEXT_LENGTH:
            raise InputError(f"The reason has {len(reason):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
        for result in results:
            if result.blocks:
                raise InputError(f"{result.check} blocks, so it cannot be expected. Waive it when you sign.")
            if yearly and not can_recur(period, result):
                raise InputError(f"{result.check} is not about certain days, so it cannot recur every year.")
            for start, end in _stretches(period, result.partitions):
                annotations.last_id += 1
                what = result.check, list(result.columns), result.value
                added.append(
                    Expectation(annotations.last_id, *what, start, end, yearly, reason, project.user, now())
                )
        annotations.expected += added
    return added


def remove_mark(table_range: TableRange, mark_id: int) -> None:
    with editing_annotations(table_range.project, table_range.table.name) as annotations:
        if all(mark.id != mark_id for mark in annotations.expected):
            raise InputError(f"{table_range.table.short_name} has no expected finding with the id {mark_id}.")
        annotations.expected = [mark for mark in annotations.expected if mark.id != mark_id]


def can_recur(period: Period | None, result: CheckResult) -> bool:
    if not period or period.unit == "year" or not result.partitions:
        return False
    return all(map(period.is_dated, result.partitions))


def mark_to_dict(mark: Expectation) -> dict[str, object]:
    """Return a mark as `Workspace.expected` lists it. Whole days are given without their hours."""
    is_days = mark.start.endswith(" 00") and mark.end.endswith(" 23") and ISO_HOUR.matches(mark.start)
    return asdict(mark) | ({"start": mark.start[:-3], "end": mark.end[:-3]} if is_days else {})


def _inherited(table_range: TableRange) -> list[Expectation]:
    """Return the busy and quiet days that are expected upstream. A festival is marked once, in its source."""
    project, task = table_range.project, table_range.task
    if not task or not annotations_version(project):
        return []
    tasks = [each for each in read_tasks(project).values() if isinstance(each, Task)]
    tables = set(task.source_names)
    while more := {name for t in tasks if t.target.name in tables for name in t.source_names} - tables:
        tables |= more
    marks = (mark for name in sorted(tables) for mark in read_annotations(project, name).expected)
    return [mark for mark in marks if mark.check in DIRECTIONS and not mark.columns]


def _fits(mark: Expectation, result: CheckResult) -> bool:
    # More rows make greater sums. A sum that is wrong by a factor of ten is another check, and stays news.
    if not mark.columns and mark.check in DIRECTIONS:
        return DIRECTIONS[mark.check] == DIRECTIONS.get(result.check)
    return (mark.check, mark.value) == (result.check, result.value) and set(result.columns) <= set(
        mark.columns
    )


def _covers(mark: Expectation, start: str, end: str) -> bool:
    if not (mark.yearly and ISO_HOUR.matches(start)):
        return mark.start <= start and end <= mark.end
    # A mark may run over New Year, so the partition is tried in each of the mark's years.
    years = range(int(mark.start[:4]), int(mark.end[:4]) + 1)
    return any(mark.start <= f"{year}{start[4:]}" and f"{year}{end[4:]}" <= mark.end for year in years)


def _span(period: Period | None, partition: str) -> tuple[str, str]:
    """Return a partition's first and last hour, which tables in any format have in common."""
    if not (period and period.is_dated(partition)):
        return partition, partition
    return ISO_HOUR.format(period.start_time(partition)), ISO_HOUR.format(period.last_hour(partition))


def _stretches(period: Period | None, partitions: Sequence[str]) -> list[tuple[str, str]]:
    ordered = sorted(partitions) or [""]
    stretches = [_span(period, ordered[0])]
    for before, partition in pairwise(ordered):
        start, end = _span(period, partition)
        if period and period.is_dated(before) and period.after(before) == partition:
            start = stretches.pop()[0]
        stretches.append((start, end))
    return stretches
