"""What is wrong with a table, the worst first, and each cause once."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import pluralize
from sqlkit.qa.audits import audit
from sqlkit.qa.column_sql import is_number
from sqlkit.qa.outlier_findings import gaps, incidents
from sqlkit.qa.outliers import Outliers, find_outliers
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.profile_findings import oddities
from sqlkit.qa.series import PartitionSeries, read_series
from sqlkit.qa.signoff import SignoffManager
from sqlkit.table_range import TableRange

_SEVERITIES = ("block", "warn", "note")


@dataclass(frozen=True)
class Inspection:
    """The findings, and what they were made from."""

    findings: list[CheckResult]
    profile: Profile
    """Without histograms."""
    series: PartitionSeries | None
    outliers: Outliers | None


def list_findings(table_range: TableRange, audited: Iterable[CheckResult] | None = None) -> list[CheckResult]:
    """Failing ones only. What a finding explains is in its `related`. Pass `audited` if it is at hand."""
    return inspect_table(table_range, audited).findings


def inspect_table(table_range: TableRange, audited: Iterable[CheckResult] | None = None) -> Inspection:
    columns, series, outliers = profile(table_range, shapes=False), None, None
    problems = [*(audit(table_range) if audited is None else audited), *oddities(table_range, columns)]
    if table_range.partition_column:
        series = read_series(table_range)
        outliers = find_outliers(series)
        problems += [*gaps(table_range, series), *incidents(table_range, series, outliers)]
    return Inspection(rank_findings(table_range, problems), columns, series, outliers)


def rank_findings(table_range: TableRange, problems: Iterable[CheckResult]) -> list[CheckResult]:
    failing = (each for each in problems if each.count)
    causes: list[list[CheckResult]] = []
    for problem in sorted(failing, key=lambda each: (_SEVERITIES.index(each.severity), -each.weight)):
        if cause := next((each for each in causes if _explains(table_range, each[0], problem)), None):
            cause.append(problem)
        else:
            causes.append([problem])
    # Six busy days are one thing to know.
    kinds: dict[object, list[CheckResult]] = {}
    for number, (head, *rest) in enumerate(causes):
        kind = (head.check, head.columns[:1]) if head.metric else number
        kinds.setdefault(kind, []).append(replace(head, related=(*head.related, *rest)))
    return [_gathered(table_range, each) for each in kinds.values()]


def _explains(table_range: TableRange, cause: CheckResult, effect: CheckResult) -> bool:
    ours, theirs = set(cause.partitions), set(effect.partitions)
    if cause.metric and effect.metric:
        return False
    # Only rules that are ranked as cause and effect hide each other.
    if effect.blocks and (not ours or cause.weight == effect.weight):
        return False
    if not ours or not theirs:
        return bool(effect.columns) and cause.columns == effect.columns
    # A fault of all the year does not explain one odd day.
    if not theirs <= ours or len(theirs) * 2 < len(ours):
        return False
    if (cause.check, cause.count) == (effect.check, effect.count):
        return True
    # Rows that are repeated, lost or mislabelled move every figure.
    of_rows = not any(column and is_number(column) for column in map(table_range.table.find, cause.columns))
    return (of_rows and cause.blocks) or not set(cause.columns).isdisjoint(effect.columns)


def _gathered(table_range: TableRange, alike: list[CheckResult]) -> CheckResult:
    head, *rest = alike
    if not rest:
        return head
    others = {partition for each in rest for partition in each.partitions}
    unit = table_range.period.unit if table_range.period else "partition"
    verb = "are" if len(others) > 1 else "is"
    message = f"{head.message} {pluralize(len(others), f'other {unit}')} {verb} like it."
    related = tuple(problem for each in rest for problem in (replace(each, related=()), *each.related))
    return replace(head, message=message, related=(*head.related, *related))


@dataclass(frozen=True)
class Review:
    findings: list[CheckResult]
    """Ranked, with each cause once."""
    results: list[CheckResult]
    """Each check by itself: those that fail in the findings' order, and then those that pass."""

    @property
    def blocking(self) -> list[CheckResult]:
        return [each for each in self.results if each.blocks]


def review(table_range: TableRange, signatures: SignoffManager | None = None) -> Review:
    audited = [*audit(table_range), *(signatures.drift_problems() if signatures else ())]
    ranked = list_findings(table_range, audited)
    failing = [each for finding in ranked for each in (finding, *finding.related)]
    failing.sort(key=lambda each: not each.blocks)
    return Review(ranked, [*failing, *(each for each in audited if not each.count)])
