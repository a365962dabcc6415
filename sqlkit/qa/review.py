"""Everything that is checked of a table: its rules, its outliers and its sign-offs."""

from dataclasses import dataclass

from sqlkit.qa.audits import audit
from sqlkit.qa.findings import findings
from sqlkit.qa.problem import Problem
from sqlkit.qa.signoff import SignoffManager
from sqlkit.qa.table_range import TableRange


@dataclass(frozen=True)
class Review:
    findings: list[Problem]
    """Ranked, with each cause once."""
    results: list[Problem]
    """Each check by itself: those that fail in the findings' order, and then those that pass."""

    @property
    def blocking(self) -> list[Problem]:
        return [each for each in self.results if each.blocks]


def review(subject: TableRange, signatures: SignoffManager | None = None) -> Review:
    audited = [*audit(subject), *(signatures.drift_problems() if signatures else ())]
    ranked = findings(subject, audited)
    failing = [each for finding in ranked for each in (finding, *finding.related)]
    failing.sort(key=lambda each: not each.blocks)
    return Review(ranked, [*failing, *(each for each in audited if not each.count)])


def status(severity: str, count: int) -> str:
    return {"block": "blocking", "warn": "warning"}.get(severity, severity) if count else "passed"
