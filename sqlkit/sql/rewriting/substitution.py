"""Replace the tables that a query reads: a view with its SELECT, and a table with its staged rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names, table_references
from sqlkit.sql.parsing.user_sql import parse_user_query
from sqlkit.sql.slices import Partition, Slice
from sqlkit.sql.tables import Table, full_name, short_name

MAX_VIEW_DEPTH = 16
MAX_VIEW_USES = 500
_parse_query = lru_cache(maxsize=256)(parse_user_query)


@dataclass(frozen=True)
class Overlay:
    """The rows that a table would have after a write that has only been staged.

    A dry run reads its sources through overlays, so that a downstream task sees the upstream task's new
    rows.
    """

    rows: exp.Query
    partitions: Sequence[Partition] = ()
    """The partitions that the write fills. The table may not have them yet."""
    view: bool = False
    checkpoints: Sequence[Any] = ()
    """The checkpoints that a script's write would add to the table's history."""

    @classmethod
    def of(cls, table: Table, writes: Sequence[tuple[Slice, str]]) -> "Overlay":
        """Combine writes, each a slice and the work table with its new rows. The slices must not overlap."""
        first, new = writes[0][0], [slice.rows(table, rows) for slice, rows in writes]
        if first.partitions is None:
            return cls(build.union_all([first.other_rows(table), *new] if first.keys else new))
        written = first.only(p for slice, _ in writes for p in slice.partitions or ())
        outside = exp.not_(written.condition(table) or exp.false())
        others = build.select(build.columns(table.names), table.name, outside)
        return cls(build.union_all([others, *new]), written.partitions or ())


def apply_overlays(query: exp.Query, overlays: Mapping[str, Overlay]) -> exp.Query:
    """Return `query` with each table in `overlays` replaced. It is copied only if something changes."""
    if not overlays or not overlays.keys() & table_names(query):
        return query
    query = query.copy()
    for reference in list(table_references(query)):
        if overlay := overlays.get(full_name(reference)):
            build.replace_table(reference, overlay.rows)
    return query


def expand_views(query: exp.Query, views: Mapping[str, str]) -> exp.Query:
    """Return `query` with each view replaced by its SELECT. It is copied only if something changes."""
    if not views or table_names(query).isdisjoint(views):
        return query
    query = query.copy()
    pending: list[tuple[exp.Table, tuple[str, ...]]] = [(table, ()) for table in table_references(query)]
    uses = 0
    while pending:
        reference, enclosing = pending.pop()
        if (name := full_name(reference)) not in views:
            continue
        if name in enclosing:
            raise InputError(f"The view {short_name(name)} would read itself.")
        if len(enclosing) >= MAX_VIEW_DEPTH or (uses := uses + 1) > MAX_VIEW_USES:
            raise InputError(f"Views may nest {MAX_VIEW_DEPTH} deep, and a query use {MAX_VIEW_USES}.")
        if reference.args.get("sample"):
            raise InputError(f"{short_name(name)} is a view, which cannot be sampled.")
        relation = build.replace_table(reference, _parse_query(views[name], short_name(name)))
        pending += [(table, (*enclosing, name)) for table in table_references(relation)]
    return query
