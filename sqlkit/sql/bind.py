"""Put values and tables into a parsed query."""

from collections.abc import Mapping

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.parse import PARAMETER
from sqlkit.sql.user_sql import SPAN


def parameter_names(query: exp.Expr) -> list[str]:
    names = []
    for node in query.dfs():
        if isinstance(node, exp.Parameter):
            names.append(node.name)
        elif isinstance(node, exp.Literal) and node.is_string:
            names += PARAMETER.findall(node.this)
    return list(dict.fromkeys(name.lower() for name in names))


def bind(
    query: exp.Query, values: Mapping[str, object], tables: Mapping[str, build.Source] | None = None
) -> exp.Query:
    """A copy of `query` with each `${name}` bound, and each bare table name in `tables` replaced.

    A value may be a list, which fills the list that the parameter stands in, or a tree.
    """
    if unset := [name for name in parameter_names(query) if name not in values]:
        raise InputError(f"No value was given for {', '.join('${' + name + '}' for name in unset)}.")
    bound = query.copy()
    # Collected first, so that a `${x}` inside a value is never read as a parameter.
    for node in list(bound.find_all(exp.Parameter, exp.Literal, exp.Table)):
        if isinstance(node, exp.Parameter):
            _replace(node, values[node.name.lower()])
        elif isinstance(node, exp.Literal) and node.is_string:
            text = PARAMETER.sub(lambda match: _as_text(match[1], values[match[1].lower()]), node.this)
            node.set("this", build.literal(text).this)
        elif isinstance(node, exp.Table) and tables and not node.db and node.name.lower() in tables:
            replacement = build.relation(tables[node.name.lower()], node.alias_or_name)
            for part in ("joins", "laterals", "sample"):
                replacement.set(part, node.args.get(part))
            node.replace(replacement)
    return bound


def _replace(parameter: exp.Parameter, value: object) -> None:
    if isinstance(parameter.parent, exp.Table | exp.Column):
        raise InputError(f"${{{parameter.name}}} stands for a value; it cannot name a table or a column.")
    if not isinstance(value, list):
        parameter.replace(_as_tree(value, parameter))
        return
    item = parameter.parent if isinstance(parameter.parent, exp.Ordered) else parameter
    if item.parent is None or item.index is None:
        raise InputError(f"${{{parameter.name}}} is a list; use it as in: dt in (${{{parameter.name}}}).")
    item.parent.set(str(item.arg_key), [_as_tree(member, parameter) for member in value], item.index)


def _as_tree(value: object, parameter: exp.Parameter) -> exp.Expr:
    tree = value.copy() if isinstance(value, exp.Expr) else build.literal(value)
    if span := parameter.meta_get(SPAN):
        tree.meta[SPAN] = span
    return tree


def _as_text(name: str, value: object) -> str:
    if isinstance(value, list | exp.Expr):
        raise InputError(f"${{{name}}} is a list; use it without quotes, as in: dt in (${{{name}}}).")
    return str(value)
