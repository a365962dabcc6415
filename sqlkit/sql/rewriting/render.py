"""Render a tree as one engine's SQL, and shorten or indent that SQL for the run record."""

import re

from sqlglot import ErrorLevel, exp, parse_one
from sqlglot.errors import SqlglotError, UnsupportedError

from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.tables import DEFAULT_DATABASE

_MAX_RECORDED_CHARACTERS = 100_000
_LONG_LIST = re.compile(r"((?:'[\w./-]+', ){3})((?:'[\w./-]+', ){30,})")
_UPLOADED_ROWS = re.compile(r"'[A-Za-z0-9+/=,]{200,}'")


def qualify(tree: exp.Expr, catalog: str | None = None) -> None:
    """Qualify every table name in place, so that no session state decides which table is meant."""
    for table in table_references(tree):
        if not table.db:
            table.set("db", exp.to_identifier(DEFAULT_DATABASE))
        if catalog and not table.catalog:
            table.set("catalog", exp.to_identifier(catalog))


def render(tree: exp.Expr, dialect: str, pretty: bool = False) -> str:
    """Return the SQL of `tree`. This may change the tree, so pass a copy if it is still needed."""
    try:
        return tree.sql(dialect, copy=False, identify=True, pretty=pretty, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise InputError(f"This SQL cannot run on {dialect}: {error}") from error
    except RecursionError as error:
        raise InputError("The SQL is nested too deeply.") from error


def abridge(sql: str) -> str:
    """Shorten a statement for the run record: drop uploaded rows, and the middle of long lists of values."""
    sql = _UPLOADED_ROWS.sub("'…'", sql)
    sql = _LONG_LIST.sub(lambda run: f"{run[1]}/* {run[2].count(',')} more */ ", sql)
    return sql if len(sql) <= _MAX_RECORDED_CHARACTERS else f"{sql[:_MAX_RECORDED_CHARACTERS]} … (cut)"


def indent_sql(sql: str, dialect: str) -> str:
    """Lay out a recorded statement for reading. One that was truncated is returned as it is."""
    try:
        return parse_one(sql, dialect).sql(dialect, pretty=True)
    except SqlglotError:
        return sql
