"""Run a script's statements in turn."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from sqlglot import exp

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import metastore, select, settings
from sqlkit.interpreter.context import Context, SessionOptions, StatementResult
from sqlkit.interpreter.parse import statements as s
from sqlkit.interpreter.parse.script import Script
from sqlkit.interpreter.parse.token_reader import internal_database_error
from sqlkit.project import Project

_NOT_ON_CLUSTERS = (s.Drop, s.DropDatabase, s.SetProperties)
_BEYOND_TABLES = ("reflect", "reflect2", "try_reflect", "java_method", "in_file")


class Session:
    def __init__(self, project: Callable[[], Project], shared: SessionOptions) -> None:
        self._project, self._shared = project, shared

    def run(
        self,
        script: Script,
        values: Mapping[str, object] | None = None,
        cap: int | None = None,
        explain: bool = False,
    ) -> Iterator[StatementResult]:
        """Each statement's result, as it ends. None runs unless all can be read and are allowed."""
        statements, project = script.parse(values or {}), self._project()
        if explain:
            statements = [(source, plan) for source, each in statements if (plan := _explained(each))]
        for source, statement in statements:
            with source.locate_errors():
                self._admit(project, statement)
        given: dict[str, str] = {}
        for source, statement in statements:
            result, start = StatementResult(source.text, source.line, statement.kind), time.perf_counter()
            project = settings.applied(self._project(), given)
            context = Context(project, self._shared, given, source, result, cap)
            with source.locate_errors():
                context.stop_if_cancelled()
                context.note(*script.value_warnings(source, values or {}))
                metastore.settle(context)
                _carry_out(context, statement)
            if (rows := result.rows) is not None and cap is not None and rows.num_rows > cap:
                result.rows, result.truncated = rows.slice(0, cap), True
                result.refetch = result.refetch or partial(rows.slice, 0)
            result.seconds = time.perf_counter() - start
            yield result

    def cancel(self) -> None:
        """From any thread."""
        self._shared.cancelled.set()
        for engine in list(self._shared.engines):
            engine.cancel()

    def clear_cancel(self) -> None:
        """After a cancel, let the rows of earlier statements be fetched."""
        self._shared.cancelled.clear()

    def _admit(self, project: Project, statement: s.Statement) -> None:
        own = {connection.work_database.lower() for connection in project.connections.values()}
        for database in own & statement.databases:
            raise internal_database_error(database)
        if not self._shared.any_function:
            _require_only_tables(statement)
        if isinstance(statement, s.Set):
            settings.admit(project, statement)
        if not statement.writes:
            return
        project.require_operator()
        if not project.embedded and isinstance(statement, _NOT_ON_CLUSTERS):
            raise RefusedError(
                "On a cluster, sqlkit never drops, converts or alters a table. Nothing was run."
            )
        if not self._shared.write:
            raise RefusedError("this statement writes, and writing is off (--write). Nothing was run.")
        if table := statement.target:
            project.require_writable(project.connection_name, table)


def _require_only_tables(statement: s.Statement) -> None:
    trees = (part for part in vars(statement).values() if isinstance(part, exp.Expr))
    for call in (call for tree in trees for call in tree.find_all(exp.Anonymous)):
        if call.name.lower() in _BEYOND_TABLES:
            raise InputError(
                f"'{call.name}' runs code or reads a file on the server; the app does not send it."
            )


def _carry_out(context: Context, statement: s.Statement) -> None:
    if isinstance(statement, s.Select):
        select.select(context, statement)
        return
    # Imported late: the write path would double the time that a small query takes from the command line.
    from sqlkit.interpreter import create, drop, insert, load_data, partitions, show

    handlers: dict[type[s.Statement], Callable[[Context, Any], None]] = {
        s.Use: show.use,
        s.Set: settings.set_value,
        s.AddJar: settings.add_jar,
        s.ShowNames: show.names,
        s.ShowTable: show.table,
        s.ShowPartitions: partitions.show,
        s.CreateDatabase: create.database,
        s.CreateTable: create.table,
        s.CreateView: create.view,
        s.DropDatabase: drop.database,
        s.Drop: drop.table_or_view,
        s.SetProperties: drop.set_properties,
        s.Insert: insert.insert,
        s.LoadData: load_data.load,
        s.Truncate: partitions.truncate,
        s.AddPartitions: partitions.add,
        s.DropPartitions: partitions.drop,
        s.RepairTable: partitions.repair,
    }
    handlers[type(statement)](context, statement)


def _explained(statement: s.Statement) -> s.Statement | None:
    if query := statement.select_query:
        return s.Select(query, explain=True)
    return statement if statement.kind == "setting" else None
