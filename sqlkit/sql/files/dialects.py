"""Queries in an engine's own dialect. They are parsed to find their tables, but sent as written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.parser import Parser
from sqlglot.tokens import Token, TokenType

from sqlkit.errors import InputError
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.parsing.parse import parse_query, tokenize
from sqlkit.sql.parsing.user_sql import NATIVE, SPAN, replace_by_text

HIVE = "hive"
DIALECTS = (HIVE, "presto", "spark", "trino")
_TABLE_SPAN, _IN_TEXT = "sqlkit_table_span", "sqlkit_in_text"


@dataclass(frozen=True)
class NativeSource:
    """The source text of such a query, kept in the `meta` of its root."""

    dialect: str
    origin: str
    text: str
    tokens: tuple[tuple[int, int], ...]
    has_limit: bool

    def __deepcopy__(self, memo: object) -> "NativeSource":
        return self


def read_dialect(name: str) -> str:
    """Validate the name of a dialect, and return it in lower case."""
    if (dialect := name.strip().lower()) not in DIALECTS:
        raise InputError(f"the dialect is one of {', '.join(DIALECTS)}, not '{name.strip()}'.")
    return dialect


def parse_native_query(text: str, origin: str, dialect: str) -> exp.Query:
    query = parse_query(text, origin, _parser(dialect), dialect)
    tokens = [token for token in tokenize(text, dialect) if token.token_type != TokenType.SEMICOLON]
    for table in query.find_all(exp.Table):
        if not isinstance(table.this, exp.Identifier) or table.catalog:
            raise InputError(
                "name each table as DATABASE.TABLE; table functions are not allowed.", file=origin
            )
    for table in table_references(query):
        # Stored on the parent, which survives when the table is replaced by a mapping or by staged rows.
        assert table.parent
        table.parent.meta[_TABLE_SPAN] = _span_of(table, tokens)
    for literal in query.find_all(exp.Literal):
        if literal.is_string and "${" in literal.this and "start" in literal.meta:
            literal.meta[SPAN] = literal.meta["start"], literal.meta["end"]
    spans = tuple(dict.fromkeys((token.start, token.end) for token in tokens))
    if limit := query.args.get("limit"):
        limit.meta[_IN_TEXT] = True
    query.meta[NATIVE] = NativeSource(dialect, origin, text, spans, bool(limit))
    return query


def with_native_text(tree: exp.Expr, dialect: str, render: Callable[[exp.Expr], str]) -> exp.Expr:
    """Replace each native query in `tree` with its text, in place. `render` formats values and tables."""
    for root in [node for node in tree.dfs(prune=_is_root) if _is_root(node)]:
        require_engine(root, dialect)
        sql = native_text(root, render)
        if root is tree:
            return exp.Var(this=sql)
        replace_by_text(root, sql)
    return tree


def require_engine(query: exp.Expr, dialect: str) -> None:
    """Refuse a native query on an engine of another dialect."""
    if (native := query.meta_get(NATIVE)) and native.dialect != dialect:
        raise InputError(
            f"its dialect is {native.dialect}, so it runs only on a connection to "
            f"{native.dialect.title()}. Choose one, or write it in HiveQL and name no dialect.",
            file=native.origin,
        )


def native_text(root: exp.Expr, render: Callable[[exp.Expr], str]) -> str:
    """Return the query as it was written, with its bound values and replaced tables filled in."""
    native: NativeSource = root.meta[NATIVE]
    replacements: dict[tuple[int, int], list[str]] = {}
    for span, node in _replacements(root):
        replacements.setdefault(span, []).append(render(node))
    starts = {start: (end, ", ".join(texts)) for (start, end), texts in replacements.items()}
    sql, copied_to = "", -1
    # Token by token, which leaves the comments out.
    for start, end in native.tokens:
        if start > copied_to:
            gap = native.text[copied_to + 1 : start]
            copied_to, text = starts.get(start) or (end, native.text[start : end + 1])
            sql += ("\n" if "\n" in gap else " " * bool(gap)) + text
    if not (limit := root.args.get("limit")) or limit.meta_get(_IN_TEXT):
        return sql.strip()
    # This LIMIT is not in the text: sqlkit added it to cap the rows.
    return f"{f'SELECT * FROM ({sql}) AS t' if native.has_limit else sql.strip()} {limit.sql().strip()}"


def _replacements(root: exp.Expr) -> Iterator[tuple[tuple[int, int], exp.Expr]]:
    """Yield each span of the text that must be replaced, with the node that replaces it."""

    def is_replaced(node: exp.Expr) -> bool:
        is_table = node.arg_key == "this" and node.parent and node.parent.meta_get(_TABLE_SPAN)
        return node is not root and bool(is_table or node.meta_get(SPAN))

    for node in filter(is_replaced, root.dfs(prune=is_replaced)):
        if span := node.meta_get(SPAN):
            yield span, node.copy()
            continue
        assert node.parent
        # What follows its name and its alias is still in the text.
        bare = node.copy()
        for key in ("joins", "laterals", "pivots", "sample", "version"):
            bare.set(key, None)
        start, end, has_alias = node.parent.meta[_TABLE_SPAN]
        if alias := bare.args.get("alias"):
            bare.set("alias", exp.TableAlias(this=alias.this) if has_alias else None)
        yield (start, end), bare
        for key in ("joins", "laterals", "pivots"):
            for part in node.args.get(key) or ():
                yield from _replacements(part)


def _span_of(table: exp.Table, tokens: list[Token]) -> tuple[int, int, bool]:
    """Return a table's first and last offset, and whether they include its alias.

    They do not if another clause comes between the name and the alias.
    """
    start, end = table.parts[0].meta["start"], table.this.meta["end"]
    if not (alias := table.args.get("alias")):
        return start, end, True
    between = [token.token_type for token in tokens if end < token.start < alias.this.meta["start"]]
    return (
        (start, alias.this.meta["end"], True) if between in ([], [TokenType.ALIAS]) else (start, end, False)
    )


def _is_root(node: exp.Expr) -> bool:
    return node.meta_get(NATIVE) is not None


@cache
def _parser(dialect: str) -> type[Parser]:
    base: Any = Dialect.get_or_raise(dialect).parser_class

    class WithParameters(base):
        def _parse_parameter(self) -> exp.Parameter:
            token = self._prev
            if not self._match(TokenType.L_BRACE):
                self.raise_error("Write a parameter as ${name}")
            parameter = exp.Parameter(this=self._parse_var())
            self._match(TokenType.R_BRACE)
            parameter.update_positions(token).meta[SPAN] = token.start, token.end
            return parameter

    return WithParameters
