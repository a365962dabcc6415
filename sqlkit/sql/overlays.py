"""Read a table as it would be after a write that has only been staged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.slices import Partition, Slice
from sqlkit.sql.sources import table_names, table_references
from sqlkit.sql.tables import Table, full_name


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
            return cls(build.union_all([first.others(table), *new] if first.keys else new))
        written = first.only(p for slice, _ in writes for p in slice.partitions or ())
        outside = exp.not_(written.condition(table) or exp.false())
        others = build.select(build.columns(table.names), table.name, outside)
        return cls(build.union_all([others, *new]), written.partitions or ())


def lay_over(query: exp.Query, overlays: Mapping[str, Overlay]) -> exp.Query:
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
