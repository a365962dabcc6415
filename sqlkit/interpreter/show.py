"""USE, SHOW and DESCRIBE. A cluster describes its own tables."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import pyarrow as pa

from sqlkit.interpreter import catalog
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.describe import described, properties_of
from sqlkit.interpreter.parse.statements import ShowNames, ShowTable, Use
from sqlkit.sql import build
from sqlkit.sql.ddl import create_text


def use(context: Context, statement: Use) -> None:
    catalog.require_database(context.engine, statement.database)
    context.result.message = f"Using {statement.database}."


def names(context: Context, statement: ShowNames) -> None:
    engine = context.engine
    with engine.session():
        if statement.what == "databases":
            heading, found = "database_name", engine.databases()
        else:
            catalog.require_database(engine, statement.database)
            heading, found = "tab_name", engine.tables_in(statement.database)
        found = [name for name in found if _matches(name.rpartition(".")[2], statement.pattern)]
        if statement.what == "views":
            with context.unrecorded():
                found = [name for name in found if name in context.opened.views or engine.view_text(name)]
    context.result.rows = texts({heading: [name.rpartition(".")[2] for name in found]})


def table(context: Context, statement: ShowTable) -> None:
    engine = context.engine
    with engine.session():
        with context.unrecorded():
            entry = catalog.require_table(context.opened, engine, statement.table)
        context.result.rows = _shown(context, statement, entry)


def texts(columns: dict[str, list[str]]) -> pa.Table:
    return pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})


def _shown(context: Context, statement: ShowTable, entry: catalog.Entry) -> pa.Table:
    engine, what, name = context.engine, statement.what, statement.table
    if what == "columns":
        return texts({"field": [name.lower() for name in entry.table.names]})
    if what == "properties":
        properties = properties_of(entry)
        return texts({"prpt_name": list(properties), "prpt_value": list(properties.values())})
    if engine.capabilities.own_metastore:
        if what == "create":
            return engine.show("view" if entry.view else "definition", name)
        return engine.show("describe" if what == "formatted" else "columns", name)
    if what != "create":
        return described(entry, formatted=what == "formatted")
    if entry.view is None:
        text = create_text(replace(entry.table, external=entry.external))
    elif name in context.opened.views:
        text = f"CREATE VIEW {build.table(name).sql('hive')} AS {entry.view}"
    else:
        text = entry.view
    return texts({"createtab_stmt": text.split("\n")})


def _matches(name: str, pattern: str) -> bool:
    """Hive's patterns: * for any characters, a dot for one, and | between choices."""
    choices = re.sub(r"[?\[]", r"[\g<0>]", pattern.lower()).replace(".", "?").split("|")
    return any(fnmatchcase(name, choice.strip()) for choice in choices)
