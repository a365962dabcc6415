"""A user's SELECT in the SQL of Spark, Trino or Presto, so that it gives Hive's answer; or else a refusal.

The embedded engine's translator goes first: it resolves the names, rejects what Hive would, and gives each
expression Hive's type. The query is then written anew, and what has no template here is refused.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql.clusters.analysis import Analysis, Catalog, UserFunction
from sqlkit.sql.hiveql.clusters.queries import Queries
from sqlkit.sql.hiveql.clusters.target import Target
from sqlkit.sql.parsing.user_sql import TranslationError, is_user_query, replace_by_text
from sqlkit.sql.rewriting.render import qualify
from sqlkit.sql.tables import Column, Table

__all__ = ["Catalog", "UserFunction", "check", "translate"]


def translate(tree: exp.Expr, catalog: Catalog, dialect: str) -> exp.Expr:
    """`tree`, changed in place, with the engine's text where users' SELECTs were."""
    target = Target.of(dialect)
    for node in [node for node in tree.dfs(prune=is_user_query) if is_user_query(node)]:
        _give_directions(node)
        analysis = Analysis(catalog, target)
        try:
            analysis.rows(node, steps={})
            sql = Queries(analysis, target).whole(node, is_shown=node is tree)
        except RecursionError:
            raise InputError("The SQL is nested too deeply.") from None
        except TranslationError as error:
            if " Hive" not in str(error) or "dialect = " in str(error):
                raise
            way_out = f'For {target.title}\'s own SQL and its answers, set dialect = "{dialect}".'
            raise TranslationError(
                f"{error.message} {way_out}", file=error.file, line=error.line, column=error.column
            ) from error
        if node is tree:
            return exp.Var(this=sql)
        replace_by_text(node, sql)
    return tree


def check(query: exp.Query, table_of: Callable[[str], Table], dialect: str) -> None:
    """Raise what `translate` would, as far as the tables' definitions tell."""
    query = query.copy()
    for sample in list(query.find_all(exp.TableSample)):
        sample.pop()
    qualify(query)
    with suppress(_NeedsServerError):
        translate(query, _Definitions(table_of), dialect)


def _give_directions(query: exp.Expr) -> None:
    """The analysis would look at a copy of a key that has none."""
    for clause in list(query.find_all(exp.Order, exp.Cluster)):
        keys = (
            key if isinstance(key, exp.Ordered) else exp.Ordered(this=key, nulls_first=True)
            for key in list(clause.expressions)
        )
        clause.set("expressions", list(keys))


class _NeedsServerError(Exception):
    pass


@dataclass(frozen=True)
class _Definitions:
    """A Catalog with no server behind it."""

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
