"""Carry out a diff: its counts first, and then as many rows as are asked for."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.diff.plan import Pair, Plan, plan_diff
from sqlkit.diff.queries import ALIKE, HASHES, Queries, Slot
from sqlkit.diff.result import ColumnDiff, Effect, RowDiff, TableDiff
from sqlkit.diff.sides import DiffEngines, Side, Warehouse, run_sides, table_side
from sqlkit.diff.tolerance import Tolerance
from sqlkit.engines import connect
from sqlkit.errors import EngineError, InputError
from sqlkit.masking import mask_columns
from sqlkit.output.text import join_names
from sqlkit.project import Connection
from sqlkit.runs.report import Report
from sqlkit.sql.rewriting.render import abridge, indent_sql
from sqlkit.sql.tables import Column, Table
from sqlkit.tasks.base import When

MAX_ROWS = 10_000
_MOST_NAMED = 8
_SCRATCH = "sqlkit_diffs"
Fetch = Callable[[exp.Query], pa.Table]


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    result: TableDiff
    repeated: bool
    sent: list[str]
    dialect: str
    made_at: float = field(default_factory=time.monotonic)

    @property
    def statements(self) -> list[str]:
        return [indent_sql(abridge(sql), self.dialect) for sql in self.sent]

    def rows(
        self, engines: DiffEngines, limit: int, effect: Effect | None = None, column: str | None = None
    ) -> list[RowDiff]:
        """The first rows that differ, or only those with this effect, or with a change in this column."""
        found = self.result
        if not limit or not (
            getattr(found, effect) if effect else found.added + found.removed + found.changed
        ):
            return []
        with _site(self.plan, engines) as (queries, fetch):
            first = fetch(queries.first(self.repeated, effect, column, limit))
            pairs = [pair for pair in first.to_pylist() if not pair[ALIKE]]
            sides = [self._by_hash(queries, fetch, side, pairs) for side in (0, 1)]
        rows = []
        for pair in pairs:
            before, after = (side.get(pair[name]) for side, name in zip(sides, HASHES, strict=True))
            changed = [slot.pair.name for slot in queries.values if before and after and pair[slot.flag]]
            verb: Effect = "changed" if before and after else "added" if after else "removed"
            rows.append(RowDiff(verb, before, after, changed))
        return rows

    def _by_hash(
        self, queries: Queries, fetch: Fetch, side: int, pairs: list[dict[str, Any]]
    ) -> dict[str, dict[str, Any]]:
        if not (hashes := sorted({pair[HASHES[side]] for pair in pairs} - {None})):
            return {}
        rows = fetch(queries.rows(side, hashes, self.repeated))
        if sorted(rows[0].to_pylist()) != hashes:
            raise EngineError(f"{self.plan.sides[side].label} changed while it was compared. Try again.")
        named = rows.remove_column(0).rename_columns([pair.name for pair in self.plan.compared])
        values = mask_columns(named, self.plan.sensitive).to_pylist(maps_as_pydicts="lossy")
        return dict(zip(rows[0].to_pylist(), values, strict=True))


def compare(plan: Plan, engines: DiffEngines) -> Comparison:
    before, after = plan.sides
    sent: list[str] = []
    with _site(plan, engines) as (queries, fetch):
        queries.engine.on_statement = lambda sql, seconds: sent.append(sql)
        totals = {name: int(count or 0) for name, count in fetch(queries.totals()).to_pylist()[0].items()}
        repeated = bool(totals["repeated_before"] or totals["repeated_after"])
        changes = fetch(queries.changes(repeated)).to_pylist()[0] if totals["paired"] else {}
    if before.narrowed and not totals["rows_before"] + totals["rows_after"]:
        raise InputError(f"There is nothing to compare: neither {before.label} nor {after.label} has rows.")
    slots = {slot.pair.name: slot for slot in queries.slots}
    changed = int(changes.get("changed") or 0)
    found = TableDiff(
        before.label,
        after.label,
        plan.key or [],
        rows_before=totals["rows_before"],
        rows_after=totals["rows_after"],
        added=totals["added"],
        removed=totals["removed"],
        changed=changed,
        tolerated=totals["paired"] - changed,
        columns=[_column_diff(plan, pair, slots.get(pair.name), changes) for pair in plan.pairs],
        notes=list(_notes(plan, totals)),
        schemas=(_schema(plan, 0), _schema(plan, 1)),
    )
    return Comparison(plan, found, repeated, sent, queries.engine.dialect)


@contextmanager
def _site(plan: Plan, engines: DiffEngines) -> Iterator[tuple[Queries, Fetch]]:
    """The engine that has both sides. Fetched rows are lent to a DuckDB, which stores none of them."""
    first = plan.sides[0]
    if first.fetched is None:
        with engines.using(first.warehouse.engine(first.kept)) as engine:
            yield (
                Queries(plan, engine, [s.rows for s in plan.sides]),
                lambda q: first.warehouse.read(q, engine),
            )
        return
    project = first.warehouse.project()
    project.connections[_SCRATCH] = Connection()
    names = ["fetched.before", "fetched.after"]
    with engines.using(connect(project, _SCRATCH)) as engine, ExitStack() as lent:
        for name, side in zip(names, plan.sides, strict=True):
            lent.enter_context(engine.register_table(Table(name, ()), side.fetched))
        yield Queries(plan, engine, names), engine.query


def _column_diff(plan: Plan, pair: Pair, slot: Slot | None, changes: Mapping[str, Any]) -> ColumnDiff:
    types = _spelt(pair.before), _spelt(pair.after)
    if not slot:
        return ColumnDiff(pair.name, *types, None)
    largest = None if pair.name.lower() in plan.sensitive else changes.get(slot.gap)
    # A difference of doubles has noise in its last digits.
    return ColumnDiff(
        pair.name, *types, int(changes.get(slot.flag) or 0), float(f"{largest:.9g}") if largest else None
    )


def _schema(plan: Plan, side: int) -> pa.Schema:
    return pa.schema(
        (pair.name, pa.string() if pair.name.lower() in plan.sensitive else pair.on(side).type)
        for pair in plan.compared
    )


def _spelt(column: Column | None) -> str | None:
    return column.formatted_type.lower() if column else None


def _notes(plan: Plan, totals: Mapping[str, int]) -> Iterator[str]:
    if plan.key is None:
        yield "With no key, whole rows are matched: a row that changes counts as one removed and one added."
    for side, when, other in zip(plan.sides, ("before", "after"), ("after", "before"), strict=True):
        if side.narrowed and not totals[f"rows_{when}"]:
            yield f"{side.label} has no rows."
        if own := [pair.name for pair in plan.pairs if not getattr(pair, other)]:
            yield f"Only {side.label} has {join_names(own, _MOST_NAMED)}; not compared."
        if plan.key is not None and (count := totals[f"repeated_{when}"]):
            yield (
                f"{count:,} {'key has' if count == 1 else 'keys have'} several rows in {side.label}. "
                "Equal rows are matched first, and the others in the order of their values."
            )
    for comparable, ending in ((False, "; not compared"), (True, "; compared by value")):
        retyped = [
            f"{pair.name} ({_spelt(pair.before)} to {_spelt(pair.after)})"
            for pair in plan.pairs
            if pair.before and pair.after and _spelt(pair.before) != _spelt(pair.after)
            if (pair.common is not None) == comparable
        ]
        if retyped:
            yield f"The type changes for {join_names(retyped, _MOST_NAMED)}{ending}."


@dataclass(frozen=True)
class DiffRequest:
    table: str | None = None
    other: str | None = None
    partition: When | None = None
    other_partition: When | None = None
    other_connection: str | None = None
    first: When | None = None
    last: When | None = None
    run: int | None = None
    key: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    tolerance: Tolerance = Tolerance()  # noqa: RUF009

    def compare(
        self,
        here: Warehouse,
        on: Callable[[str], Warehouse],
        report: Callable[[int], Report],
        engines: DiffEngines,
    ) -> Comparison:
        """`on` opens the workspace on another connection."""
        if self.run is None:
            sides = self._table_sides(
                here, on(self.other_connection) if self.other_connection else here, engines
            )
        elif self != DiffRequest(run=self.run, key=self.key, ignore=self.ignore, tolerance=self.tolerance):
            raise InputError("A run says what is compared; it takes no table, partition or other connection.")
        else:
            found = report(self.run)
            sides = run_sides(on(found.run.connection), found)
        return compare(plan_diff(*sides, engines, self.key, self.ignore, self.tolerance), engines)

    def _table_sides(self, here: Warehouse, there: Warehouse, engines: DiffEngines) -> tuple[Side, Side]:
        if not self.table:
            raise InputError("Say what to compare: a table, or a run.")
        if self.partition is None and self.other_partition is not None:
            raise InputError("The other partition needs a first one to be compared with.")
        if self.partition is not None and (self.first, self.last) != (None, None):
            raise InputError("Give either partitions or a range.")
        second = self.partition if self.other_partition is None else self.other_partition
        before = table_side(here, engines, self.table, self.partition, self.first, self.last)
        after = table_side(there, engines, self.other or before.table.name, second, self.first, self.last)
        if (here.connection, before.label) == (there.connection, after.label):
            raise InputError(f"Both sides are {before.label}. Name another table, partition or connection.")
        return before, after


def column_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from text with commas."""
    texts = [given] if isinstance(given, str) else given
    return tuple(name for text in texts for part in text.split(",") if (name := part.strip(" `")))
