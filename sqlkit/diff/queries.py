"""Build the SQL of a diff. It is the same on every engine, and more columns need no more scans.

Side 0 is before and side 1 is after. Rows with equal hashes cancel out, and the rest are paired by key.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.diff.common_types import convert, may_not_fit, unconverted_text
from sqlkit.diff.plan import ColumnPair, DiffPlan
from sqlkit.diff.result import Effect
from sqlkit.diff.tolerance import difference
from sqlkit.engines import Engine
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column
from sqlkit.sql.types import is_number

ALIKE = "alike"
HASHES = ("old_hash", "new_hash")
_HASH, _SIDE, _CONSTANT_KEY = "row_hash", "side", "one_key"


@dataclass(frozen=True)
class ComparedColumn:
    """The SQL aliases of one compared column. They hold scalars, which every engine can group and sort."""

    number: int
    pair: ColumnPair

    @property
    def value(self) -> str:
        return f"v{self.number}"

    @property
    def unconverted(self) -> str | None:
        """The alias for the text of a value that does not fit the common type, if there can be one."""
        needed = any(may_not_fit(self.pair.on_side(side).type, self.pair.common_type) for side in (0, 1))
        return f"s{self.number}" if needed else None

    @property
    def flag(self) -> str:
        return f"differs{self.number}"

    @property
    def difference(self) -> str:
        return f"gap{self.number}"

    @property
    def is_hashed(self) -> bool:
        return bool(pa.types.is_nested(self.pair.common_type) or pa.types.is_binary(self.pair.common_type))

    @property
    def is_number(self) -> bool:
        return is_number(self.pair.common_type)


class DiffQueries:
    """Builds the queries for one plan, over two sources that are on one engine. `comparison` runs them."""

    def __init__(self, plan: DiffPlan, engine: Engine, sources: Sequence[build.Source]) -> None:
        self.plan, self.engine, self._sources = plan, engine, sources
        self.columns = [ComparedColumn(number, pair) for number, pair in enumerate(plan.compared)]
        by_name = {column.pair.name: column for column in self.columns}
        self._key_columns = self.columns if plan.key is None else [by_name[name] for name in plan.key]
        in_key = {column.number for column in self._key_columns}
        self.value_columns = [column for column in self.columns if column.number not in in_key]
        self._key = _aliases(self._key_columns) or [_CONSTANT_KEY]

    def totals(self) -> exp.Query:
        """Count the rows of each side, and those that are added, removed and paired."""
        key = [_HASH] if self.plan.key is None else self._key
        values = {"key": build.columns(key), "row": build.columns(dict.fromkeys([*key, _HASH]))}
        return packaged_query(__file__, "totals").bind(values, {"both_sides": self._both_sides})

    def change_counts(self, keys_repeat: bool) -> exp.Query:
        """Count the changed rows, in all and for each column, and find each number's largest difference."""
        changed = build.when(self._any_change(), build.literal(1), build.literal(0))
        outputs = [build.named(exp.Sum(this=changed), "changed")]
        for column in self.value_columns:
            outputs.append(build.named(exp.Sum(this=build.column(column.flag)), column.flag))
            if column.is_number:
                outputs.append(build.named(exp.Max(this=build.column(column.difference)), column.difference))
        pairs = self._flagged_pairs(keys_repeat, with_differences=True)
        return _select(outputs, pairs, _has_effect("changed"))

    def first_pairs(
        self, keys_repeat: bool, effect: Effect | None, changed_in: str | None, limit: int
    ) -> exp.Query:
        """Select the hashes and flags of the first pairs that differ. Tolerated pairs come after them."""
        effect = "changed" if changed_in else effect
        flags = [build.column(c.flag) > 0 for c in self.value_columns if c.pair.name == changed_in]
        differs = flags[0] if flags else exp.or_(_has_effect("changed").not_(), self._any_change())
        # In a WHERE, Trino would compile the tests of all columns into one method, which has a size limit.
        alike = build.named(build.when(differs, build.literal(0), build.literal(1)), ALIKE)
        # Sorting by a masked column would reveal something about its values.
        order = _aliases([c for c in self._key_columns if c.pair.name.lower() not in self.plan.sensitive])
        order += ["place"] * keys_repeat
        outputs = [
            alike,
            *build.columns([*order, *(column.flag for column in self.value_columns)]),
            *(build.named(build.text(build.column(name)), name) for name in HASHES),
        ]
        pairs = self._flagged_pairs(keys_repeat, with_differences=False)
        query = _select(outputs, pairs, _has_effect(effect) if effect else None)
        sort = _ascending if self.plan.nulls_first else build.columns
        return query.order_by(*sort([ALIKE, *order, *HASHES]), copy=False).limit(limit, copy=False)

    def rows_with_hashes(self, side: int, hashes: Sequence[str], keys_repeat: bool) -> exp.Query:
        """Select one row for each of these hashes, with the values as that side stores them."""
        text, stored = build.text(build.column(_HASH)), build.columns(f"r{c.number}" for c in self.columns)
        outputs, rows = [build.named(text, _HASH), *stored], self._hashed_rows(side, as_stored=True)
        if not keys_repeat:
            return _select(outputs, rows, build.is_in(text, hashes))
        by = [build.column(_HASH)]
        order = exp.Order(expressions=_ascending([_HASH]))
        copy_number = exp.Window(this=exp.RowNumber(), partition_by=by, order=order, over="OVER")
        copies = _select([*outputs, build.named(copy_number, "copy_number")], rows, build.is_in(text, hashes))
        return _select([*by, *stored], copies, build.column("copy_number").eq(1))

    @cached_property
    def _both_sides(self) -> exp.Query:
        rows = build.union_all(self._hashed_rows(side) for side in (0, 1))
        if self._key_columns:
            return rows
        # Not a literal: beside a GROUP BY, Hive 2.3 has put a literal in the place of another column.
        return _select([exp.Star(), build.named(build.column(_SIDE) * 0, _CONSTANT_KEY)], rows)

    def _hashed_rows(self, side: int, as_stored: bool = False) -> exp.Query:
        """Select one side's rows with their hash. Values are in the common types, unless `as_stored`."""
        engine = self.engine
        converted, scalars, hashed = [], [], []
        for column in self.columns:
            stored, common = column.pair.on_side(side), column.pair.common_type
            value = build.column(stored.name)
            new: exp.Expr = value
            if engine.capabilities.converts_nested_values or not pa.types.is_nested(common):
                new = convert(value, stored.type, common)
            converted.append(build.named(new, column.value))
            scalar = engine.row_hash([Column(column.value, common)]) if column.is_hashed else None
            scalars.append(build.named(scalar, column.value) if scalar else build.column(column.value))
            hashed.append(Column(column.value, pa.int64() if column.is_hashed else common))
            if alias := column.unconverted:
                is_lossy = may_not_fit(stored.type, common)
                text = unconverted_text(value, stored.type, new) if is_lossy else build.text(exp.null())
                converted.append(build.named(text, alias))
                scalars.append(build.column(alias))
                hashed.append(Column(alias, pa.string()))
        stored_aliases = [f"r{column.number}" for column in self.columns] if as_stored else []
        stored_values = build.columns(column.pair.on_side(side).name for column in self.columns)
        converted += map(build.named, stored_values, stored_aliases)
        rows: exp.Query = build.select(converted, self._sources[side])
        if any(column.is_hashed for column in self.columns):
            rows = _select([*scalars, *build.columns(stored_aliases)], rows)
        outputs = build.columns(stored_aliases or _aliases(self.columns))
        outputs += [build.named(engine.row_hash(hashed), _HASH), build.named(build.literal(side), _SIDE)]
        return _select(outputs, rows)

    def _pairs(self, keys_repeat: bool) -> exp.Query:
        """Select the rows that do not cancel out, with the old and the new row of a key side by side."""
        values = {"columns": build.columns([*self._key, *_aliases(self.value_columns)], "r")}
        rows = packaged_query(__file__, "unmatched_rows").bind(values, {"both_sides": self._both_sides})
        by = build.columns(self._key)
        if keys_repeat:
            # Numbers come last, so that a small change in one leaves the order as it is.
            order = _aliases(sorted(self.value_columns, key=lambda c: (c.is_hashed, c.is_number)))
            values = {"key": by, "order": _ascending(order or [_SIDE])}
            rows = packaged_query(__file__, "numbered_rows").bind(values, {"unmatched_rows": rows})
            by = [*by, build.column("place")]
        outputs = list(by)
        for side, prefix in enumerate(("old_", "new_")):
            for name, alias in ((_HASH, "hash"), *((name, name) for name in _aliases(self.value_columns))):
                value = build.when(build.column(_SIDE).eq(side), build.column(name))
                outputs.append(build.named(exp.Max(this=value), prefix + alias))
        return _select(outputs, rows).group_by(*by, copy=False)

    def _flagged_pairs(self, keys_repeat: bool, with_differences: bool) -> exp.Query:
        """Select the pairs, with a flag for each column that is 1 where the values differ."""
        outputs = build.columns([*self._key, *["place"] * keys_repeat, *HASHES])
        for column in self.value_columns:
            (old, new), common = _old_and_new(column.value), column.pair.common_type
            equal: list[exp.Expr] = [old.eq(new), old.is_(exp.null()).and_(new.is_(exp.null()))]
            if pa.types.is_floating(common):
                # On Trino, NaN is not equal to NaN.
                equal.append(old.neq(old).and_(new.neq(new)))
            if column.is_number and self.plan.tolerance:
                equal.append(self.plan.tolerance.covers(old, new, common))
            same: exp.Expr = exp.or_(*equal, copy=False)
            if alias := column.unconverted:
                same = exp.and_(same, *(text.is_(exp.null()) for text in _old_and_new(alias)), copy=False)
            outputs.append(build.named(build.when(same, build.literal(0), build.literal(1)), column.flag))
            if column.is_number and with_differences:
                outputs.append(build.named(difference(old, new, common), column.difference))
        return _select(outputs, self._pairs(keys_repeat))

    def _any_change(self) -> exp.Expr:
        return build.any_of([build.column(column.flag) > 0 for column in self.value_columns] or [exp.false()])


def _has_effect(effect: Effect) -> exp.Expr:
    no_old, no_new = (build.column(name).is_(exp.null()) for name in HASHES)
    return {"added": no_old, "removed": no_new, "changed": no_old.not_().and_(no_new.not_())}[effect]


def _select(outputs: list[exp.Expr], rows: exp.Query, where: exp.Expr | None = None) -> exp.Select:
    """Do what `build.select` does, without copying `rows`: with hundreds of columns, copies take seconds."""
    query = build.select(outputs, "t", where)
    return query.from_(rows.subquery("t", copy=False), copy=False)


def _aliases(columns: Sequence[ComparedColumn]) -> list[str]:
    return [alias for column in columns for alias in (column.value, column.unconverted) if alias]


def _old_and_new(alias: str) -> list[exp.Expr]:
    return build.columns([f"old_{alias}", f"new_{alias}"])


def _ascending(names: Sequence[str]) -> list[exp.Expr]:
    return [exp.Ordered(this=build.column(name), nulls_first=True) for name in names]
