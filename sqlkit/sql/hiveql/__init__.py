"""Translate a user's SELECT to DuckDB's SQL so that it returns Hive 2.3's result, or else refuse it.

Only what has been compared with a real Hive is translated (see tests/sql/hiveql). Start reading at
`queries` for clauses and `expressions` for expressions; both produce the typed `Value`s of `values`.
A simple function is a template in a `.sql` file here (see `templates`). One whose SQL depends on its
arguments is Python, added to `registry` by the module for its topic. `clusters` reuses the names and types
found here to generate SQL for Spark, Trino and Presto.
"""

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql.expressions import function_names
from sqlkit.sql.hiveql.queries import DuckDBCatalog, QueryTranslator, pad_chars
from sqlkit.sql.hiveql.values import UNKNOWN_TYPE
from sqlkit.sql.parsing.user_sql import TranslationError, is_user_query, mark_user_sql, replace_by_text
from sqlkit.sql.rewriting.sampling import sample_buckets

__all__ = ["DuckDBCatalog", "declared_types", "function_names", "translate"]


def translate(tree: exp.Expr, catalog: DuckDBCatalog) -> exp.Expr:
    """Replace each user's SELECT in `tree` with its text for DuckDB, in place. Return the tree."""
    _rewrite_samples(tree, catalog)
    translator = QueryTranslator(catalog)
    for node in [node for node in tree.dfs(prune=is_user_query) if is_user_query(node)]:
        try:
            rows = translator.translate(node, ctes={})
        except RecursionError as error:
            raise InputError("The SQL is nested too deeply.") from error
        if node is tree:
            return exp.Var(this=pad_chars(rows))
        replace_by_text(node, rows.sql)
    return tree


def declared_types(query: exp.Query, catalog: DuckDBCatalog) -> list[str]:
    """Return each column's Hive type if it contains a char or a varchar, and '' for the other columns."""
    _rewrite_samples(query, catalog)
    outputs = QueryTranslator(catalog).translate(query, ctes={}).outputs
    for output in outputs:
        if output.value.declared == UNKNOWN_TYPE:
            raise TranslationError(
                f"'{output.name}' is made of a char or a varchar, and the type that Hive gives it is not "
                "known. Give it one, as in CAST(... AS string)."
            )
    return [output.value.declared for output in outputs]


def _rewrite_samples(tree: exp.Expr, catalog: DuckDBCatalog) -> None:
    if tree.find(exp.TableSample):
        before = {id(select) for select in tree.find_all(exp.Select)}
        sample_buckets(tree, catalog.table, "duckdb")
        for select in tree.find_all(exp.Select):
            if id(select) not in before:
                mark_user_sql(select, "TABLESAMPLE", deep=False)
