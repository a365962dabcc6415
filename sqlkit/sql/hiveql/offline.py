"""Translate without a warehouse, from the tables' definitions alone."""

from collections.abc import Callable
from functools import cache

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.hiveql.queries import QueryTranslator
from sqlkit.sql.hiveql.scope import TranslatedQuery
from sqlkit.sql.parsing.user_sql import USER_SQL, mark_user_sql
from sqlkit.sql.rewriting.render import qualify, render
from sqlkit.sql.tables import Table


class OfflineCatalog:
    """A `DuckDBCatalog` with no data, used to validate queries and to find their columns' types."""

    def __init__(self, table_of: Callable[[str], Table], timezone: str = "UTC") -> None:
        self._table_of, self.timezone = table_of, timezone

    def translate(self, query: exp.Query, origin: str) -> TranslatedQuery:
        """Translate `query`, and store each node's type in its `meta`. TABLESAMPLE is ignored."""
        for sample in list(query.find_all(exp.TableSample)):
            sample.pop()
        for select in query.find_all(exp.Select, exp.SetOperation):
            mark_user_sql(select, select.meta_get(USER_SQL) or origin, deep=False)
        qualify(query)
        return QueryTranslator(self).translate(query, ctes={})

    def render(self, tree: exp.Expr) -> str:
        return render(tree.this.copy(), "duckdb")

    def probe(self, sql: str) -> pa.Table:
        with scratch_cursor() as cursor:
            return cursor.sql(sql).to_arrow_table()

    def table(self, name: str) -> Table:
        return self._table_of(name)


def scratch_cursor() -> duckdb.DuckDBPyConnection:
    """Return a cursor on an empty DuckDB that cannot access files."""
    return _instance().cursor()


@cache
def _instance() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False, "autoload_known_extensions": False})
