"""What is wrong with a table, the worst first, and each cause once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlkit.output.text import pluralize
from sqlkit.qa.audits import audit
from sqlkit.qa.cells import is_number
from sqlkit.qa.incidents import gaps, incidents
from sqlkit.qa.outliers import Outliers, find_outliers
from sqlkit.qa.problem import Problem
from sqlkit.qa.profile import Profile, profile
from sqlkit.qa.profile_findings import oddities
from sqlkit.qa.series import Series, read_series
from sqlkit.qa.table_range import TableRange

_SEVERITIES = ("block", "warn", "note")


@dataclass(frozen=True)
class Survey:
    """The findings, and what they were made from."""

    findings: list[Problem]
    profile: Profile
    """Without histograms."""
    series: Series | None
    outliers: Outliers | None


def findings(subject: TableRange, audited: Iterable[Problem] | None = None) -> list[Problem]:
    """Failing ones only. What a finding explains is in its `related`. Pass `audited` if it is at hand."""
    return survey(subject, audited).findings


def survey(subject: TableRange, audited: Iterable[Problem] | None = None) -> Survey:
    columns, series, outliers = profile(subject, shapes=False), None, None
    problems = [*(audit(subject) if audited is None else audited), *oddities(subject, columns)]
    if subject.partition_column:
        series = read_series(subject)
        outliers = find_outliers(series)
        problems += [*gaps(subject, series), *incidents(subject, series, outliers)]
    return Survey(ranked(subject, problems), columns, series, outliers)


def ranked(subject: TableRange, problems: Iterable[Problem]) -> list[Problem]:
    failing = (each for each in problems if each.count)
    causes: list[list[Problem]] = []
    for problem in sorted(failing, key=lambda each: (_SEVERITIES.index(each.severity), -each.weight)):
        if cause := next((each for each in causes if _explains(subject, each[0], problem)), None):
            cause.append(problem)
        else:
            causes.append([problem])
    # Six busy days are one thing to know.
    kinds: dict[object, list[Problem]] = {}
    for number, (head, *rest) in enumerate(causes):
        kind = (head.check, head.columns[:1]) if head.figure else number
        kinds.setdefault(kind, []).append(replace(head, related=(*head.related, *rest)))
    return [_gathered(subject, each) for each in kinds.values()]


def _explains(subject: TableRange, cause: Problem, effect: Problem) -> bool:
    ours, theirs = set(cause.partitions), set(effect.partitions)
    if cause.figure and effect.figure:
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
    of_rows = not any(column and is_number(column) for column in map(subject.table.find, cause.columns))
    return (of_rows and cause.blocks) or not set(cause.columns).isdisjoint(effect.columns)


def _gathered(subject: TableRange, alike: list[Problem]) -> Problem:
    head, *rest = alike
    if not rest:
        return head
    others = {partition for each in rest for partition in each.partitions}
    unit = subject.period.unit if subject.period else "partition"
    verb = "are" if len(others) > 1 else "is"
    message = f"{head.message} {pluralize(len(others), f'other {unit}')} {verb} like it."
    related = tuple(problem for each in rest for problem in (replace(each, related=()), *each.related))
    return replace(head, message=message, related=(*head.related, *related))
