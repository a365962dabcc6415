"""Decide which columns a diff compares, and by which key it pairs the rows."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from sqlkit.diff.common_types import common_type
from sqlkit.diff.sides import DiffSide
from sqlkit.diff.tolerance import Tolerance
from sqlkit.errors import InputError
from sqlkit.sql.tables import Column


@dataclass(frozen=True)
class ColumnPair:
    """One column as each side has it. It is None on a side that lacks it."""

    name: str
    before: Column | None
    after: Column | None
    common_type: pa.DataType | None
    """None if the column cannot be compared."""

    def on_side(self, side: int) -> Column:
        """Return the column before (side 0) or after (side 1)."""
        column = (self.before, self.after)[side]
        assert column
        return column


@dataclass(frozen=True)
class DiffPlan:
    """How two sides are compared. `DiffQueries` turns it into SQL."""

    labels: tuple[str, str]
    pairs: list[ColumnPair]
    key: list[str] | None
    """Empty if the selected partitions are the whole key. With None, whole rows are matched."""
    tolerance: Tolerance
    sensitive: set[str]
    """In lower case. A column that either side marks is masked on both."""
    nulls_first: bool = True
    """Sort NULL keys first. If False, they are sorted as the engine does by default."""

    @property
    def compared(self) -> list[ColumnPair]:
        return [pair for pair in self.pairs if pair.common_type is not None]


def plan_diff(
    before: DiffSide, after: DiffSide, key: Iterable[str] | None, ignore: Iterable[str], tolerance: Tolerance
) -> DiffPlan:
    """Match the sides' columns by name. If `key` is None, use a side's default key if both have it."""

    def resolve(name: str) -> str:
        return (after.table.find(name) or before.table.column(name)).name.lower()

    sides = (before, after)
    fixed = {name.lower() for side in sides for name in side.fixed_columns}
    ignored = set(map(resolve, ignore))
    names = {name.lower(): name for name in (*before.table.names, *after.table.names)}
    pairs = [_pair_column(name, before, after) for name in names if name not in fixed | ignored]
    compared = {pair.name.lower(): pair.name for pair in pairs if pair.common_type is not None}
    if not compared:
        raise InputError(f"{before.label} and {after.label} have no column that can be compared.")
    if key is None:
        usable = (s.key for s in sides if s.key and {name.lower() for name in s.key} <= {*compared, *fixed})
        key = next(usable, [])
    key_names = list(dict.fromkeys(map(resolve, key)))
    for name in (name for name in key_names if name not in compared and name not in fixed):
        reason = "it is ignored" if name in ignored else "its types cannot be compared"
        reason = next((f"{side.label} lacks it" for side in sides if not side.table.find(name)), reason)
        raise InputError(f"{names[name]} cannot be in the key: {reason}.")
    if tolerance and not key_names:
        raise InputError("A tolerance needs a key, by which to pair the rows.")
    return DiffPlan(
        (before.label, after.label),
        pairs,
        [compared[name] for name in key_names if name in compared] if key_names else None,
        tolerance,
        {name.lower() for side in sides for name in side.sensitive},
    )


def _pair_column(name: str, before: DiffSide, after: DiffSide) -> ColumnPair:
    old, new = before.table.find(name), after.table.find(name)
    defined_name = next(column.name for column in (old, new) if column)
    return ColumnPair(defined_name, old, new, common_type(old.type, new.type) if old and new else None)
