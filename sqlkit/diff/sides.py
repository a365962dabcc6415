"""The two sets of rows that a diff compares."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import CancelledError, InputError
from sqlkit.masking.columns import sensitive_in
from sqlkit.project import Project
from sqlkit.runs.report import Report
from sqlkit.sql import build
from sqlkit.sql.tables import Column, Table
from sqlkit.table_range import TableRange, stored_table_range, supported_type
from sqlkit.tasks.base import When


class Warehouse(Protocol):
    """A workspace, on one connection."""

    connection: str

    def project(self) -> Project: ...

    def engine(self, writing: bool = False) -> Engine: ...

    def read(self, query: exp.Query, engine: Engine | None = None) -> pa.Table: ...


class DiffEngines:
    def __init__(self) -> None:
        self.cancelled = False
        self._open: list[Engine] = []

    @contextmanager
    def session(self) -> Iterator[None]:
        """Holds nothing: the embedded warehouse stays free for others while a cluster is read."""
        yield

    @contextmanager
    def using(self, engine: Engine) -> Iterator[Engine]:
        self._open.append(engine)
        try:
            if self.cancelled:
                raise CancelledError("Cancelled.")
            with engine.session():
                yield engine
        finally:
            self._open.remove(engine)

    def cancel(self) -> None:
        self.cancelled = True
        for engine in list(self._open):
            engine.cancel()


@dataclass(frozen=True)
class Side:
    label: str
    warehouse: Warehouse
    rows: exp.Query
    """Of stored tables."""
    table: Table
    """The columns that `rows` gives."""
    key: list[str]
    """The one that its task or its run knows."""
    sensitive: list[str]
    fixed: list[str] = field(default_factory=list)
    """The partition columns that have one value here, and so are not compared."""
    unions: list[str] = field(default_factory=list)
    """The columns that hold a union on a cluster, in lower case."""
    narrowed: bool = False
    kept: bool = False
    """The rows are a run's copies, which only the writing account may read."""
    fetched: pa.Table | None = None


def table_side(
    warehouse: Warehouse,
    engines: DiffEngines,
    name: str,
    partition: When | None = None,
    first: When | None = None,
    last: When | None = None,
) -> Side:
    project = warehouse.project()
    with engines.using(warehouse.engine()) as engine:
        table_range = stored_table_range(project, engine, name).between(first, last)
        defined = table_range.table
        # The types are the stored ones, whatever tables/ says: a migration may have changed them.
        everything = project.resolve(build.select([exp.Star()], defined.name))
        schema = warehouse.read(everything.limit(0), engine).schema
        table = replace(defined, columns=tuple(_column(each, defined) for each in schema))
        sensitive = sensitive_in(project, table, engine=engine)
        stored = None if engine.embedded else engine.describe(project.stored_name(defined.name))
    table_range = replace(table_range, table=table)
    outputs = [
        _comparable(found, column, stored) for found, column in zip(schema, table.columns, strict=True)
    ]
    values = {} if partition is None else _partition(table_range, partition)
    tests = _range(table_range)
    tests += [_as_text(table, column).eq(build.literal(value)) for column, value in values.items()]
    used = (column.name for test in tests for column in test.find_all(exp.Column))
    if secret := next((name for name in used if name in sensitive), None):
        raise InputError(f"{secret} is sensitive, so rows cannot be chosen by it.")
    scope = "/".join(values.values())
    if table_range.first or table_range.last:
        scope = f"{table_range.first or 'the start'} to {table_range.last or 'the end'}"
    return Side(
        f"{table.short_name}, {scope}" if scope else table.short_name,
        warehouse,
        project.resolve(build.select(outputs, table.name, exp.and_(*tests) if tests else None)),
        table,
        table_range.key,
        sensitive,
        fixed=list(values),
        unions=[c.name.lower() for c in stored.columns if "uniontype<" in c.declared] if stored else [],
        narrowed=bool(tests),
    )


def run_sides(warehouse: Warehouse, report: Report) -> tuple[Side, Side]:
    """What a run replaced, and what it put there. For a shadow: production, and the shadow."""
    run = report.run
    if report.parts:
        parts = ", ".join(f"{part.run.id} ({part.run.short_target})" for part in report.parts)
        raise InputError(f"Run {run.id} is made of other runs. Choose one of them: {parts}.")
    if run.undoes:
        raise InputError(f"Run {run.id} is an undo, which keeps no rows. It reversed run {run.undoes}.")
    if not report.changes:
        raise InputError(f"Run {run.id} changed no rows of a table, so it has no before and after.")
    if not report.has_rows:
        raise InputError(f"The rows of run {run.id} are no longer kept.")
    table, sensitive = report.table, sensitive_in(warehouse.project(), report.table)
    outputs = list(map(build.named, build.columns(report.changes[0].table.names), table.names))
    labels = [f"{run.short_target} {when} run {run.id}" for when in ("before", "after")]
    if run.action == "shadow":
        labels = [f"{run.short_target} in production", f"its shadow, run {run.id}"]

    def side(label: str, old: bool) -> Side:
        copies = build.union_all(c.slice.rows(c.table, c.old if old else c.new) for c in report.changes)
        return Side(label, warehouse, build.select(outputs, copies), table, report.key, sensitive, kept=True)

    return side(labels[0], old=True), side(labels[1], old=False)


def _column(found: pa.Field, defined: Table) -> Column:
    known, kind = defined.find(found.name), supported_type(found.type)
    return known if known and known.type == kind else Column((known or found).name, kind)


def _comparable(found: pa.Field, column: Column, stored: Table | None) -> exp.Expr:
    value = build.column(column.name)
    if (there := stored and stored.find(column.name)) and there.declared.startswith("char("):
        # Engines differ on whether they give a char with its padding.
        return build.named(build.call("rtrim", build.text(value)), column.name)
    return value if found.type == column.type else build.named(build.text(value), column.name)


def _partition(table_range: TableRange, given: When) -> dict[str, str]:
    """From `2021-08-14`, `2021-08-14/east` or `dt=2021-08-14/region=east`."""
    table, text = table_range.table, str(given).strip()
    by = {name.lower(): name for name in table.partition_by}
    if not by:
        raise InputError(f"{table.short_name} has no partitions.")
    if re.match(r"\w+\s*=", text):
        pairs = (part.partition("=") for part in re.split(r"\s*[/,]\s*(?=\w+\s*=)", text))
        named = {name.strip().lower(): value.strip().strip("'\"") for name, _, value in pairs}
        if wrong := next((name for name in named if name not in by), None):
            raise InputError(
                f"{table.short_name} is partitioned by {', '.join(by.values())}, not by {wrong}."
            )
        values = {by[name]: value for name, value in named.items()}
    else:
        values = dict(zip(by.values(), text.split("/", len(by) - 1), strict=False))
    if table_range.period and (leading := table.partition_by[0]) in values:
        values[leading] = table_range.period.normalize(given if values[leading] == text else values[leading])
    return values


def _range(table_range: TableRange) -> list[exp.Expr]:
    tests: list[exp.Expr] = []
    for test, end in ((exp.GTE, table_range.first), (exp.LTE, table_range.last)):
        if end is None:
            continue
        column = table_range.table.column(table_range.table.partition_by[0])
        if not pa.types.is_integer(column.type):
            tests.append(test(this=_as_text(table_range.table, column.name), expression=build.literal(end)))
        elif re.fullmatch(r"-?[0-9]{1,18}", end):
            tests.append(test(this=build.column(column.name), expression=build.literal(int(end))))
        else:
            raise InputError(f"{column.name} holds whole numbers, and '{end}' is none.")
    return tests


def _as_text(table: Table, name: str) -> exp.Expr:
    column = build.column(name)
    return column if pa.types.is_string(table.column(name).type) else build.text(column)
