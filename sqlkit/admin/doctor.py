"""`sqlkit doctor`: check a connection's accounts, sources, staging rights and tables."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from sqlkit.admin import Diagnostic
from sqlkit.admin.suggest_mapping import MappingProposer
from sqlkit.engines import ConnectError, Engine, connect
from sqlkit.engines.landing_table import advice_on_adding_files, is_landing_table
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.project.access import local_user
from sqlkit.readers.databases import AbsentSourceError, open_database
from sqlkit.sql import build
from sqlkit.sql.tables import Table, full_name
from sqlkit.sql.types import type_name
from sqlkit.staging.mapped_writes import written_table
from sqlkit.tasks import Task, defined_tables, read_tasks

_ONE_ROW = exp.select(build.named(build.literal(1), "one"))
_DENIED = re.compile(r"(?i)denied|permission|privilege|authoriz|AccessControl")


def diagnose(project: Project, name: str) -> Iterator[Diagnostic]:
    """Yield the result of each check of the connection `name`. Stop early if the later checks cannot run."""
    connection = project.connection(name)
    accounts = {"connection": True, **({"reader": False} if connection.reader else {})}
    for subject, writing in accounts.items():
        diagnostic = _check_account(project, name, subject, writing)
        yield diagnostic
        if diagnostic.status == "problem":
            return
    if connection.password_secret and not connection.tls:
        yield Diagnostic(
            "connection", "note", "The password travels unencrypted. Set tls = true if the server can."
        )
    try:
        for table in project.tables.values():
            project.mapping(table)
    except InputError as error:
        yield Diagnostic("workspace", "problem", str(error))
        return
    tasks = read_tasks(project)
    yield from (
        Diagnostic(n, "problem", str(task)) for n, task in tasks.items() if isinstance(task, InputError)
    )
    valid_tasks = [task for task in tasks.values() if isinstance(task, Task)]
    yield from _check_sources(project, name, [task for task in valid_tasks if task.source_database])
    writer, reader = connect(project, name, writing=True), connect(project, name)
    with writer.session(), reader.session():
        try:
            yield _check_staging(project, name, writer)
            proposer = MappingProposer(project, reader, valid_tasks)
            written = {table for task in valid_tasks for table in task.written_tables}
            for table in defined_tables(project):
                proposed = _propose_mapping(proposer, table)
                # A mapping cannot change a type, so a proposal must not hide a type that differs.
                if proposed and not _has_other_types(reader, project.stored(table)):
                    yield proposed
                    continue
                diagnostic = _check_table(project, name, reader, table, table in written)
                yield (
                    replace(proposed, message=f"{diagnostic.message} {proposed.message}")
                    if proposed
                    else diagnostic
                )
            yield from _check_mirror_tables(project, reader, valid_tasks)
        except ConnectError as error:
            yield Diagnostic("connection", "problem", str(error))
    patterns = connection.writable if isinstance(connection.writable, list) else []
    copies = [copy for task in valid_tasks for copy in task.copies]
    known = {*map(project.stored_name, project.tables), *copies}
    for pattern in patterns:
        if "*" not in pattern and full_name(pattern) not in known:
            yield Diagnostic(
                "writable", "note", f"It lists {pattern}, which is not a table of this workspace."
            )


def _check_account(project: Project, name: str, subject: str, writing: bool) -> Diagnostic:
    connection = project.connection(name)
    try:
        connect(project, name, writing).query(_ONE_ROW)
    except Error as error:
        return Diagnostic(subject, "problem", str(error))
    if not connection.capabilities.remote:
        return Diagnostic(subject, "ok", "The embedded warehouse answers.")
    user = (connection if writing else connection.reader or connection).user or local_user()
    return Diagnostic(
        subject, "ok", f"{connection.engine.capitalize()} at {connection.address} answers {user}."
    )


def _check_sources(project: Project, connection: str, extracts: list[Task]) -> Iterator[Diagnostic]:
    """Check each source database.

    An error counts as a problem only if the source is set up and this connection may run one of its extracts.
    """
    for name in dict.fromkeys([*project.settings.sources, *(str(task.source_database) for task in extracts)]):
        subject, tasks = f"source {name}", [task for task in extracts if task.source_database == name]
        try:
            with open_database(project, name) as database:
                for task in tasks:
                    task.try_source(database)
        except Error as error:
            if isinstance(error, AbsentSourceError) and not tasks:
                continue
            may_run = any(project.connection(connection).may_write(task.stored_target.name) for task in tasks)
            blocks = may_run and not isinstance(error, AbsentSourceError)
            yield Diagnostic(subject, "problem" if blocks else "note", f"{error} Only extracts need it.")
            continue
        source = project.settings.sources[name]
        columns_note = f", and has the columns of {', '.join(task.name for task in tasks)}" if tasks else ""
        yield Diagnostic(subject, "ok", f"{source.address} answers{columns_note}.")
        if source.host and not source.tls:
            yield Diagnostic(
                subject, "note", "Its rows may travel unencrypted. Set tls = true if the server can."
            )


def _check_staging(project: Project, name: str, engine: Engine) -> Diagnostic:
    if project.connection(name).read_only:
        return Diagnostic(
            "staging", "note", "The connection is read-only. To write, list tables under writable."
        )
    if refusal := project.role_refusal():
        return Diagnostic("staging", "note", f"Not tried. {refusal}")
    database, table = engine.work_database, f"{engine.work_database}.doctor_{secrets.token_hex(4)}"
    try:
        engine.stage(table, _ONE_ROW)
        engine.drop([table])
    except ConnectError:
        raise
    except Error as error:
        with suppress(Error):
            engine.drop([table])
        if not _DENIED.search(str(error)):
            return Diagnostic("staging", "problem", f"Staging rows in {database} failed: {error}")
        advice = "Ask for the right to create and drop tables there, or choose another work_database."
        return Diagnostic("staging", "problem", f"No rights to stage rows in {database}. {advice} ({error})")
    return Diagnostic("staging", "ok", f"Rows can be staged in {database}.")


def _check_mirror_tables(project: Project, engine: Engine, tasks: list[Task]) -> Iterator[Diagnostic]:
    """Report each `source` or `copy_to` table of a task that is not in tables/ and cannot be read."""
    named = [(task, name) for task in tasks for name in task.foreign_tables]
    for task, name in named:
        if full_name(name) not in project.tables:
            try:
                engine.describe(name)
            except ConnectError:
                raise
            except Error as error:
                yield Diagnostic(
                    name, "problem", f"{task.file.origin} names it, but it cannot be read: {error}"
                )


def _propose_mapping(proposer: MappingProposer, table: Table) -> Diagnostic | None:
    try:
        return proposer.propose(table)
    except ConnectError:
        raise
    except Error:
        # `_check_table` reports the cause.
        return None


def _has_other_types(engine: Engine, table: Table) -> bool:
    stored = engine.describe(table.name).columns if engine.exists(table.name) else ()
    pairs = ((ours.type, column.type) for column in stored if (ours := table.find(column.name)))
    return any(type_name(ours).lower() != type_name(theirs).lower() for ours, theirs in pairs)


def _check_table(project: Project, name: str, engine: Engine, defined: Table, is_target: bool) -> Diagnostic:
    table = project.stored(defined)
    subject = table.short_name
    if project.is_folder_table(table):
        return Diagnostic(subject, "ok", f"It reads {table.location}.")
    writable = project.connection(name).may_write(table.kept_for or table.name)
    try:
        if not engine.exists(table.name):
            if table.kept_for or (writable and not engine.capabilities.own_metastore):
                return Diagnostic(
                    subject, "note", "It is not there yet; the first run that needs it creates it."
                )
            advice = (
                f"`sqlkit -c {name} setup` creates it; if yours has another name, map it in the task file."
            )
            return Diagnostic(subject, "problem", f"The table is missing. {advice}")
        engine.query(build.select([build.literal(1)], table.name).limit(0))
        if table.external and is_landing_table(engine.describe(table.name)):
            return Diagnostic(subject, "ok", "It takes files from `sqlkit load`.")
        whole = written_table(engine, project.mapping(defined))
        differences = engine.differences(
            whole, written=is_target and writable and (table.overwritable or not table.external)
        )
        if differences:
            return Diagnostic(subject, "problem", f"It does not suit its tasks: {'; '.join(differences)}.")
        if table.external and not table.overwritable:
            return Diagnostic(subject, "ok", advice_on_adding_files(engine.describe(table.name)))
        if writable and not is_target and (reasons := engine.differences(whole, written=True)):
            limit = f"Tasks can read it, but `sqlkit load` cannot write it: {'; '.join(reasons)}."
            return Diagnostic(subject, "ok", limit)
    except ConnectError:
        raise
    except Error as error:
        return Diagnostic(subject, "problem", f"It cannot be read: {error}")
    return Diagnostic(
        subject, "ok", "Its columns match. " + ("It may be written." if writable else "It is only read.")
    )
