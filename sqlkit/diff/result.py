"""The result of a diff. `Workspace.diff` returns a `TableDiff`."""

from dataclasses import dataclass, field
from typing import Any, Literal

import pyarrow as pa

Effect = Literal["added", "removed", "changed"]


@dataclass(frozen=True)
class ColumnDiff:
    name: str
    before: str | None
    """The column's type, or None if that side lacks the column."""
    after: str | None
    changed: int | None
    """The number of rows in which it changed, or None if it could not be compared."""
    largest: float | None = None
    """The largest difference of a numeric column, including those within the tolerance."""

    @property
    def notable(self) -> bool:
        return bool(self.changed != 0 or self.largest or self.before != self.after)


@dataclass(frozen=True)
class RowDiff:
    effect: Effect
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    changed: list[str]
    """The columns that differ by more than the tolerance."""


@dataclass(frozen=True)
class TableDiff:
    before: str
    after: str
    key: list[str]
    rows_before: int
    rows_after: int
    added: int
    removed: int
    changed: int
    tolerated: int
    """Rows that differ only within the tolerance. They count as unchanged."""
    columns: list[ColumnDiff]
    notes: list[str]
    schemas: tuple[pa.Schema, pa.Schema] = field(repr=False)
    """The types of the values in `rows`, before and after."""
    rows: list[RowDiff] = field(default_factory=list)
    """The first rows that differ, in key order."""

    @property
    def unchanged(self) -> int:
        return self.rows_before - self.removed - self.changed

    @property
    def uncompared(self) -> list[str]:
        return [column.name for column in self.columns if column.changed is None]

    @property
    def same(self) -> bool:
        return not (self.added or self.removed or self.changed or self.uncompared)

    @property
    def verdict(self) -> str:
        counts = {"added": self.added, "removed": self.removed, "changed": self.changed}
        if summary := ", ".join(f"{count:,} {effect}" for effect, count in counts.items() if count):
            return f"Rows differ: {summary}; {self.unchanged:,} unchanged."
        within = f", {self.tolerated:,} of them within the tolerance" if self.tolerated else ""
        rows = f"The rows are the same: {self.rows_before:,} on each side{within}."
        return f"The columns differ. {rows}" if self.uncompared else rows
