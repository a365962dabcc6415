"""A diff's SQL, which is the same on every engine. Its scans do not grow with the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.diff import common_types
from sqlkit.diff.plan import Pair, Plan
from sqlkit.diff.result import Effect
from sqlkit.diff.tolerance import gap
from sqlkit.engines import Engine
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.tables import Column

ALIKE = "alike"
HASHES = ("old_hash", "new_hash")
_HASH, _SIDE, _ONE = "row_hash", "side", "one_key"


@dataclass(frozen=True)
class Slot:
    """A compared column, as scalars that every engine can group, order and take the greatest of."""

    number: int
    pair: Pair

    @property
    def value(self) -> str:
        return f"v{self.number}"

    @property
    def stray(self) -> str | None:
        """Holds the text of a value that the common type lacks."""
        strays = any(common_types.can_stray(self.pair.on(side).type, self.pair.common) for side in (0, 1))
        return f"s{self.number}" if strays else None

    @property
    def names(self) -> list[str]:
        return [self.value, self.stray] if self.stray else [self.value]

    @property
    def hashed(self) -> bool:
        return bool(pa.types.is_nested(self.pair.common) or pa.types.is_binary(self.pair.common))

    @property
    def is_number(self) -> bool:
        return common_types.is_number(self.pair.common)

    @property
    def flag(self) -> str:
        return f"differs{self.number}"

    @property
    def gap(self) -> str:
        return f"gap{self.number}"


class Queries:
    def __init__(self, plan: Plan, engine: Engine, sources: Sequence[build.Source]) -> None:
        self._plan, self.engine, self._sources = plan, engine, sources
        self.slots = [Slot(number, pair) for number, pair in enumerate(plan.compared)]
        by_name = {slot.pair.name: slot for slot in self.slots}
        self._keys = self.slots if plan.key is None else [by_name[name] for name in plan.key]
        keyed = {slot.number for slot in self._keys}
        self.values = [slot for slot in self.slots if slot.number not in keyed]
        self._key = _names(self._keys) or [_ONE]

    def totals(self) -> exp.Query:
        key = [_HASH] if self._plan.key is None else self._key
        values = {"key": build.columns(key), "row": build.columns(dict.fromkeys([*key, _HASH]))}
        return packaged_query(__file__, "totals").bind(values, {"both_sides": self._both_sides})

    def changes(self, repeated: bool) -> exp.Query:
        """One row: how many rows change, and for each column how many, and by how much at most."""
        changed = build.when(self._any_change(), build.literal(1), build.literal(0))
        outputs = [build.named(exp.Sum(this=changed), "changed")]
        for slot in self.values:
            outputs.append(build.named(exp.Sum(this=build.column(slot.flag)), slot.flag))
            if slot.is_number:
                outputs.append(build.named(exp.Max(this=build.column(slot.gap)), slot.gap))
        return _select(outputs, self._judged(repeated, with_gaps=True), self._has("changed"))

    def first(self, repeated: bool, effect: Effect | None, column: str | None, limit: int) -> exp.Query:
        """The hashes of the first pairs that differ, and their flags. Tolerated pairs come after them."""
        effect = "changed" if column else effect
        flags = [build.column(slot.flag) > 0 for slot in self.values if slot.pair.name == column]
        differs = flags[0] if flags else exp.or_(self._has("changed").not_(), self._any_change())
        # In a WHERE, Trino would compile the tests of all columns into one method, and that has a limit.
        alike = build.named(build.when(differs, build.literal(0), build.literal(1)), ALIKE)
        # The order of masked values would tell something of them.
        order = _names([slot for slot in self._keys if slot.pair.name.lower() not in self._plan.sensitive])
        order += ["place"] * repeated
        outputs = [
            alike,
            *build.columns([*order, *(slot.flag for slot in self.values)]),
            *(build.named(build.text(build.column(name)), name) for name in HASHES),
        ]
        query = _select(
            outputs, self._judged(repeated, with_gaps=False), self._has(effect) if effect else None
        )
        query = query.order_by(*_ascending([ALIKE, *order, *HASHES]), copy=False)
        return query.limit(limit, copy=False)

    def rows(self, side: int, hashes: Sequence[str], repeated: bool) -> exp.Query:
        """The rows with these hashes, each once, as that side has them."""
        text, shown = build.text(build.column(_HASH)), build.columns(f"r{s.number}" for s in self.slots)
        outputs = [build.named(text, _HASH), *shown]
        if not repeated:
            return _select(outputs, self._side(side, as_stored=True), build.is_in(text, hashes))
        by = [build.column(_HASH)]
        order = exp.Order(expressions=_ascending([_HASH]))
        copy = exp.Window(this=exp.RowNumber(), partition_by=by, order=order, over="OVER")
        numbered = _select(
            [*outputs, build.named(copy, "copy_number")],
            self._side(side, as_stored=True),
            build.is_in(text, hashes),
        )
        return _select([*by, *shown], numbered, build.column("copy_number").eq(1))

    @cached_property
    def _both_sides(self) -> exp.Query:
        rows = build.union_all(self._side(side) for side in (0, 1))
        if self._keys:
            return rows
        # Not a constant: beside a GROUP BY, Hive 2.3 has put one in the place of another column.
        return _select([exp.Star(), build.named(build.column(_SIDE) * 0, _ONE)], rows)

    def _side(self, side: int, as_stored: bool = False) -> exp.Query:
        engine, source = self.engine, self._sources[side]
        converted, scalars, hashed = [], [], []
        for slot in self.slots:
            column, common = slot.pair.on(side), slot.pair.common
            value = build.column(column.name)
            new: exp.Expr = value
            if engine.embedded or not pa.types.is_nested(common):
                new = common_types.converted(value, column.type, common)
            converted.append(build.named(new, slot.value))
            scalar = engine.row_hash([Column(slot.value, common)]) if slot.hashed else None
            scalars.append(build.named(scalar, slot.value) if scalar else build.column(slot.value))
            hashed.append(Column(slot.value, pa.int64() if slot.hashed else common))
            if slot.stray:
                strays = common_types.can_stray(column.type, common)
                text = common_types.stray_text(value, column.type, new) if strays else build.text(exp.null())
                converted.append(build.named(text, slot.stray))
                scalars.append(build.column(slot.stray))
                hashed.append(Column(slot.stray, pa.string()))
        shown = [f"r{slot.number}" for slot in self.slots] if as_stored else []
        converted += map(build.named, build.columns(slot.pair.on(side).name for slot in self.slots), shown)
        rows: exp.Query = build.select(converted, source)
        if any(slot.hashed for slot in self.slots):
            rows = _select([*scalars, *build.columns(shown)], rows)
        kept = build.columns(shown or _names(self.slots))
        marks = [build.named(engine.row_hash(hashed), _HASH), build.named(build.literal(side), _SIDE)]
        return _select([*kept, *marks], rows)

    def _pairs(self, repeated: bool) -> exp.Query:
        slots = build.columns([*self._key, *_names(self.values)], "r")
        rows = packaged_query(__file__, "odd_rows").bind({"slots": slots}, {"both_sides": self._both_sides})
        by = build.columns(self._key)
        if repeated:
            # Numbers come last, so that a small change in one leaves the order as it is.
            order = _names(sorted(self.values, key=lambda slot: (slot.hashed, slot.is_number)))
            values = {"key": by, "order": _ascending(order or [_SIDE])}
            rows = packaged_query(__file__, "placed_rows").bind(values, {"odd_rows": rows})
            by = [*by, build.column("place")]
        outputs = list(by)
        for side, prefix in enumerate(("old_", "new_")):
            for name, alias in ((_HASH, "hash"), *((name, name) for name in _names(self.values))):
                own = build.when(build.column(_SIDE).eq(side), build.column(name))
                outputs.append(build.named(exp.Max(this=own), prefix + alias))
        return _select(outputs, rows).group_by(*by, copy=False)

    def _judged(self, repeated: bool, with_gaps: bool) -> exp.Query:
        outputs = build.columns([*self._key, *["place"] * repeated, *HASHES])
        for slot in self.values:
            old, new = _both(slot.value)
            alike: list[exp.Expr] = [old.eq(new), old.is_(exp.null()).and_(new.is_(exp.null()))]
            if pa.types.is_floating(slot.pair.common):
                # On Trino, NaN is not NaN.
                alike.append(old.neq(old).and_(new.neq(new)))
            if slot.is_number and self._plan.tolerance:
                alike.append(self._plan.tolerance.covers(old, new, slot.pair.common))
            same: exp.Expr = exp.or_(*alike, copy=False)
            if slot.stray:
                same = exp.and_(same, *(each.is_(exp.null()) for each in _both(slot.stray)), copy=False)
            outputs.append(build.named(build.when(same, build.literal(0), build.literal(1)), slot.flag))
            if slot.is_number and with_gaps:
                outputs.append(build.named(gap(old, new, slot.pair.common), slot.gap))
        return _select(outputs, self._pairs(repeated))

    def _any_change(self) -> exp.Expr:
        return build.any_of([build.column(slot.flag) > 0 for slot in self.values] or [exp.false()])

    @staticmethod
    def _has(effect: Effect) -> exp.Expr:
        no_old, no_new = (build.column(name).is_(exp.null()) for name in HASHES)
        return {"added": no_old, "removed": no_new, "changed": no_old.not_().and_(no_new.not_())}[effect]


def _select(outputs: list[exp.Expr], rows: exp.Query, where: exp.Expr | None = None) -> exp.Select:
    """As `build.select`, but it takes `rows` for its own: with hundreds of columns, copies take seconds."""
    query = build.select(outputs, "t", where)
    return query.from_(rows.subquery("t", copy=False), copy=False)


def _names(slots: Sequence[Slot]) -> list[str]:
    return [name for slot in slots for name in slot.names]


def _both(name: str) -> list[exp.Expr]:
    return build.columns([f"old_{name}", f"new_{name}"])


def _ascending(names: Sequence[str]) -> list[exp.Expr]:
    return [exp.Ordered(this=build.column(name), nulls_first=True) for name in names]
