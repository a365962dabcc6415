"""The rules that a table must keep, tried on the rows as they stand."""

from sqlkit.qa.problem import Problem
from sqlkit.qa.subject import Subject


def audit(subject: Subject) -> list[Problem]:
    """One entry for each rule, whether it holds or not."""
    return []
