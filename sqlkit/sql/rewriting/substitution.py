"""Read a table as it would be after a write that has only been staged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.parsing.user_sql import parse_user_query
from sqlkit.sql.slices import Partition, Slice
from sqlkit.sql.tables import Table, full_name, short_name


@dataclass(frozen=True)
class Overlay:
    rows: exp.Query
    partitions: Sequence[Partition] = ()
    """Those that the write fills, which the table may still lack."""
    view: bool = False

    @classmethod
    def of(cls, table: Table, writes: Sequence[tuple[Slice, str]]) -> "Overlay":
        """Each write is a slice, and the work table of its new rows. Slices do not overlap."""
        first, new = writes[0][0], [slice.rows(table, rows) for slice, rows in writes]
        if first.partitions is None:
            return cls(build.union_all([first.other_rows(table), *new] if first.keys else new))
        written = first.only(p for slice, _ in writes for p in slice.partitions or ())
        outside = exp.not_(written.condition(table) or exp.false())
        others = build.select(build.columns(table.names), table.name, outside)
        return cls(build.union_all([others, *new]), written.partitions or ())


def apply_overlays(query: exp.Query, overlays: Mapping[str, Overlay]) -> exp.Query:
    if not overlays or not overlays.keys() & table_names(query):
        return query
    query = query.copy()
    for reference in list(table_references(query)):
        if overlay := overlays.get(full_name(reference)):
            relation = build.relation(overlay.rows, reference.alias_or_name)
            for part in ("joins", "sample"):
                relation.set(part, reference.args.get(part))
            reference.replace(relation)
    return query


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
