"""Carry out a diff: its counts first, and then as many rows as are asked for."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.diff.connections import Connections
from sqlkit.diff.plan import Pair, Plan
from sqlkit.diff.queries import ALIKE, HASHES, Queries, Slot
from sqlkit.diff.result import ColumnDiff, Effect, RowDiff, TableDiff
from sqlkit.engines import connect
from sqlkit.errors import EngineError, InputError
from sqlkit.masking.values import masked
from sqlkit.output.text import join_names
from sqlkit.project import Connection
from sqlkit.sql.rewriting.render import abridge, indent_sql
from sqlkit.sql.tables import Column, Table

MOST_ROWS = 10_000
_MOST_NAMED = 8
_SCRATCH = "sqlkit_diffs"
Fetch = Callable[[exp.Query], pa.Table]


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    found: TableDiff
    repeated: bool
    sent: list[str]
    dialect: str
    made_at: float = field(default_factory=time.monotonic)

    @property
    def statements(self) -> list[str]:
        return [indent_sql(abridge(sql), self.dialect) for sql in self.sent]

    def rows(
        self, links: Connections, limit: int, effect: Effect | None = None, column: str | None = None
    ) -> list[RowDiff]:
        """The first rows that differ, or only those with this effect, or with a change in this column."""
        found = self.found
        if not limit or not (
            getattr(found, effect) if effect else found.added + found.removed + found.changed
        ):
            return []
        with _site(self.plan, links) as (queries, fetch):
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
        values = masked(named, self.plan.sensitive).to_pylist(maps_as_pydicts="lossy")
        return dict(zip(rows[0].to_pylist(), values, strict=True))


def compare(plan: Plan, links: Connections) -> Comparison:
    before, after = plan.sides
    sent: list[str] = []
    with _site(plan, links) as (queries, fetch):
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
def _site(plan: Plan, links: Connections) -> Iterator[tuple[Queries, Fetch]]:
    """The engine that has both sides. Fetched rows are lent to a DuckDB, which stores none of them."""
    first = plan.sides[0]
    if first.fetched is None:
        with links.using(first.warehouse.engine(first.kept)) as engine:
            yield (
                Queries(plan, engine, [s.rows for s in plan.sides]),
                lambda q: first.warehouse.read(q, engine),
            )
        return
    project = first.warehouse.project()
    project.connections[_SCRATCH] = Connection()
    names = ["fetched.before", "fetched.after"]
    with links.using(connect(project, _SCRATCH)) as engine, ExitStack() as lent:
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
