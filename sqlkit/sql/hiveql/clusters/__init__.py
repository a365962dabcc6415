"""Translate a user's SELECT for Spark, Trino or Presto so that it returns Hive's result, or refuse it.

There are two passes. `analysis` runs the DuckDB translator, which resolves the names, rejects what Hive
would and gives each expression its Hive type. `queries` and `expressions` then generate the engine's SQL
from the templates here. Anything without a template is refused.
"""

from collections import ChainMap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql.clusters.analysis import ClusterCatalog, QueryAnalysis, UserFunction
from sqlkit.sql.hiveql.clusters.queries import QueryGenerator
from sqlkit.sql.hiveql.clusters.target import TargetEngine
from sqlkit.sql.hiveql.refusals import DialectRefusal
from sqlkit.sql.parsing.user_sql import TranslationError, is_user_query, replace_by_text
from sqlkit.sql.rewriting.render import qualify
from sqlkit.sql.tables import Column, Table

__all__ = ["ClusterCatalog", "UserFunction", "check", "translate"]


def translate(tree: exp.Expr, catalog: ClusterCatalog, dialect: str) -> exp.Expr:
    """Replace each user's SELECT in `tree` with its text for the engine, in place. Return the tree."""
    target = TargetEngine.of(dialect)
    for node in [node for node in tree.dfs(prune=is_user_query) if is_user_query(node)]:
        _add_sort_directions(node)
        analysis = QueryAnalysis(catalog, target)
        try:
            analysis.translate(node, ctes={})
            sql = QueryGenerator(analysis, shown=node if node is tree else None).generate(node, ChainMap())
        except RecursionError as error:
            raise InputError("The SQL is nested too deeply.") from error
        except TranslationError as error:
            if not isinstance(error.__cause__, DialectRefusal):
                raise
            advice = f'For {target.title}\'s own SQL and its answers, set dialect = "{dialect}".'
            raise TranslationError(
                f"{error.message} {advice}", file=error.file, line=error.line, column=error.column
            ) from error
        if node is tree:
            return exp.Var(this=sql)
        replace_by_text(node, sql)
    return tree


def check(query: exp.Query, table_of: Callable[[str], Table], dialect: str) -> None:
    """Raise the errors that `translate` would, as far as they can be found without a server."""
    query = query.copy()
    for sample in list(query.find_all(exp.TableSample)):
        sample.pop()
    qualify(query)
    with suppress(_NeedsServerError):
        translate(query, _DefinitionsOnly(table_of), dialect)


def _add_sort_directions(query: exp.Expr) -> None:
    """Give each sort key a direction. Otherwise the analysis would record a copy of the key, not the key."""
    for clause in list(query.find_all(exp.Order, exp.Cluster)):
        keys = (
            key if isinstance(key, exp.Ordered) else exp.Ordered(this=key, nulls_first=True)
            for key in list(clause.expressions)
        )
        clause.set("expressions", list(keys))


class _NeedsServerError(Exception):
    """The rest of the query cannot be checked without a server."""


@dataclass(frozen=True)
class _DefinitionsOnly:
    """A `ClusterCatalog` with only the tables' definitions, and no server."""

    table_of: Callable[[str], Table]

    def table(self, name: str) -> Table:
        return self.table_of(name)

    def render(self, tree: exp.Expr) -> str:
        return tree.sql()

    def output_columns(self, sql: str) -> Sequence[Column]:
        raise _NeedsServerError

    def file_name(self, table: str, alias: str) -> str:
        return "NULL"

    def user_function(self, name: str, arguments: Sequence[str]) -> UserFunction | None:
        raise _NeedsServerError
