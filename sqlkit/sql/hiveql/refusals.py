"""Refuse a part of a user's SQL, and say where it stands."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from sqlkit.sql.hiveql.values import Refusal
from sqlkit.sql.parsing.user_sql import USER_SQL, TranslationError, is_user_query


@contextmanager
def blamed(node: exp.Expr) -> Iterator[None]:
    """Turn a refusal into an error that points into the user's text."""
    try:
        yield
    except Refusal as refusal:
        around = [node]
        while around[-1].parent:
            around.append(around[-1].parent)
        origin = next((each.meta[USER_SQL] for each in around if is_user_query(each)), "The SQL")
        near = (part.meta for each in around for part in each.dfs() if part.meta_get("line"))
        line = column = None
        if found := next(near, None):
            line, column = found["line"], max(found["col"] - found["end"] + found["start"], 1)
        message = f"{refusal}{'' if str(refusal).endswith('?') else '.'}"
        raise TranslationError(message, file=origin, line=line, column=column) from refusal


def only(node: exp.Expr, *known: str) -> None:
    """Refuse every other clause or option of a node."""
    for key, part in node.args.items():
        if part and key not in known:
            shown = part[0] if isinstance(part, list) else part
            with blamed(shown if isinstance(shown, exp.Expr) else node):
                raise uncompared(shown if isinstance(shown, exp.Expr) else node)


def uncompared(node: exp.Expr) -> Refusal:
    spelt = " ".join(node.sql("hive").split()) or node.key.upper()
    return Refusal(f"`{spelt[:60]}` has not been compared with Hive, so it does not run here")
