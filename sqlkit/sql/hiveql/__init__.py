"""A user's SELECT in DuckDB's SQL, so that it gives Hive 2.3's answer; or else a refusal."""

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.hiveql.expressions import function_names
from sqlkit.sql.hiveql.queries import Translator, Warehouse, padded
from sqlkit.sql.hiveql.values import UNSURE
from sqlkit.sql.parsing.user_sql import TranslationError, is_user_query, mark_user_sql, replace_by_text
from sqlkit.sql.rewriting.sampling import sample_buckets

__all__ = ["Warehouse", "declared_types", "function_names", "translate"]


def translate(tree: exp.Expr, warehouse: Warehouse) -> exp.Expr:
    """`tree`, changed in place, with DuckDB's text where users' SELECTs were."""
    _sample(tree, warehouse)
    translator = Translator(warehouse)
    for node in [node for node in tree.dfs(prune=is_user_query) if is_user_query(node)]:
        try:
            rows = translator.rows(node, steps={})
        except RecursionError:
            raise InputError("The SQL is nested too deeply.") from None
        if node is tree:
            return exp.Var(this=padded(rows))
        replace_by_text(node, rows.sql)
    return tree


def declared_types(query: exp.Query, warehouse: Warehouse) -> list[str]:
    """For each column, its type in Hive's words if that has a char or a varchar in it, or else ''."""
    _sample(query, warehouse)
    outputs = Translator(warehouse).rows(query, steps={}).outputs
    for output in outputs:
        if output.value.declared == UNSURE:
            raise TranslationError(
                f"'{output.name}' is made of a char or a varchar, and the type that Hive gives it is not "
                "known. Give it one, as in CAST(... AS string)."
            )
    return [output.value.declared for output in outputs]


def _sample(tree: exp.Expr, warehouse: Warehouse) -> None:
    if tree.find(exp.TableSample):
        before = {id(select) for select in tree.find_all(exp.Select)}
        sample_buckets(tree, warehouse.table, "duckdb")
        for select in tree.find_all(exp.Select):
            if id(select) not in before:
                mark_user_sql(select, "TABLESAMPLE", deep=False)
