"""Check a script's statements, and run them in order."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

from sqlglot import exp

from sqlkit.engines import connect
from sqlkit.engines.temporary_storage import drop_abandoned, recorded_scripts
from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.interpreter import select, settings
from sqlkit.interpreter.context import Context, SessionOptions, StatementResult
from sqlkit.interpreter.temporary_tables import TemporaryTables, with_temporary_flags
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.parsing.script_reader import SourceStatement
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.scripts.hive_settings import require_supported
from sqlkit.sql.scripts.outputs import with_output_names
from sqlkit.sql.scripts.script import Script
from sqlkit.sql.scripts.token_reader import internal_database_error

_LOCAL_METASTORE_ONLY = (s.Drop, s.DropDatabase, s.SetProperties)
_LASTING_ONLY = (s.SetProperties, s.AddPartitions, s.DropPartitions, s.RepairTable)
_Statements = list[tuple[SourceStatement, s.Statement]]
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
            statements = list(_as_explain(statements))
        flagged = with_temporary_flags([statement for _, statement in statements])
        for (source, _), (statement, is_temporary) in zip(statements, flagged, strict=True):
            with source.locate_errors():
                self._require_allowed(project, statement, is_temporary)
        self._drop_abandoned(project)
        script_settings: dict[str, str] = {}
        with closing(TemporaryTables(project)) as temporary:
            for source, statement in statements:
                result, start = StatementResult(source.text, source.line, statement.kind), time.perf_counter()
                project = settings.apply_to(self._open_project(), script_settings)
                context = Context(project, self._options, script_settings, source, result, cap, temporary)
                with source.locate_errors(), temporary.naming_errors():
                    context.stop_if_cancelled()
                    context.note(*script.value_warnings(source, values or {}))
                    _execute(context, temporary.redirect(project, statement))
                result.message, *result.notes = map(
                    temporary.with_script_names, (result.message, *result.notes)
                )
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

    def _require_allowed(self, project: Project, statement: s.Statement, is_temporary: bool) -> None:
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
        if statement.writes:
            self._require_may_write(project, statement, is_temporary)

    def _require_may_write(self, project: Project, statement: s.Statement, is_temporary: bool) -> None:
        project.require_operator()
        name, on_cluster = project.connection_name, project.capabilities.own_metastore
        # Files of DDL have a DROP IF EXISTS before each CREATE. It is harmless if there is nothing to drop.
        is_drop = on_cluster and not is_temporary and isinstance(statement, s.Drop) and statement.if_exists
        does_nothing = is_drop and not connect(project, name).exists(statement.target or "")
        if on_cluster and isinstance(statement, _LOCAL_METASTORE_ONLY) and not (is_temporary or does_nothing):
            raise RefusedError(
                "On a cluster, sqlkit never drops a table or sets its properties. Nothing was run."
            )
        if not self._options.write:
            raise RefusedError("this statement writes, and writing is off (--write). Nothing was run.")
        if is_temporary:
            if isinstance(statement, _LASTING_ONLY):
                raise InputError("a temporary table has no partitions, and its properties cannot be changed.")
            project.require_work_database("a temporary table")
        elif not does_nothing:
            for table in filter(None, (statement.target, vars(statement).get("new_table"))):
                project.require_writable(name, table)

    def _drop_abandoned(self, project: Project) -> None:
        """Drop the temporary tables of a script that crashed. A failure does not stop this one."""
        may_send = self._options.write or not project.capabilities.remote
        if may_send and recorded_scripts(project) and not project.role_refusal():
            with suppress(Error, OSError):
                drop_abandoned(project, connect(project, project.connection_name, writing=True), [])


def _require_safe_functions(statement: s.Statement) -> None:
    trees = (part for part in vars(statement).values() if isinstance(part, exp.Expr))
    for call in (call for tree in trees for call in tree.find_all(exp.Anonymous)):
        if call.name.lower() in _UNSAFE_FUNCTIONS:
            raise InputError(
                f"'{call.name}' runs code or reads a file on the server; the app does not send it."
            )


def _execute(context: Context, statement: s.Statement) -> None:
    # The imports are late, so that a SELECT from the command line does not wait for the write path to load.
    if context.project.metastore.half_made or context.project.metastore.altering:
        from sqlkit.interpreter.metastore import recover_ddl

        recover_ddl(context)
    if isinstance(statement, s.Select):
        select.select(context, statement)
        return
    from sqlkit.interpreter import alter, create, drop, insert, load_data, partitions, show

    handlers: dict[type[s.Statement], Callable[[Context, Any], None]] = {
        s.Use: show.use,
        s.Set: settings.set_value,
        s.AddJar: settings.add_jar,
        s.Ignored: settings.ignore,
        s.ShowNames: show.show_names,
        s.ShowFunctions: show.show_functions,
        s.ShowTable: show.show_table,
        s.ShowPartitions: partitions.show_partitions,
        s.CreateDatabase: create.create_database,
        s.CreateTable: create.create_table,
        s.CreateView: create.create_view,
        s.DropDatabase: drop.drop_database,
        s.Drop: drop.drop_table_or_view,
        s.SetProperties: drop.set_properties,
        s.AddColumns: alter.alter_table,
        s.ChangeColumn: alter.alter_table,
        s.RenameTable: alter.alter_table,
        s.Insert: insert.insert,
        s.LoadData: load_data.load_data,
        s.Truncate: partitions.truncate,
        s.AddPartitions: partitions.add_partitions,
        s.DropPartitions: partitions.drop_partitions,
        s.RepairTable: partitions.repair_table,
    }
    handlers[type(statement)](context, statement)


def _as_explain(statements: _Statements) -> Iterator[tuple[SourceStatement, s.Statement]]:
    """Yield the statements to run in explain mode. A temporary table is replaced by its SELECT."""
    temporary: dict[str, Overlay] = {}
    for source, statement in statements:
        if query := statement.select_query:
            yield source, s.Select(query := apply_overlays(query, temporary), explain=True)
        elif statement.kind == "setting":
            yield source, statement
        if isinstance(statement, s.CreateTable) and statement.temporary:
            rows = query or apply_overlays(_no_rows(statement), temporary)
            temporary[statement.table.name] = Overlay(with_output_names(rows))
        elif isinstance(statement, s.Drop | s.RenameTable) and statement.table in temporary:
            overlay = temporary.pop(statement.table)
            temporary |= {statement.new_table: overlay} if isinstance(statement, s.RenameTable) else {}


def _no_rows(statement: s.CreateTable) -> exp.Query:
    if statement.like:
        return build.select([exp.Star()], statement.like, exp.false())
    return exp.Select(expressions=[build.typed(exp.null(), column) for column in statement.table.columns])
