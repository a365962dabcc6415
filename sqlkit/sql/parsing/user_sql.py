"""Users' SQL as they wrote it.

sqlglot's own parser turns each call into a node that all dialects share, and loses on the way what Hive's
answer depends on: the letters of a date pattern, the length of a varchar, which of two names was used.
"""

from typing import Any, ClassVar

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.parsing.grammar import HiveQLParser
from sqlkit.sql.parsing.parse import parse_expression, parse_query, parse_script

USER_SQL = "sqlkit_written"
"""Marks a user's SELECT with the name of its file, and a call with the name that was used."""
NATIVE = "sqlkit_native"
"""Marks the root of a query in an engine's own dialect, which `sql.dialects` sends as its text."""
SPAN = "sqlkit_span"
"""In such a query: the first and the last character of the text that a value takes the place of."""


class TranslationError(InputError):
    """Hive would reject a SELECT, or the embedded engine does not know Hive's answer."""


class _WrittenParser(HiveQLParser):
    """Leaves calls as a name and its arguments."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: parser for name, parser in HiveQLParser.FUNCTION_PARSERS.items() if name != "INITCAP"
    }
    # Or array(1, 2)[0] would be read as array[0].
    ARRAY_CONSTRUCTORS: ClassVar[dict[str, Any]] = {}

    def _parse_function_call(self, *args: Any, **options: Any) -> exp.Expr | None:
        token = self._curr
        found = call = super()._parse_function_call(*args, **options)
        while isinstance(call, exp.Window | exp.IgnoreNulls | exp.RespectNulls | exp.Filter):
            call = call.this
        if call:
            call.update_positions(token).meta[USER_SQL] = token.text.lower()
        return found


def parse_user_sql(text: str, origin: str) -> list[exp.Expr]:
    trees = parse_script(text, origin, _WrittenParser)
    for tree in trees:
        mark_user_sql(tree, origin)
    return trees


def parse_user_query(text: str, origin: str) -> exp.Query:
    query = parse_query(text, origin, _WrittenParser)
    mark_user_sql(query, origin)
    return query


def parse_user_expression(text: str, origin: str) -> exp.Expr:
    """It has Hive's meaning only in a SELECT that is marked: see `as_user_sql`."""
    return parse_expression(text, origin, _WrittenParser)


def with_file_positions(expression: exp.Expr, text: str, file_text: str) -> exp.Expr:
    """A copy of `text`'s tree, whose refusals point into the file of settings that holds it."""
    before, expression = file_text[: max(file_text.find(text), 0)], expression.copy()
    for node in (node for node in expression.walk() if node.meta_get("line")):
        node.meta["col"] += len(before.rpartition("\n")[2]) * (node.meta["line"] == 1)
        node.meta["line"] += before.count("\n")
    return expression


def as_user_sql(select: exp.Query, origin: str) -> exp.Query:
    """Give Hive's meaning to a SELECT that sqlkit has built around a user's expressions."""
    mark_user_sql(select, origin, deep=False)
    return select


def mark_user_sql(tree: exp.Expr, origin: str, deep: bool = True) -> None:
    """Have every engine give these SELECTs Hive's meaning, wherever they end up."""
    for query in tree.find_all(exp.Select, exp.SetOperation) if deep else [tree]:
        query.meta[USER_SQL] = origin


def is_user_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select | exp.SetOperation) and node.meta_get(USER_SQL) is not None


def is_native(node: exp.Expr | None) -> bool:
    """Whether it is part of a query in an engine's own dialect."""
    while node and not node.meta_get(NATIVE):
        node = node.parent
    return node is not None


def replace_by_text(query: exp.Expr, sql: str) -> None:
    """Put an engine's finished SQL where `query` stands in a larger statement."""
    text = exp.Var(this=f"({sql})" if isinstance(query.parent, exp.SetOperation) else sql)
    # sqlglot's generators look into each FROM, and take only a table or a query there.
    query.replace(exp.Table(this=text))
