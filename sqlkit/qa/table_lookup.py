"""Find a table by any name that a user gives it, whether or not tables/ defines it."""

from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

import pyarrow as pa

from sqlkit.engines import Engine, MissingError
from sqlkit.errors import InputError
from sqlkit.masking.columns import sensitive_in
from sqlkit.project import Project
from sqlkit.qa.table_range import TableRange, find_table_range
from sqlkit.sql.tables import SENSITIVE, Table, column_of, short_name
from sqlkit.sql.types import parse_type, sql_type


def stored_table_range(project: Project, engine: Engine, name: str) -> TableRange:
    def describe(wanted: str) -> Table:
        try:
            return described(project, engine, wanted)
        except MissingError:
            known = {*project.tables, *project.views}
            with suppress(MissingError):
                known.update(engine.tables_in(wanted.partition(".")[0]))
            close = get_close_matches(short_name(wanted), list(map(short_name, known)), n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"{project.connection_name} has no table '{name}'.{hint}") from None

    return find_table_range(
        project, name.strip(), lambda query: engine.query(project.resolve(query)), describe
    )


def described(project: Project, engine: Engine, name: str) -> Table:
    """A table or a view that tables/ lacks."""
    if view := project.views.get(name):
        listed = (column_of(column, parse_type(kind), comment) for column, kind, comment in view.columns)
        return Table(name, tuple(listed), comment=view.comment)
    table = engine.describe(name)
    columns = (replace(column, type=known_type(column.type)) for column in table.columns)
    # So that whoever has no engine knows them too.
    marked = {SENSITIVE: ",".join(hidden)} if (hidden := hidden_columns(project, engine, table)) else {}
    return replace(table, columns=tuple(columns), properties={**table.properties, **marked})


def known_type(kind: pa.DataType) -> pa.DataType:
    """Text for one that no table of Hive's has, such as a view's interval."""
    try:
        sql_type(kind)
    except StopIteration:
        return pa.string()
    return kind


def hidden_columns(project: Project, engine: Engine, table: Table) -> list[str]:
    """Its sensitive columns. For a view, whoever made it, also those that it makes of sensitive ones."""
    return sensitive_in(project, table, engine=engine)
