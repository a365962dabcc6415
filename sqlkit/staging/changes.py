"""What a step would write. The ledger stores these."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from sqlkit.engines import Replacement
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.sql.slices import Partition, Slice, partition_label
from sqlkit.sql.tables import Table, parse_columns
from sqlkit.sql.types import type_name
from sqlkit.staging.diff import Diff

Status = Literal[
    "changed",
    "unchanged",
    "no data",
    "blocked",
    "failed",
    "skipped",
    "left alone",
    "adopted",
    "differs",
    "same",
]
Version = Literal["old", "new"]
VIEW_MARK = "sqlkit_view_"


class Outcome(Struct, omit_defaults=True):
    partition: str
    status: Status
    reason: str = ""


class TrackedSource(Struct, frozen=True):
    """Rows that a preview read, and their fingerprint at the time."""

    table: str
    condition: str | None
    fingerprint: str


class Change(Struct, omit_defaults=True):
    """A slice of a table, with a copy of its old rows and of its new ones."""

    name: str
    columns: list[tuple[str, str]]
    """Names and types as they were, since a table's definition can change."""
    partition_by: tuple[str, ...]
    slice: Slice
    old: str
    new: str
    key: list[str] = []
    diffs: list[Diff] = []
    other_rows: int = 0
    """For a slice of keys: the table's rows outside it."""
    bookkeeping: bool = False
    """The table is sqlkit's own, so the change is neither guarded nor counted."""
    absent_before: list[Partition] = []
    absent_after: list[Partition] = []
    of_files: bool = False
    """Each partition stands for a landing file, which any other of its name may replace."""
    copy: bool = False
    """The table is kept filled with the target's rows, which are not counted twice."""
    overwritable: bool = False
    our_names: dict[str, str] = {}
    """The stored columns that tables/ calls otherwise."""
    rest: str | None = None
    """While a cluster rewrites a whole table for a slice of keys: the copy of its other rows."""

    @classmethod
    def of(cls, table: Table, slice: Slice, old: str, new: str, key: Sequence[str], **marks: Any) -> "Change":
        columns = [(column.name, type_name(column.type)) for column in table.columns]
        marks["overwritable"] = table.overwritable
        return cls(table.name, columns, table.partition_by, slice, old, new, list(key), **marks)

    @property
    def table(self) -> Table:
        columns = parse_columns(tuple(self.columns))
        return Table(self.name, columns, self.partition_by, overwritable=self.overwritable)

    @property
    def is_user_data(self) -> bool:
        """Whether these are the user's rows, which a run guards, counts and shows."""
        return not (self.bookkeeping or self.of_files or self.copy)

    @property
    def differs(self) -> bool:
        return any(diff.differs for diff in self.diffs)

    def stored(self) -> exp.Query:
        """The rows of the table that a write of this change touches."""
        return (Slice() if self.rest else self.slice).rows(self.table)

    def kept(self, side: Version) -> exp.Query:
        """What `stored` gives before the write, or after it."""
        return self.slice.all_rows(self.table, self.old if side == "old" else self.new, self.rest)

    def replacement(self) -> Replacement:
        filled = {diff.partition for diff in self.diffs if diff.after}
        empty = [p for p in self.slice.partitions or () if partition_label(p) not in filled]
        absent = set(self.absent_after)
        emptied, dropped = [p for p in empty if p not in absent], [p for p in empty if p in absent]
        return Replacement(self.table, self.slice, self.new, emptied, dropped, self.rest)

    def reversed(self) -> "Change":
        diffs = [Diff(d.partition, d.after, d.before, d.removed, d.changed, d.added) for d in self.diffs]
        for diff, original in zip(diffs, self.diffs, strict=True):
            diff.totals = {name: (after, before) for name, (before, after) in original.totals.items()}
        return replace(
            self,
            old=self.new,
            new=self.old,
            diffs=diffs,
            absent_before=self.absent_after,
            absent_after=self.absent_before,
        )


class ViewChange(Struct):
    """A view's old and new HiveQL; None where there is no view."""

    name: str
    old: str | None
    new: str | None

    def reversed(self) -> "ViewChange":
        return ViewChange(self.name, self.new, self.old)

    @property
    def query(self) -> exp.Query | None:
        return parse_sql_file(self.new, f"The view {self.name}").query if self.new else None


def view_mark(text: str | None) -> str | None:
    """Which of sqlkit's definitions a view has: '' for someone else's, and None for no view."""
    # The outermost alias comes last.
    return None if text is None else ["", *re.findall(VIEW_MARK + "([0-9a-f]{16})", text)][-1]
