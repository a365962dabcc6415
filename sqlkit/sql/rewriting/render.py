"""A tree as one engine's SQL."""

import re

from sqlglot import ErrorLevel, exp, parse_one
from sqlglot.errors import SqlglotError, UnsupportedError

from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.tables import DEFAULT_DATABASE

_LONGEST_RECORD = 100_000
_LONG_LIST = re.compile(r"((?:'[\w./-]+', ){3})((?:'[\w./-]+', ){30,})")
_UPLOADED_ROWS = re.compile(r"'[A-Za-z0-9+/=,]{200,}'")


def qualify(tree: exp.Expr, catalog: str | None = None) -> None:
    """Name every table in full, so that no session state decides which one is meant."""
    for table in table_references(tree):
        if not table.db:
            table.set("db", exp.to_identifier(DEFAULT_DATABASE))
        if catalog and not table.catalog:
            table.set("catalog", exp.to_identifier(catalog))


def render(tree: exp.Expr, dialect: str, pretty: bool = False) -> str:
    """Consumes `tree`: pass a copy of one that is still needed."""
    try:
        return tree.sql(dialect, copy=False, identify=True, pretty=pretty, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise InputError(f"This SQL cannot run on {dialect}: {error}") from None
    except RecursionError:
        raise InputError("The SQL is nested too deeply.") from None


def abridge(sql: str) -> str:
    """A statement for the record: long lists of values lose their middle, and uploaded rows are left out."""
    sql = _UPLOADED_ROWS.sub("'…'", sql)
    sql = _LONG_LIST.sub(lambda run: f"{run[1]}/* {run[2].count(',')} more */ ", sql)
    return sql if len(sql) <= _LONGEST_RECORD else f"{sql[:_LONGEST_RECORD]} … (cut)"


def indent_sql(sql: str, dialect: str) -> str:
    """A recorded statement, laid out for reading; one that was cut short stays as it is."""
    try:
        return parse_one(sql, dialect).sql(dialect, pretty=True)
    except SqlglotError:
        return sql
