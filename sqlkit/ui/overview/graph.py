"""Draw a part of the lineage graph: a box for each table, coloured by its state, and the links."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import plotly.graph_objects as go
import streamlit as st

from sqlkit.sql.tables import DEFAULT_DATABASE, short_name
from sqlkit.ui import charts, colours
from sqlkit.ui.overview.positions import Point, Positions, lay_out
from sqlkit.ui.overview.table_graph import TableGraph, TableNode

# As a share of a column. The links bend in the rest.
_BOX_WIDTH = 0.8
_ONE_LINE_BOX_PIXELS, _TWO_LINE_BOX_PIXELS = 39, 54
# What fits across a laptop's screen. A graph with more columns scrolls sideways.
_MIN_COLUMNS, _MAX_COLUMNS = 4, 6
_CHARACTERS_ACROSS = 138
_SCROLLING_COLUMN_PIXELS = 180


def draw(graph: TableGraph, tables: Collection[str], focus: str, on_click: Callable[[str], None]) -> None:
    """Draw `tables`, with `focus` marked if it is one of them. `on_click` gets the clicked table's name."""
    positions = lay_out(tuple(sorted(tables)), tuple(graph.links(tables)))
    columns = max(positions.columns, _MIN_COLUMNS)
    line_length = _CHARACTERS_ACROSS // min(columns, _MAX_COLUMNS)
    names = {table: wrap_name(table.partition(".")[2], line_length) for table in positions.boxes}
    box_pixels = _TWO_LINE_BOX_PIXELS if max(map(len, names.values())) > 1 else _ONE_LINE_BOX_PIXELS
    marks = _left_out_marks(graph, positions)
    figure = go.Figure([_boxes(graph, positions, names, focus), marks])
    margin = _BOX_WIDTH / 2 + (0.14 if marks.text else 0.02)
    figure.update_xaxes(visible=False, range=[-margin, columns - 1 + margin])
    figure.update_yaxes(visible=False, range=[positions.height + 0.1, -0.1])
    figure.update_layout(shapes=_links(positions, focus), barmode="overlay", showlegend=False)
    if columns > _MAX_COLUMNS:
        st.caption(f"The graph has {columns} columns. Scroll sideways for the rest.")
        st.html(
            "<style>.st-key-wide_Lineage { overflow-x: auto; } "
            f"div.st-key-wide_Lineage > div {{ min-width: {columns * _SCROLLING_COLUMN_PIXELS}px; }}</style>"
        )
    charts.draw(figure, "Lineage", round((positions.height + 0.2) * box_pixels) + 4, on_click, wide=True)


def wrap_name(name: str, line_length: int) -> list[str]:
    """Split a name over up to two lines. Its end is never cut, as it often tells tables apart."""
    if len(name) <= line_length:
        return [name]
    end = name.rfind("_", 0, line_length) + 1
    if len(name) - end > line_length:
        end = line_length
    rest = name[end:]
    return [name[:end], rest if len(rest) <= line_length else f"…{rest[1 - line_length :]}"]


def _boxes(graph: TableGraph, positions: Positions, names: dict[str, list[str]], focus: str) -> go.Bar:
    nodes = {table: graph.nodes[table] for table in positions.boxes}
    box_colours = [_colour(node) for node in nodes.values()]
    return go.Bar(
        orientation="h",
        y=[y for _, y in positions.boxes.values()],
        base=[column - _BOX_WIDTH / 2 for column, _ in positions.boxes.values()],
        x=[_BOX_WIDTH] * len(nodes),
        width=1,
        text=[_label(table, names[table], node) for table, node in nodes.items()],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont={"size": 12, "color": charts.text_colour()},
        marker={
            "color": [colours.tint(colour, 0.16) for colour in box_colours],
            "line": {"color": box_colours, "width": [3 if table == focus else 1 for table in nodes]},
        },
        # A click must not dim the other boxes. With only `unselected`, Plotly's script fails at the click.
        selected={"marker": {"opacity": 1}},
        unselected={"marker": {"opacity": 1}, "textfont": {"color": charts.text_colour()}},
        customdata=[[table, _hint(table, node)] for table, node in nodes.items()],
        hovertemplate="%{customdata[1]}<extra></extra>",
    )


def _colour(node: TableNode) -> str:
    return colours.BAD if node.state == "error" else colours.BY_STATUS.get(node.state, colours.NEUTRAL)


def _label(table: str, name_lines: Sequence[str], node: TableNode) -> str:
    note = node.state
    if node.state == "error":
        note = f"{colours.STATE_SYMBOLS['failed']} task error"
    elif node.count:
        note = f"{colours.STATE_SYMBOLS[node.state]} {node.count:,} {node.state}"
    if (database := table.partition(".")[0]) != DEFAULT_DATABASE:
        note = f"{charts.label(database, 14)} · {note}"
    name = "<br>".join(map(charts.label, name_lines))
    return f"<b>{name}</b><br><span style='font-size:11px'>{note}</span>"


def _hint(table: str, node: TableNode) -> str:
    origin = f"Built by {', '.join(node.tasks)}" if node.tasks else "Loaded"
    return f"<b>{charts.label(short_name(table))}</b><br>{charts.label(origin)}"


def _left_out_marks(graph: TableGraph, positions: Positions) -> go.Scatter:
    """Return a mark such as "+3" on each side of a box that has neighbours which are not drawn."""
    marks = [
        (column + side * (_BOX_WIDTH / 2 + 0.01), y - 0.32, f"+{count}", text_position)
        for table, (column, y) in positions.boxes.items()
        for side, text_position, neighbours in (
            (-1, "middle left", graph.nodes[table].sources),
            (1, "middle right", graph.nodes[table].readers),
        )
        if (count := len(neighbours - positions.boxes.keys()))
    ]
    x, y, text, text_positions = zip(*marks, strict=True) if marks else ((), (), (), ())
    # The shadow keeps a mark legible where links cross it.
    font = {"size": 11, "color": charts.text_colour(), "shadow": "auto"}
    return go.Scatter(
        x=x, y=y, text=text, textposition=text_positions, textfont=font, mode="text", hoverinfo="skip"
    )


def _links(positions: Positions, focus: str) -> list[dict[str, object]]:
    """Return one shape for each style of link. Plotly is very slow with a shape for each link."""
    paths: dict[tuple[bool, bool], list[str]] = {}
    for link, points in positions.links.items():
        goes_back = points[0][0] > points[-1][0]
        paths.setdefault((focus in link, goes_back), []).append(_path(sorted(points)))
    shapes: list[dict[str, object]] = []
    for (of_focus, goes_back), parts in sorted(paths.items()):
        line = {
            "color": colours.MAIN if of_focus else colours.NEUTRAL,
            "width": 1.8 if of_focus else 1.2,
            "dash": "dash" if goes_back else "solid",
        }
        shapes.append({"type": "path", "path": " ".join(parts), "line": line, "layer": "below"})
    return shapes


def _path(points: Sequence[Point]) -> str:
    """Return an SVG path that is level within a column, and bends only in the gaps, where no box is."""
    steps = []
    for (column, y0), (_, y1) in pairwise(points):
        start, middle, end = column + _BOX_WIDTH / 2, column + 0.5, column + 1 - _BOX_WIDTH / 2
        steps.append(f"{start:g},{y0:g} C {middle:g},{y0:g} {middle:g},{y1:g} {end:g},{y1:g}")
    return "M " + " L ".join(steps)
