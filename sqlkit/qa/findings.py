"""Inspect a table, and rank what is wrong with it.

A finding is a failed `CheckResult`. Failures with one cause become one finding, with the rest in `related`.
"""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from sqlkit.checks.check import CheckResult
from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.project.config_files import unknown_name
from sqlkit.qa.audits import audit
from sqlkit.qa.comparison import Comparison, compare
from sqlkit.qa.coverage import as_notes, not_examined
from sqlkit.qa.expected import apply_marks
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.profile_findings import profile_findings
from sqlkit.qa.roles import Roles
from sqlkit.qa.signoff import SignoffManager
from sqlkit.sql.periods import Period
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.tasks.base import When

_SEVERITY_ORDER = ("block", "warn", "note")


@dataclass(frozen=True)
class Inspection:
    """A table's findings, and the measurements behind them. The QA page draws its charts from these."""

    findings: list[CheckResult]
    profile: Profile
    """It has no histograms."""
    roles: Roles
    comparison: Comparison | None
    not_examined: list[str]
    """What the findings say nothing about."""

    @property
    def period(self) -> Period | None:
        return self.comparison.series.period if self.comparison else None

    @property
    def results(self) -> list[CheckResult]:
        """Each failure separately, including the related ones."""
        return [result for finding in self.findings for result in (finding, *finding.related)]

    @property
    def flagged(self) -> dict[str, list[CheckResult]]:
        """The blocking findings and warnings that name each column."""
        names = {column.name for column in self.profile.columns}
        by_column: dict[str, list[CheckResult]] = {}
        for result in (result for result in self.results if result.severity != "note"):
            for name in names.intersection(result.columns):
                by_column.setdefault(name, []).append(result)
        return by_column


@dataclass(frozen=True)
class Review:
    """All results for a table, including those that pass. `sqlkit check` prints it, and signing needs it."""

    findings: list[CheckResult]
    """Ranked, with each cause once."""
    results: list[CheckResult]
    """Each check separately: the failed ones by rank, what was not examined, and the passed ones."""
    open_partitions: tuple[str, ...] = ()
    not_examined: tuple[str, ...] = ()

    @property
    def blocking(self) -> list[CheckResult]:
        return [result for result in self.results if result.blocks]


def inspect_table(table_range: TableRange, audited: Iterable[CheckResult] | None = None) -> Inspection:
    """Audit and profile a table, and find its outliers. Pass `audited` if the audit has been run."""
    table_profile = profile(table_range, with_histograms=False)
    results = list(audit(table_range) if audited is None else audited)
    roles, comparison = compare(table_range, table_profile)
    timeline = comparison.timeline if comparison else table_range
    # The profile covers every time grain, and so must the rows of its findings.
    results += profile_findings(dataclasses.replace(timeline, grain=None), table_profile)
    if comparison:
        # A rollup's audit knows from the source lines which partitions are missing.
        is_audited = any(result.check == "missing_partitions" for result in results)
        results += (f for f in comparison.findings() if not (is_audited and f.check == "missing_partitions"))
    results = apply_marks(table_range, comparison.series.period if comparison else None, results)
    unexamined = list(not_examined(table_range, roles, comparison)) if table_profile.rows else []
    return Inspection(rank_findings(timeline, results), table_profile, roles, comparison, unexamined)


def list_findings(table_range: TableRange) -> list[CheckResult]:
    return inspect_table(table_range).findings


def review(table_range: TableRange, signoffs: SignoffManager | None = None) -> Review:
    """Inspect a table. With `signoffs`, also check that its signed rows have not changed."""
    audited = [*audit(table_range), *(signoffs.check_drift() if signoffs else ())]
    inspection = inspect_table(table_range, audited)
    failed = sorted(inspection.results, key=lambda result: not result.blocks)
    notes = as_notes(inspection.not_examined)
    passed = (result for result in audited if not result.count)
    open_partitions = tuple(inspection.comparison.series.open_partitions if inspection.comparison else ())
    return Review(
        inspection.findings, [*failed, *notes, *passed], open_partitions, tuple(inspection.not_examined)
    )


def same_cause(result: CheckResult) -> list[CheckResult]:
    """Return a result, with the related warnings that lie within its own partitions."""
    inside = (r for r in result.related if set(r.partitions) <= set(result.partitions) and not r.blocks)
    return [result, *inside]


def find_results(
    inspection: Inspection, check: str, column: str | None, first: When | None, last: When | None
) -> list[CheckResult]:
    """Return the failures of a check that are not yet expected, with what they explain.

    `first` and `last` choose among the days of a table without partitions.
    """
    unmarked = [result for result in inspection.results if not result.expected]
    if not (results := [result for result in unmarked if result.check.lower() == check.strip().lower()]):
        raise unknown_name("finding", check, {result.check for result in unmarked})
    if column is not None:
        results = [result for result in results if column.lower() in map(str.lower, result.columns)]
    if (first, last) != (None, None):
        if not (period := inspection.period):
            raise InputError("The table has no partitions and no date column, so it takes no range.")
        low, high = ("" if end is None else period.normalize(end) for end in (first, last))
        results = [r for r in results if any(low <= p <= (high or p) for p in r.partitions)]
    if not results:
        raise InputError(f"There is no finding {check} for that column and range.")
    return [each for result in results for each in same_cause(result)]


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
        subject = "expected" if cause.expected else cause.columns[:1]
        kind = (cause.check, subject, cause.severity) if cause.metric else number
        by_kind.setdefault(kind, []).append(replace(cause, related=(*cause.related, *effects)))
    return [_combine_similar(table_range, similar) for similar in by_kind.values()]


def _explains(table_range: TableRange, cause: CheckResult, effect: CheckResult) -> bool:
    cause_partitions, effect_partitions = set(cause.partitions), set(effect.partitions)
    if (cause.metric and effect.metric) or cause.expected != effect.expected:
        return False
    # A blocking result is hidden only by a result whose weight ranks it as the cause.
    if effect.blocks and (not cause_partitions or cause.weight == effect.weight):
        return False
    if not cause_partitions or not effect_partitions:
        is_dated_outlier = effect.metric and not cause.blocks
        return bool(effect.columns) and cause.columns == effect.columns and not is_dated_outlier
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
