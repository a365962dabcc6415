"""What is wrong with a table, the worst first, and each cause once."""

from collections.abc import Iterable
from dataclasses import replace

from sqlkit.qa.audits import audit
from sqlkit.qa.cells import is_number
from sqlkit.qa.incidents import gaps, incidents
from sqlkit.qa.oddities import oddities
from sqlkit.qa.outliers import find_outliers
from sqlkit.qa.problem import Problem
from sqlkit.qa.profile import profile
from sqlkit.qa.series import read_series
from sqlkit.qa.subject import Subject
from sqlkit.qa.wording import counted

_SEVERITIES = ("block", "warn", "note")


def findings(subject: Subject, audited: Iterable[Problem] | None = None) -> list[Problem]:
    """Failing ones only. What a finding explains is in its `related`. Pass `audited` if it is at hand."""
    problems = [*(audit(subject) if audited is None else audited)]
    problems += oddities(subject, profile(subject, shapes=False))
    if subject.partition_column:
        series = read_series(subject)
        problems += [*gaps(subject, series), *incidents(subject, series, find_outliers(series))]
    return ranked(subject, problems)


def ranked(subject: Subject, problems: Iterable[Problem]) -> list[Problem]:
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


def _explains(subject: Subject, cause: Problem, effect: Problem) -> bool:
    ours, theirs = set(cause.partitions), set(effect.partitions)
    same_columns = not set(cause.columns).isdisjoint(effect.columns)
    if not ours or not theirs:
        return (
            same_columns
            and cause.columns[0] == effect.columns[0]
            and set(effect.columns) <= set(cause.columns)
        )
    # A fault of all the year does not explain one odd day.
    if not theirs <= ours or len(theirs) * 2 < len(ours):
        return False
    # Rows that are repeated, lost or mislabelled move every figure.
    found = map(subject.table.find, cause.columns)
    of_rows = not any(column and is_number(column) for column in found)
    return same_columns or (of_rows and not cause.figure) or (not effect.columns and not cause.figure)


def _gathered(subject: Subject, alike: list[Problem]) -> Problem:
    head, *rest = alike
    if not rest:
        return head
    others = {partition for each in rest for partition in each.partitions}
    unit = subject.period.unit if subject.period else "partition"
    verb = "are" if len(others) > 1 else "is"
    message = f"{head.message} {counted(len(others), f'other {unit}')} {verb} like it."
    related = tuple(problem for each in rest for problem in (replace(each, related=()), *each.related))
    return replace(head, message=message, related=(*head.related, *related))
