"""Refuse a part of a user's SQL, and report its file, line and column."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from sqlkit.sql.parsing.user_sql import USER_SQL, TranslationError, is_user_query


class Refusal(Exception):
    """The translator rejects this SQL. The nearest `refusals_at` turns it into a `TranslationError`."""


class DialectRefusal(Refusal):
    """Hive rejects this SQL, or its result is not known. An engine's own dialect may well accept it."""


@contextmanager
def refusals_at(node: exp.Expr) -> Iterator[None]:
    """Turn a refusal in the block into an error at the place of `node` in the user's text."""
    try:
        yield
    except Refusal as refusal:
        ancestors = [node]
        while ancestors[-1].parent:
            ancestors.append(ancestors[-1].parent)
        origin = next(
            (ancestor.meta[USER_SQL] for ancestor in ancestors if is_user_query(ancestor)), "The SQL"
        )
        positions = (part.meta for ancestor in ancestors for part in ancestor.dfs() if part.meta_get("line"))
        line = column = None
        if position := next(positions, None):
            line, column = position["line"], max(position["col"] - position["end"] + position["start"], 1)
        message = f"{refusal}{'' if str(refusal).endswith('?') else '.'}"
        raise TranslationError(message, file=origin, line=line, column=column) from refusal


def allow_only(node: exp.Expr, *allowed: str) -> None:
    """Refuse every clause or option of `node` that is not listed."""
    for key, part in node.args.items():
        if part and key not in allowed:
            culprit = part[0] if isinstance(part, list) else part
            with refusals_at(culprit if isinstance(culprit, exp.Expr) else node):
                raise not_compared(culprit if isinstance(culprit, exp.Expr) else node)


def not_compared(node: exp.Expr) -> Refusal:
    sql = " ".join(node.sql("hive").split()) or node.key.upper()
    return DialectRefusal(f"`{sql[:60]}` has not been compared with Hive, so it does not run here")
