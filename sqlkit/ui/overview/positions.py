"""The positions of the lineage graph's boxes and links, from graphlay's layered (Sugiyama) layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import graphlay

Point = tuple[int, float]
"""A column, and a distance from the top in heights of a box."""

_GROUP_GAP = 0.3
# graphlay works in pixels. Only the proportions matter here.
_BOX_HEIGHT = 40
_GAP = 8
# Its links may touch a box, so it is told that the boxes are higher by this much.
_PADDING = 6
_MAX_TABLES_FOR_FULL_EFFORT = 60


@dataclass(frozen=True)
class Positions:
    boxes: dict[str, Point]
    """The centre of each table's box."""
    links: dict[tuple[str, str], list[Point]]
    """A point in each column from the source to the reader. Between those two, no box is in the way."""

    @property
    def columns(self) -> int:
        return max(column for column, _ in self.boxes.values()) + 1

    @property
    def height(self) -> float:
        return max(y for points in (self.boxes.values(), *self.links.values()) for _, y in points) + 0.5


@lru_cache(maxsize=32)
def lay_out(tables: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> Positions:
    """Put each table to the right of its sources. Only a link that closes a cycle goes to the left.

    Groups of tables with no link between them are stacked, with the largest on top.
    """
    positions, top = Positions({}, {}), 0.0
    for group in _connected_groups(tables, links):
        part = _lay_out_group(sorted(group), [link for link in links if link[0] in group], top)
        positions.boxes.update(part.boxes)
        positions.links.update(part.links)
        top = part.height + _GROUP_GAP
    return positions


def _connected_groups(tables: Sequence[str], links: Sequence[tuple[str, str]]) -> list[set[str]]:
    groups = {table: {table} for table in tables}
    for source, reader in links:
        if groups[source] is not groups[reader]:
            smaller, larger = sorted((groups[source], groups[reader]), key=len)
            larger.update(smaller)
            groups.update(dict.fromkeys(smaller, larger))
    distinct = {id(group): group for group in groups.values()}
    return sorted(distinct.values(), key=len, reverse=True)


def _lay_out_group(tables: Sequence[str], links: Sequence[tuple[str, str]], top: float) -> Positions:
    graph = graphlay.Graph()
    for table in tables:
        graph.node(table, height=_BOX_HEIGHT + _PADDING)
    for source, reader in links:
        graph.edge(source, reader)
    options = {
        "spacing": {"node_gap": _GAP - _PADDING, "dummy_gap": _GAP},
        "routing": {"port_sides": "facing_only"},
        "coords": {"branch_style": "symmetric", "branch_bands": False},
        # Otherwise it straightens a link by moving it up against a box or another link.
        "tuning": {"routing": {"step_flatten": 0}},
        "effort": "balanced" if len(tables) <= _MAX_TABLES_FOR_FULL_EFFORT else "fast",
    }
    drawing = graphlay.layout(graph, options=options)
    centres, zero = drawing.positions(), drawing.bounds["min"]["y"] - top * _BOX_HEIGHT
    column_xs = sorted({x for x, _ in centres.values()})
    boxes = {table: (column_xs.index(x), (y - zero) / _BOX_HEIGHT) for table, (x, y) in centres.items()}
    routes = {}
    for (source, reader), edge in zip(links, drawing.edges, strict=True):
        first, last = boxes[source][0], boxes[reader][0]
        passed = range(first, last, 1 if first < last else -1)[1:]
        between = [(c, (_y_at(edge["points"], column_xs[c]) - zero) / _BOX_HEIGHT) for c in passed]
        routes[source, reader] = [boxes[source], *between, boxes[reader]]
    return Positions(boxes, routes)


def _y_at(route: Sequence[Mapping[str, float]], x: float) -> float:
    """Return where a route of level and upright lines passes `x`."""
    return next(a["y"] for a, b in pairwise(route) if min(a["x"], b["x"]) <= x <= max(a["x"], b["x"]))
