"""The two sets of rows that a diff compares, and the engines that read them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from sqlkit.sql.tables import Column, Table, short_name
from sqlkit.staging.changes import Change
from sqlkit.table_range import TableRange, stored_table_range, supported_type
from sqlkit.tasks.base import When


class WorkspaceReader(Protocol):
    """The part of `api.Workspace` that a diff uses to read from one connection."""

    connection: str

    def project(self) -> Project: ...

    def engine(self, writing: bool = False) -> Engine: ...

    def read(self, query: exp.Query, engine: Engine | None = None) -> pa.Table: ...


class DiffEngines:
    """Tracks the engines that one diff has open, so that another thread can cancel them together."""

    def __init__(self) -> None:
        self.cancelled = False
        self._open: list[Engine] = []

    @contextmanager
    def session(self) -> Iterator[None]:
        """Open nothing, so that the local warehouse stays free for others while a cluster is read."""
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
class DiffSide:
    """The rows on one side of a diff, and where they are."""

    label: str
    workspace: WorkspaceReader
    rows: exp.Query
    """A query over stored tables, with all names resolved."""
    table: Table
    """The columns that `rows` returns."""
    key: list[str]
    """The default key, which comes from the table's task or from the run."""
    sensitive: list[str]
    fixed_columns: list[str] = field(default_factory=list)
    """The partition columns that have one value here, and so are not compared."""
    union_columns: list[str] = field(default_factory=list)
    """The columns that hold a union on a cluster, in lower case."""
    filtered: bool = False
    """Only some partitions are selected."""
    needs_write_account: bool = False
    """The rows are in a run's work tables, which only the writing account may read."""

    def engine(self) -> Engine:
        return self.workspace.engine(writing=self.needs_write_account)


def table_side(
    workspace: WorkspaceReader,
    engines: DiffEngines,
    name: str,
    partition: When | None = None,
    first: When | None = None,
    last: When | None = None,
) -> DiffSide:
    """Return the side for a whole table, for one partition, or for a range of partitions."""
    project = workspace.project()
    with engines.using(workspace.engine()) as engine:
        table_range = stored_table_range(project, engine, name).between(first, last)
        defined = table_range.table
        # Use the stored types, whatever tables/ says: a migration may have changed them.
        all_rows = project.resolve(build.select([exp.Star()], defined.name))
        schema = workspace.read(all_rows.limit(0), engine).schema
        table = replace(defined, columns=tuple(_stored_column(each, defined) for each in schema))
        sensitive = sensitive_in(project, table, engine=engine)
        has_metastore = engine.capabilities.own_metastore
        stored = engine.describe(project.stored_name(defined.name)) if has_metastore else None
    table_range = replace(table_range, table=table)
    outputs = [_output(each, column, stored) for each, column in zip(schema, table.columns, strict=True)]
    values = {} if partition is None else _parse_partition(table_range, partition)
    conditions = _range_conditions(table_range)
    conditions += [_as_text(table, column).eq(build.literal(value)) for column, value in values.items()]
    for column in (column for condition in conditions for column in condition.find_all(exp.Column)):
        if column.name in sensitive:
            raise InputError(f"{column.name} is sensitive, so rows cannot be chosen by it.")
    scope = "/".join(values.values())
    if table_range.first or table_range.last:
        scope = f"{table_range.first or 'the start'} to {table_range.last or 'the end'}"
    return DiffSide(
        f"{table.short_name}, {scope}" if scope else table.short_name,
        workspace,
        project.resolve(build.select(outputs, table.name, exp.and_(*conditions) if conditions else None)),
        table,
        table_range.key,
        sensitive,
        fixed_columns=list(values),
        union_columns=[c.name.lower() for c in stored.columns if "uniontype<" in c.declared]
        if stored
        else [],
        filtered=bool(conditions),
    )


def run_sides(workspace: WorkspaceReader, report: Report, name: str | None) -> tuple[DiffSide, DiffSide]:
    """Return the rows that a run replaced and those that it wrote, or production and a shadow run.

    `name` chooses among the tables of a script's run.
    """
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
    report = _choose_table(report, name)
    run = report.run
    table, sensitive = report.table, sensitive_in(workspace.project(), report.table)
    labels = [f"{run.short_target} {when} run {run.id}" for when in ("before", "after")]
    if run.action == "shadow":
        labels = [f"{run.short_target} in production", f"its shadow, run {run.id}"]
    before, after = (
        DiffSide(label, workspace, rows, table, report.key, sensitive, needs_write_account=True)
        for label, rows in zip(labels, kept_rows(report.changes, table), strict=True)
    )
    return before, after


def kept_rows(changes: Sequence[Change], table: Table) -> tuple[exp.Query, exp.Query]:
    """Return queries for the old and the new rows of a run's changes, with the column names of `table`."""
    outputs = list(map(build.named, build.columns(changes[0].table.names), table.names))
    old = build.union_all(change.slice.rows(change.table, change.old) for change in changes)
    new = build.union_all(change.slice.rows(change.table, change.new) for change in changes)
    return build.select(outputs, old), build.select(outputs, new)


def _choose_table(report: Report, name: str | None) -> Report:
    tables, wanted = report.by_table, short_name(name.strip().lower()) if name else None
    matches = [wanted] if wanted in tables else [t for t in tables if wanted in (None, t.rpartition(".")[2])]
    if len(matches) != 1:
        run = report.run.id
        raise InputError(
            f"Run {run} has rows of {', '.join(tables)}. Name one: sqlkit diff TABLE --run {run}"
        )
    return tables[str(matches[0])]


def _stored_column(stored: pa.Field, defined: Table) -> Column:
    column, stored_type = defined.find(stored.name), supported_type(stored.type)
    return column if column and column.type == stored_type else Column((column or stored).name, stored_type)


def _output(arrow_field: pa.Field, column: Column, stored: Table | None) -> exp.Expr:
    """Select a column in a form that can be compared. An unsupported type becomes text."""
    value = build.column(column.name)
    if (stored_column := stored and stored.find(column.name)) and stored_column.declared.startswith("char("):
        # Engines differ on whether they return a char with its padding.
        return build.named(build.call("rtrim", build.text(value)), column.name)
    return value if arrow_field.type == column.type else build.named(build.text(value), column.name)


def _parse_partition(table_range: TableRange, partition: When) -> dict[str, str]:
    """Return each column's value in `2021-08-14`, `2021-08-14/east` or `dt=2021-08-14/region=east`."""
    table, text = table_range.table, str(partition).strip()
    columns = {name.lower(): name for name in table.partition_by}
    if not columns:
        raise InputError(f"{table.short_name} has no partitions.")
    if re.match(r"\w+\s*=", text):
        pairs = (part.partition("=") for part in re.split(r"\s*[/,]\s*(?=\w+\s*=)", text))
        named = {name.strip().lower(): value.strip().strip("'\"") for name, _, value in pairs}
        if unknown := next((name for name in named if name not in columns), None):
            raise InputError(
                f"{table.short_name} is partitioned by {', '.join(columns.values())}, not by {unknown}."
            )
        values = {columns[name]: value for name, value in named.items()}
    else:
        values = dict(zip(columns.values(), text.split("/", len(columns) - 1), strict=False))
    if (period := table_range.period) and (first := table.partition_by[0]) in values:
        day, period_columns = (
            partition if values[first] == text else values[first],
            table_range.period_columns,
        )
        if period_columns.has_hour and day == partition:
            with suppress(InputError):
                day, values[period_columns.names[1]] = period_columns.values(period.normalize(str(day)))
        values[first] = period.of_first_column.normalize_partition(day)
        for hour in values.keys() & period_columns.names[1:]:
            values[hour] = (values[hour].lstrip("0") or "0").zfill(1 if period_columns.padded else 2)
    return values


def _range_conditions(table_range: TableRange) -> list[exp.Expr]:
    table = table_range.table
    conditions: list[exp.Expr] = []
    for operator, end in ((exp.GTE, table_range.first), (exp.LTE, table_range.last)):
        if end is None:
            continue
        name = table.partition_by[0]
        if not table_range.numeric:
            conditions.append(operator(this=table_range.partition_label, expression=build.literal(end)))
        elif re.fullmatch(r"-?[0-9]{1,18}", end):
            conditions.append(operator(this=build.column(name), expression=build.literal(int(end))))
        else:
            raise InputError(f"{name} holds whole numbers, and '{end}' is not one.")
    return conditions


def _as_text(table: Table, name: str) -> exp.Expr:
    column = build.column(name)
    return column if pa.types.is_string(table.column(name).type) else build.text(column)
