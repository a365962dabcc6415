"""Put views' SELECTs in their place."""

from collections.abc import Mapping
from functools import lru_cache

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.sources import table_names, table_references
from sqlkit.sql.tables import full_name, short_name
from sqlkit.sql.user_sql import parse_user_query

MOST_VIEW_DEPTH = 16
MOST_VIEW_USES = 500
_parse_query = lru_cache(maxsize=256)(parse_user_query)


def expand_views(query: exp.Query, views: Mapping[str, str]) -> exp.Query:
    """`query` is copied only if that changes it."""
    if not views or table_names(query).isdisjoint(views):
        return query
    query = query.copy()
    waiting: list[tuple[exp.Table, tuple[str, ...]]] = [(table, ()) for table in table_references(query)]
    uses = 0
    while waiting:
        reference, around = waiting.pop()
        if (name := full_name(reference)) not in views:
            continue
        if name in around:
            raise InputError(f"The view {short_name(name)} would read itself.")
        if len(around) >= MOST_VIEW_DEPTH or (uses := uses + 1) > MOST_VIEW_USES:
            raise InputError(f"Views may nest {MOST_VIEW_DEPTH} deep, and a query use {MOST_VIEW_USES}.")
        if reference.args.get("sample"):
            raise InputError(f"{short_name(name)} is a view, which cannot be sampled.")
        relation = build.relation(_parse_query(views[name], short_name(name)), reference.alias_or_name)
        waiting += [(table, (*around, name)) for table in table_references(relation)]
        for part in ("joins", "laterals"):
            relation.set(part, reference.args.get(part))
        reference.replace(relation)
    return query
