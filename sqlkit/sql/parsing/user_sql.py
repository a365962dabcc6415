"""Parse the SQL that users write, and mark it so that every engine gives it Hive's meaning.

sqlglot's own parser turns each call into a node that all dialects share. That loses details on which
Hive's result depends: the letters of a date pattern, the length of a varchar, which of two names was
used.
"""

from typing import Any, ClassVar

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql.parsing.grammar import HiveQLParser
from sqlkit.sql.parsing.parse import parse_expression, parse_query, parse_script

USER_SQL = "sqlkit_written"
"""A `meta` key. On a user's SELECT it holds the file's name, and on a call the function's name as written."""
NATIVE = "sqlkit_native"
"""The `meta` key on the root of a query in an engine's own dialect. See `files.dialects`."""
SPAN = "sqlkit_span"
"""A `meta` key in such a query: the first and last offset of the text that a bound value replaces."""


class TranslationError(InputError):
    """Hive would reject this SELECT, or the translator cannot guarantee Hive's result on this engine."""


class _UserSqlParser(HiveQLParser):
    """A parser that keeps each call as a name and its arguments."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: parser for name, parser in HiveQLParser.FUNCTION_PARSERS.items() if name != "INITCAP"
    }
    # Otherwise array(1, 2)[0] would be read as array[0].
    ARRAY_CONSTRUCTORS: ClassVar[dict[str, Any]] = {}

    def _parse_function_call(self, *args: Any, **options: Any) -> exp.Expr | None:
        token = self._curr
        parsed = call = super()._parse_function_call(*args, **options)
        while isinstance(call, exp.Window | exp.IgnoreNulls | exp.RespectNulls | exp.Filter):
            call = call.this
        if call:
            call.update_positions(token).meta[USER_SQL] = token.text.lower()
        return parsed


def parse_user_sql(text: str, origin: str) -> list[exp.Expr]:
    trees = parse_script(text, origin, _UserSqlParser)
    for tree in trees:
        mark_user_sql(tree, origin)
    return trees


def parse_user_query(text: str, origin: str) -> exp.Query:
    query = parse_query(text, origin, _UserSqlParser)
    mark_user_sql(query, origin)
    return query


def parse_user_expression(text: str, origin: str) -> exp.Expr:
    """Parse an expression. It has Hive's meaning only inside a SELECT that `as_user_sql` has marked."""
    return parse_expression(text, origin, _UserSqlParser)


def with_file_positions(expression: exp.Expr, text: str, file_text: str) -> exp.Expr:
    """Return a copy of `expression`, parsed from `text`, with its lines and columns in the settings file."""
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
    """Mark SELECTs so that every engine gives them Hive's meaning, even inside another query."""
    for query in tree.find_all(exp.Select, exp.SetOperation) if deep else [tree]:
        query.meta[USER_SQL] = origin


def is_user_query(node: exp.Expr) -> bool:
    return isinstance(node, exp.Select | exp.SetOperation) and node.meta_get(USER_SQL) is not None


def is_native(node: exp.Expr | None) -> bool:
    """Return whether `node` is part of a query in an engine's own dialect."""
    while node and not node.meta_get(NATIVE):
        node = node.parent
    return node is not None


def replace_by_text(query: exp.Expr, sql: str) -> None:
    """Replace `query`, inside a larger statement, with SQL that is already rendered for the engine."""
    text = exp.Var(this=f"({sql})" if isinstance(query.parent, exp.SetOperation) else sql)
    # sqlglot's generators inspect each FROM, and accept only a table or a query there.
    query.replace(exp.Table(this=text))
