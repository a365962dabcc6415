"""Run a diff: count the differences first, and then list as many rows as the caller wants."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.diff.common_types import has_inner_map
from sqlkit.diff.plan import ColumnPair, DiffPlan, plan_diff
from sqlkit.diff.queries import ALIKE, HASHES, ComparedColumn, DiffQueries
from sqlkit.diff.result import ColumnDiff, Effect, RowDiff, TableDiff
from sqlkit.diff.sides import DiffEngines, DiffSide, WorkspaceReader, run_sides, table_side
from sqlkit.diff.tolerance import Tolerance
from sqlkit.engines import connect
from sqlkit.errors import EngineError, InputError
from sqlkit.masking import mask_columns
from sqlkit.output.text import join_names
from sqlkit.project import Connection
from sqlkit.runs.report import Report
from sqlkit.sql import build
from sqlkit.sql.rewriting.render import abridge, indent_sql
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import Fetch
from sqlkit.tasks.base import When

MAX_ROWS = 10_000
MAX_FETCHED_CELLS = 10_000_000
_MAX_NAMES = 8
_SCRATCH_CONNECTION = "sqlkit_diffs"


@dataclass(frozen=True)
class Comparison:
    """A diff whose counts are known. The API and the diff page call `rows` on it to list the details."""

    result: TableDiff
    plan: DiffPlan
    sides: Sequence[DiffSide]
    fetched: Sequence[pa.Table]
    """Each side's rows, if they are compared on this machine."""
    keys_repeat: bool
    sent_sql: list[str]
    dialect: str
    made_at: float = field(default_factory=time.monotonic)

    @property
    def statements(self) -> list[str]:
        return [indent_sql(abridge(sql), self.dialect) for sql in self.sent_sql]

    def rows(
        self, engines: DiffEngines, limit: int, effect: Effect | None = None, column: str | None = None
    ) -> list[RowDiff]:
        """Return the first rows that differ: of any kind, with this effect, or changed in this column."""
        result = self.result
        count = getattr(result, effect) if effect else result.added + result.removed + result.changed
        if not limit or not count:
            return []
        with _open_engine(self.plan, self.sides, self.fetched, engines) as (queries, fetch):
            return differing_rows(queries, fetch, limit, self.keys_repeat, effect, column)


@dataclass(frozen=True)
class DiffRequest:
    """The arguments of a diff, as the API and the diff page collect them. It can be a cache key."""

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
        workspace: WorkspaceReader,
        open_on: Callable[[str], WorkspaceReader],
        get_report: Callable[[int], Report],
        engines: DiffEngines,
    ) -> Comparison:
        """Count the differences. `open_on` opens the workspace on another connection."""
        if self.run is None:
            other = open_on(self.other_connection) if self.other_connection else workspace
            before, after = self._table_sides(workspace, other, engines)
        else:
            report = get_report(self.run)
            table = self.table if report.by_date else None
            if self != DiffRequest(
                table, run=self.run, key=self.key, ignore=self.ignore, tolerance=self.tolerance
            ):
                raise InputError(
                    "A run says what is compared; it takes no table, partition or other connection."
                )
            before, after = run_sides(open_on(report.run.connection), report, table)
        plan = plan_diff(before, after, self.key, self.ignore, self.tolerance)
        return _count_differences(plan, (before, after), engines)

    def _table_sides(
        self, workspace: WorkspaceReader, other: WorkspaceReader, engines: DiffEngines
    ) -> list[DiffSide]:
        if not self.table:
            raise InputError("Say what to compare: a table, or a run.")
        if self.partition is None and self.other_partition is not None:
            raise InputError("The other partition needs a first one to be compared with.")
        if self.partition is not None and (self.first, self.last) != (None, None):
            raise InputError("Give either partitions or a range.")
        second = self.partition if self.other_partition is None else self.other_partition
        before = table_side(workspace, engines, self.table, self.partition, self.first, self.last)
        after = table_side(other, engines, self.other or before.table.name, second, self.first, self.last)
        if workspace.connection != other.connection:
            return [replace(s, label=f"{s.label} on {s.workspace.connection}") for s in (before, after)]
        if before.label == after.label:
            raise InputError(f"Both sides are {before.label}. Name another table, partition or connection.")
        return [before, after]


def column_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Split a list of names, or a text with commas, into single names."""
    texts = [names] if isinstance(names, str) else names
    return tuple(name for text in texts for part in text.split(",") if (name := part.strip(" `")))


def differing_rows(
    queries: DiffQueries,
    fetch: Fetch,
    limit: int,
    keys_repeat: bool = True,
    effect: Effect | None = None,
    column: str | None = None,
) -> list[RowDiff]:
    """Return the first rows that differ, in key order, with sensitive columns masked.

    The queries are simpler if the caller knows that no key repeats.
    """
    first_pairs = fetch(queries.first_pairs(keys_repeat, effect, column, limit)).to_pylist()
    pairs = [pair for pair in first_pairs if not pair[ALIKE]]
    plan = queries.plan

    def rows_by_hash(side: int) -> dict[str, dict[str, Any]]:
        if not (hashes := sorted({pair[HASHES[side]] for pair in pairs} - {None})):
            return {}
        rows = fetch(queries.rows_with_hashes(side, hashes, keys_repeat))
        if sorted(rows[0].to_pylist()) != hashes:
            raise EngineError(f"{plan.labels[side]} changed while it was compared. Try again.")
        named = rows.remove_column(0).rename_columns([each.name for each in plan.compared])
        values = mask_columns(named, plan.sensitive).to_pylist(maps_as_pydicts="lossy")
        return dict(zip(rows[0].to_pylist(), values, strict=True))

    sides, diffs = [rows_by_hash(0), rows_by_hash(1)], []
    for pair in pairs:
        before, after = (rows.get(pair[name]) for rows, name in zip(sides, HASHES, strict=True))
        if before and after:
            changed = [each.pair.name for each in queries.value_columns if pair[each.flag]]
            diffs.append(RowDiff("changed", before, after, changed))
        else:
            diffs.append(RowDiff("added" if after else "removed", before, after, []))
    return diffs


def _count_differences(plan: DiffPlan, sides: Sequence[DiffSide], engines: DiffEngines) -> Comparison:
    before, after = sides
    fetched = _fetch_sides(plan, sides, engines, reason) if (reason := _reason_to_fetch(plan, sides)) else []
    sent_sql: list[str] = []
    with _open_engine(plan, sides, fetched, engines) as (queries, fetch):
        queries.engine.on_statement = lambda sql, seconds: sent_sql.append(sql)
        totals = {name: int(count or 0) for name, count in fetch(queries.totals()).to_pylist()[0].items()}
        keys_repeat = bool(totals["repeated_before"] or totals["repeated_after"])
        changes = fetch(queries.change_counts(keys_repeat)).to_pylist()[0] if totals["paired"] else {}
    if before.filtered and not totals["rows_before"] + totals["rows_after"]:
        raise InputError(f"There is nothing to compare: neither {before.label} nor {after.label} has rows.")
    compared = {column.pair.name: column for column in queries.columns}
    changed = int(changes.get("changed") or 0)
    result = TableDiff(
        before.label,
        after.label,
        plan.key or [],
        rows_before=totals["rows_before"],
        rows_after=totals["rows_after"],
        added=totals["added"],
        removed=totals["removed"],
        changed=changed,
        tolerated=totals["paired"] - changed,
        columns=[_column_diff(plan, pair, compared.get(pair.name), changes) for pair in plan.pairs],
        notes=list(_notes(plan, sides, totals)),
        schemas=(_schema(plan, 0), _schema(plan, 1)),
    )
    return Comparison(result, plan, sides, fetched, keys_repeat, sent_sql, queries.engine.dialect)


def _reason_to_fetch(plan: DiffPlan, sides: Sequence[DiffSide]) -> str:
    """Say why the rows must be compared on this machine, or return '' if their engine can compare them."""
    before, after = (side.workspace for side in sides)
    if before.connection != after.connection:
        return "Across two connections"
    capabilities = before.project().capabilities
    for pair in () if capabilities.converts_nested_values else plan.compared:
        retyped = pa.types.is_nested(pair.common_type) and pair.on_side(0).type != pair.on_side(1).type
        has_union = any(pair.name.lower() in side.union_columns for side in sides)
        if retyped or has_union or (has_inner_map(pair.common_type) and not capabilities.hashes_inner_maps):
            return f"For the nested column {pair.name}"
    return ""


def _fetch_sides(
    plan: DiffPlan, sides: Sequence[DiffSide], engines: DiffEngines, reason: str
) -> list[pa.Table]:
    width = len(plan.compared)
    max_rows = MAX_FETCHED_CELLS // width

    def read(side: DiffSide, query: exp.Query) -> pa.Table:
        with engines.using(side.engine()) as engine:
            return side.workspace.read(query, engine)

    def require_within_limit(side: DiffSide, count: int) -> None:
        if count > max_rows:
            raise InputError(
                f"{reason}, rows are fetched and compared on this machine, up to {MAX_FETCHED_CELLS:,} cells "
                f"a side: {max_rows:,} rows of {width:,} columns. {side.label} has {count:,} rows. "
                "Compare a range of partitions at a time, or ignore some columns."
            )

    # Both sides are counted first, so that a refusal comes before any long fetch.
    for side in sides:
        require_within_limit(side, read(side, build.select([build.count()], side.rows))[0][0].as_py())
    fetched = []
    for number, side in enumerate(sides):
        names = [pair.on_side(number).name for pair in plan.compared]
        rows = read(side, build.select(build.columns(names), side.rows).limit(max_rows + 1))
        require_within_limit(side, rows.num_rows)
        fetched.append(rows.rename_columns(names))
    return fetched


@contextmanager
def _open_engine(
    plan: DiffPlan, sides: Sequence[DiffSide], fetched: Sequence[pa.Table], engines: DiffEngines
) -> Iterator[tuple[DiffQueries, Fetch]]:
    """Open the engine that has both sides. Fetched rows are registered in a DuckDB, which stores none."""
    workspace = sides[0].workspace
    if not fetched:
        with engines.using(sides[0].engine()) as engine:
            queries = DiffQueries(plan, engine, [side.rows for side in sides])
            yield queries, lambda query: workspace.read(query, engine)
        return
    project = workspace.project()
    project.connections[_SCRATCH_CONNECTION] = Connection()
    names = ["fetched.before", "fetched.after"]
    with engines.using(connect(project, _SCRATCH_CONNECTION)) as engine, ExitStack() as registered:
        for name, rows in zip(names, fetched, strict=True):
            registered.enter_context(engine.register_table(Table(name, ()), rows))
        yield DiffQueries(plan, engine, names), engine.query


def _column_diff(
    plan: DiffPlan, pair: ColumnPair, column: ComparedColumn | None, changes: Mapping[str, Any]
) -> ColumnDiff:
    types = _type_name(pair.before), _type_name(pair.after)
    if not column:
        return ColumnDiff(pair.name, *types, None)
    largest = None if pair.name.lower() in plan.sensitive else changes.get(column.difference)
    # A difference of doubles has noise in its last digits.
    rounded = float(f"{largest:.9g}") if largest else None
    return ColumnDiff(pair.name, *types, int(changes.get(column.flag) or 0), rounded)


def _schema(plan: DiffPlan, side: int) -> pa.Schema:
    return pa.schema(
        (pair.name, pa.string() if pair.name.lower() in plan.sensitive else pair.on_side(side).type)
        for pair in plan.compared
    )


def _type_name(column: Column | None) -> str | None:
    return column.formatted_type.lower() if column else None


def _notes(plan: DiffPlan, sides: Sequence[DiffSide], totals: Mapping[str, int]) -> Iterator[str]:
    if plan.key is None:
        yield "With no key, whole rows are matched: a row that changes counts as one removed and one added."
    for side, when, other in zip(sides, ("before", "after"), ("after", "before"), strict=True):
        if side.filtered and not totals[f"rows_{when}"]:
            yield f"{side.label} has no rows."
        if unmatched := [pair.name for pair in plan.pairs if not getattr(pair, other)]:
            yield f"Only {side.label} has {join_names(unmatched, _MAX_NAMES)}; not compared."
        if plan.key is not None and (count := totals[f"repeated_{when}"]):
            yield (
                f"{count:,} {'key has' if count == 1 else 'keys have'} several rows in {side.label}. "
                "Equal rows are matched first, and the others in the order of their values."
            )
    for comparable, ending in ((False, "; not compared"), (True, "; compared by value")):
        retyped = [
            f"{pair.name} ({_type_name(pair.before)} to {_type_name(pair.after)})"
            for pair in plan.pairs
            if pair.before and pair.after and _type_name(pair.before) != _type_name(pair.after)
            if (pair.common_type is not None) == comparable
        ]
        if retyped:
            yield f"The type changes for {join_names(retyped, _MAX_NAMES)}{ending}."
