"""Check a script's statements, and run them in order."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from sqlglot import exp

from sqlkit.engines import connect
from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import select, settings
from sqlkit.interpreter.context import Context, SessionOptions, StatementResult
from sqlkit.project import Project
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.hive_settings import require_supported
from sqlkit.sql.scripts.script import Script
from sqlkit.sql.scripts.token_reader import internal_database_error

_LOCAL_METASTORE_ONLY = (s.Drop, s.DropDatabase, s.SetProperties)
_UNSAFE_FUNCTIONS = ("reflect", "reflect2", "try_reflect", "java_method", "in_file")


class Session:
    """Runs scripts on one connection. `Workspace.script_session` creates it for the CLI and the Workbench.

    The project is opened again for each statement, so that it sees the tables that earlier ones created.
    """

    def __init__(self, open_project: Callable[[], Project], options: SessionOptions) -> None:
        self._open_project, self._options = open_project, options

    def run(
        self,
        script: Script,
        values: Mapping[str, object] | None = None,
        cap: int | None = None,
        explain: bool = False,
    ) -> Iterator[StatementResult]:
        """Yield each statement's result as it finishes, with at most `cap` rows.

        Nothing runs unless every statement parses and is allowed. With `explain`, nothing is written, and
        each SELECT returns its plan.
        """
        statements, project = script.parse(values or {}), self._open_project()
        if explain:
            statements = [
                (source, plan) for source, statement in statements if (plan := _as_explain(statement))
            ]
        for source, statement in statements:
            with source.locate_errors():
                self._require_allowed(project, statement)
        script_settings: dict[str, str] = {}
        for source, statement in statements:
            result, start = StatementResult(source.text, source.line, statement.kind), time.perf_counter()
            project = settings.apply_to(self._open_project(), script_settings)
            context = Context(project, self._options, script_settings, source, result, cap)
            with source.locate_errors():
                context.stop_if_cancelled()
                context.note(*script.value_warnings(source, values or {}))
                _execute(context, statement)
            if (rows := result.rows) is not None and cap is not None and rows.num_rows > cap:
                result.rows, result.truncated = rows.slice(0, cap), True
                result.refetch = result.refetch or partial(rows.slice, 0)
            result.seconds = time.perf_counter() - start
            yield result

    def cancel(self) -> None:
        """Stop the running statement and skip the rest. Any thread may call this."""
        self._options.cancelled.set()
        for engine in list(self._options.engines):
            engine.cancel()

    def clear_cancel(self) -> None:
        """Allow the rows of earlier statements to be fetched after a cancel."""
        self._options.cancelled.clear()

    def _require_allowed(self, project: Project, statement: s.Statement) -> None:
        work_databases = {connection.work_database.lower() for connection in project.connections.values()}
        for database in work_databases & statement.databases:
            raise internal_database_error(database)
        if not self._options.any_function:
            _require_safe_functions(statement)
        if isinstance(statement, s.Set):
            require_supported(statement)
        if isinstance(statement, s.CreateFunction):
            raise RefusedError(
                f"{statement.name} would run code on the server; only a script task may do that."
            )
        if isinstance(statement, s.CreateTable) and statement.temporary:
            raise InputError("TEMPORARY is not supported in CREATE TABLE.")
        if not statement.writes:
            return
        project.require_operator()
        if project.capabilities.own_metastore and not self._is_allowed_on_cluster(project, statement):
            raise RefusedError(
                "On a cluster, sqlkit never drops a table or sets its properties. Nothing was run."
            )
        if not self._options.write:
            raise RefusedError("this statement writes, and writing is off (--write). Nothing was run.")
        if table := statement.target:
            project.require_writable(project.connection_name, table)

    def _is_allowed_on_cluster(self, project: Project, statement: s.Statement) -> bool:
        """Allow the DROP IF EXISTS that files of DDL have before each CREATE, if it has nothing to drop."""
        if isinstance(statement, s.Drop) and statement.if_exists:
            return not connect(project, project.connection_name).exists(statement.table)
        return not isinstance(statement, _LOCAL_METASTORE_ONLY)


def _require_safe_functions(statement: s.Statement) -> None:
    trees = (part for part in vars(statement).values() if isinstance(part, exp.Expr))
    for call in (call for tree in trees for call in tree.find_all(exp.Anonymous)):
        if call.name.lower() in _UNSAFE_FUNCTIONS:
            raise InputError(
                f"'{call.name}' runs code or reads a file on the server; the app does not send it."
            )


def _execute(context: Context, statement: s.Statement) -> None:
    # The imports are late, so that a SELECT from the command line does not wait for the write path to load.
    if context.project.metastore.half_made:
        from sqlkit.interpreter.metastore import recover_ddl

        recover_ddl(context)
    if isinstance(statement, s.Select):
        select.select(context, statement)
        return
    from sqlkit.interpreter import create, drop, insert, load_data, partitions, show

    handlers: dict[type[s.Statement], Callable[[Context, Any], None]] = {
        s.Use: show.use,
        s.Set: settings.set_value,
        s.AddJar: settings.add_jar,
        s.Ignored: settings.ignore,
        s.ShowNames: show.show_names,
        s.ShowTable: show.show_table,
        s.ShowPartitions: partitions.show_partitions,
        s.CreateDatabase: create.create_database,
        s.CreateTable: create.create_table,
        s.CreateView: create.create_view,
        s.DropDatabase: drop.drop_database,
        s.Drop: drop.drop_table_or_view,
        s.SetProperties: drop.set_properties,
        s.Insert: insert.insert,
        s.LoadData: load_data.load_data,
        s.Truncate: partitions.truncate,
        s.AddPartitions: partitions.add_partitions,
        s.DropPartitions: partitions.drop_partitions,
        s.RepairTable: partitions.repair_table,
    }
    handlers[type(statement)](context, statement)


def _as_explain(statement: s.Statement) -> s.Statement | None:
    """Return the statement to run in explain mode, or None to skip it."""
    if query := statement.select_query:
        return s.Select(query, explain=True)
    return statement if statement.kind == "setting" else None
