"""Inspect a table, and rank what is wrong with it.

A finding is a failed `CheckResult`. Failures with one cause become one finding, with the rest in `related`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import pluralize
from sqlkit.qa.audits import audit
from sqlkit.qa.outlier_findings import open_partition_findings, outlier_findings, partition_findings
from sqlkit.qa.outliers import Outliers, find_outliers
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.profile_findings import profile_findings
from sqlkit.qa.series import PartitionSeries, read_series
from sqlkit.qa.signoff import SignoffManager
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange

_SEVERITY_ORDER = ("block", "warn", "note")


@dataclass(frozen=True)
class Inspection:
    """A table's findings, and the measurements behind them. The QA page draws its charts from these."""

    findings: list[CheckResult]
    profile: Profile
    """It has no histograms."""
    series: PartitionSeries | None
    outliers: Outliers | None


@dataclass(frozen=True)
class Review:
    """All results for a table, including those that pass. `sqlkit check` prints it, and signing needs it."""

    findings: list[CheckResult]
    """Ranked, with each cause once."""
    results: list[CheckResult]
    """Each check separately: the failed ones in the order of the findings, and then the passed ones."""
    open_partitions: tuple[str, ...] = ()

    @property
    def blocking(self) -> list[CheckResult]:
        return [result for result in self.results if result.blocks]


def inspect_table(table_range: TableRange, audited: Iterable[CheckResult] | None = None) -> Inspection:
    """Audit and profile a table, and find its outliers. Pass `audited` if the audit has been run."""
    table_profile, series, outliers = profile(table_range, with_histograms=False), None, None
    results = list(audit(table_range) if audited is None else audited)
    results += profile_findings(table_range, table_profile)
    if table_range.partition_column:
        series = read_series(table_range)
        outliers = find_outliers(series)
        results += [
            *partition_findings(table_range, series),
            *open_partition_findings(table_range, series),
            *outlier_findings(table_range, series, outliers),
        ]
    return Inspection(rank_findings(table_range, results), table_profile, series, outliers)


def list_findings(table_range: TableRange) -> list[CheckResult]:
    return inspect_table(table_range).findings


def review(table_range: TableRange, signoffs: SignoffManager | None = None) -> Review:
    """Inspect a table. With `signoffs`, also check that its signed rows have not changed."""
    audited = [*audit(table_range), *(signoffs.check_drift() if signoffs else ())]
    inspection = inspect_table(table_range, audited)
    findings, series = inspection.findings, inspection.series
    failed = [result for finding in findings for result in (finding, *finding.related)]
    failed.sort(key=lambda result: not result.blocks)
    passed = (result for result in audited if not result.count)
    return Review(findings, [*failed, *passed], tuple(series.open_partitions if series else ()))


def rank_findings(table_range: TableRange, results: Iterable[CheckResult]) -> list[CheckResult]:
    """Return the failed results, the worst first, each with the failures that it explains."""
    failed = (result for result in results if result.count)
    groups: list[list[CheckResult]] = []
    for result in sorted(failed, key=lambda r: (_SEVERITY_ORDER.index(r.severity), -r.weight)):
        if group := next((group for group in groups if _explains(table_range, group[0], result)), None):
            group.append(result)
        else:
            groups.append([result])
    # Outliers of one kind, such as six busy days, become one finding.
    by_kind: dict[object, list[CheckResult]] = {}
    for number, (cause, *effects) in enumerate(groups):
        kind = (cause.check, cause.columns[:1]) if cause.metric else number
        by_kind.setdefault(kind, []).append(replace(cause, related=(*cause.related, *effects)))
    return [_combine_similar(table_range, similar) for similar in by_kind.values()]


def _explains(table_range: TableRange, cause: CheckResult, effect: CheckResult) -> bool:
    cause_partitions, effect_partitions = set(cause.partitions), set(effect.partitions)
    if cause.metric and effect.metric:
        return False
    # A blocking result is hidden only by a result whose weight ranks it as the cause.
    if effect.blocks and (not cause_partitions or cause.weight == effect.weight):
        return False
    if not cause_partitions or not effect_partitions:
        return bool(effect.columns) and cause.columns == effect.columns
    # A problem that lasts all year does not explain one unusual day.
    if not effect_partitions <= cause_partitions or len(effect_partitions) * 2 < len(cause_partitions):
        return False
    if (cause.check, cause.count) == (effect.check, effect.count):
        return True
    # Rows that are repeated, lost or mislabelled change every statistic.
    columns = map(table_range.table.find, cause.columns)
    about_whole_rows = not any(column and is_number(column.type) for column in columns)
    return (about_whole_rows and cause.blocks) or not set(cause.columns).isdisjoint(effect.columns)


def _combine_similar(table_range: TableRange, findings: list[CheckResult]) -> CheckResult:
    first, *others = findings
    if not others:
        return first
    count = len({partition for other in others for partition in other.partitions})
    unit = table_range.period.unit if table_range.period else "partition"
    message = f"{first.message} {pluralize(count, f'other {unit}')} {'are' if count > 1 else 'is'} like it."
    related = [result for other in others for result in (replace(other, related=()), *other.related)]
    return replace(first, message=message, related=(*first.related, *related))
