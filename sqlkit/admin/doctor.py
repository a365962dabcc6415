"""Try a connection, and say what is wrong with it."""

import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from sqlkit.admin.diagnostics import Diagnostic
from sqlkit.admin.suggest_mapping import Proposer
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
    connection = project.connection(name)
    accounts = {"connection": True, **({"reader": False} if connection.reader else {})}
    for subject, writing in accounts.items():
        remark = _try_account(project, name, subject, writing)
        yield remark
        if remark.status == "problem":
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
    sound = [task for task in tasks.values() if isinstance(task, Task)]
    yield from _try_sources(project, name, [task for task in sound if task.source_database])
    writer, reader = connect(project, name, writing=True), connect(project, name)
    with writer.session(), reader.session():
        try:
            yield _try_staging(project, name, writer)
            proposer, written = (
                Proposer(project, reader, sound),
                {t for task in sound for t in task.written_tables},
            )
            for table in defined_tables(project):
                proposed = _try_mapping(proposer, table)
                # No mapping changes a type, so a proposal must not hide one that differs.
                if proposed and not _has_other_types(reader, project.stored(table)):
                    yield proposed
                    continue
                found = _try_table(project, name, reader, table, table in written)
                yield replace(proposed, message=f"{found.message} {proposed.message}") if proposed else found
            yield from _missing_twins(project, reader, sound)
        except ConnectError as error:
            yield Diagnostic("connection", "problem", str(error))
    listed = connection.writable if isinstance(connection.writable, list) else []
    copies = [copy for task in sound for copy in task.copies]
    known = {*map(project.stored_name, project.tables), *copies}
    for pattern in listed:
        if "*" not in pattern and full_name(pattern) not in known:
            yield Diagnostic("writable", "note", f"It lists {pattern}, which is no table of this workspace.")


def _try_account(project: Project, name: str, subject: str, writing: bool) -> Diagnostic:
    connection = project.connection(name)
    try:
        connect(project, name, writing).query(_ONE_ROW)
    except Error as error:
        return Diagnostic(subject, "problem", str(error))
    if connection.embedded:
        return Diagnostic(subject, "ok", "The embedded warehouse answers.")
    user = (connection if writing else connection.reader or connection).user or local_user()
    return Diagnostic(
        subject, "ok", f"{connection.engine.capitalize()} at {connection.address} answers {user}."
    )


def _try_sources(project: Project, connection: str, extracts: list[Task]) -> Iterator[Diagnostic]:
    """A source's fault is a problem only for someone who has set it up, and may run an extract of it."""
    for name in dict.fromkeys([*project.settings.sources, *(str(task.source_database) for task in extracts)]):
        subject, readers = f"source {name}", [task for task in extracts if task.source_database == name]
        try:
            with open_database(project, name) as database:
                for task in readers:
                    task.try_source(database)
        except Error as error:
            if isinstance(error, AbsentSourceError) and not readers:
                continue
            runs = any(project.connection(connection).may_write(task.stored_target.name) for task in readers)
            blocks = runs and not isinstance(error, AbsentSourceError)
            yield Diagnostic(subject, "problem" if blocks else "note", f"{error} Only extracts need it.")
            continue
        source = project.settings.sources[name]
        suits = f", and has the columns of {', '.join(task.name for task in readers)}" if readers else ""
        yield Diagnostic(subject, "ok", f"{source.address} answers{suits}.")
        if source.host and not source.tls:
            yield Diagnostic(
                subject, "note", "Its rows may travel unencrypted. Set tls = true if the server can."
            )


def _try_staging(project: Project, name: str, engine: Engine) -> Diagnostic:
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


def _missing_twins(project: Project, engine: Engine, tasks: list[Task]) -> Iterator[Diagnostic]:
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


def _try_mapping(proposer: Proposer, table: Table) -> Diagnostic | None:
    try:
        return proposer.remark_on(table)
    except ConnectError:
        raise
    except Error:
        # Trying the table itself says why.
        return None


def _has_other_types(engine: Engine, table: Table) -> bool:
    stored = engine.describe(table.name).columns if engine.exists(table.name) else ()
    pairs = ((ours.type, column.type) for column in stored if (ours := table.find(column.name)))
    return any(type_name(ours).lower() != type_name(theirs).lower() for ours, theirs in pairs)


def _try_table(project: Project, name: str, engine: Engine, defined: Table, is_target: bool) -> Diagnostic:
    table = project.stored(defined)
    subject = table.short_name
    if table.external and engine.embedded:
        return Diagnostic(subject, "ok", f"It reads {table.location}.")
    writable = project.connection(name).may_write(table.kept_for or table.name)
    try:
        if not engine.exists(table.name):
            if table.kept_for or (engine.embedded and writable):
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
