"""What a look at a table finds."""

from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

Severity = Literal["block", "warn", "note"]


@dataclass(frozen=True)
class Problem:
    check: str
    """The rule's name. With the table, it is what a waiver names."""
    severity: Severity
    message: str
    count: int
    """Of offending rows or partitions. With 0 the check passed, and `message` says what holds."""
    columns: tuple[str, ...] = ()
    """Those at fault, the most telling first."""
    partitions: tuple[str, ...] = ()
    """Where it is; none means that it concerns the whole range."""
    rows: exp.Query | None = None
    """The offending rows, for the subject's `fetch`. Mask them before they are shown."""
    weight: float = 0.0
    """Among problems of one severity, the greater comes first."""
    figure: str = ""
    """For an outlier: the metric, of its first column or of the table, that shows it."""
    related: tuple["Problem", ...] = ()
    """In a finding: the other problems that have the same cause."""

    @property
    def blocks(self) -> bool:
        return self.count > 0 and self.severity == "block"
