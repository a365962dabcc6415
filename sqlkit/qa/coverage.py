"""Say what QA could not examine, so that a lack of findings is not taken for a lack of problems."""

from collections.abc import Iterable, Iterator

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import format_percent, join_with_and, pluralize
from sqlkit.qa.comparison import Comparison
from sqlkit.qa.outliers import has_usual_size
from sqlkit.qa.roles import Roles
from sqlkit.qa.series import MAX_PARTITIONS, MIN_PARTITIONS
from sqlkit.table_range import TableRange


def not_examined(table_range: TableRange, roles: Roles, comparison: Comparison | None) -> Iterator[str]:
    """Yield a sentence for each part of the range that was not compared with the rest."""
    if not comparison:
        yield "No days were compared, since the table has no partitions and no date column to go by."
        return
    timeline, series = comparison.timeline, comparison.series
    unit = series.period.unit if series.period else "partition"
    if (count := len(series.partitions)) < MIN_PARTITIONS:
        yield f"No {unit}s were compared: that takes {MIN_PARTITIONS}, and the table has {count}."
        return
    if series.truncated:
        yield f"Only the last {MAX_PARTITIONS:,} {unit}s were compared."
    if not series.period:
        yield (
            f"Only NULL, empty and copied rows were compared by {timeline.partition_column}, "
            "since its values are not periods with a usual size."
        )
    elif unsized := int((~has_usual_size(series) & series.in_range).sum()):
        yield f"The totals of {pluralize(unsized, unit)} were not compared: too few days have that hour."
    if series.in_range[-1] and series.is_unfinished(-1):
        yield f"{series.partitions[-1]} has not ended, so it is not yet judged for too few rows."
    if timeline.grain:
        yield "Only the rows whose {} is {!r} were compared over time.".format(*timeline.grain)
    if rows := sum(series.malformed.values()):
        yield f"Not compared: {pluralize(rows, 'row')} with no {unit} in {timeline.partition_column}."
    if series.open_partitions:
        yield f"{join_with_and(list(series.open_partitions))} is open, so it was not compared."
    if series.text_sample < 1:
        yield f"Text was compared in a sample of {format_percent(series.text_sample)} of the rows."
    hidden = [name for name in table_range.sensitive if roles.get(name) in ("measure", "code")]
    if names := [name for name in table_range.table.names if name not in roles or name in hidden]:
        yield f"The values of {join_with_and(names)} were not compared, since they are sensitive or nested."


def as_notes(sentences: Iterable[str]) -> list[CheckResult]:
    return [CheckResult("not_examined", "note", sentence) for sentence in sentences]
