"""The lineage graph: tables by layer, each coloured by the worst state of its partitions."""

from collections.abc import Callable, Mapping, Sequence

import plotly.graph_objects as go

from sqlkit.sql.tables import DEFAULT_DATABASE
from sqlkit.ui import charts, colours
from sqlkit.ui.backfill.data import STATES
from sqlkit.ui.overview.data import TableNode

_NODE_WIDTH = 0.8
_ROW_PIXELS = 46
_MIN_LAYERS = 4


def draw(
    nodes: Sequence[TableNode], task_counts: Mapping[str, Mapping[str, int]], on_click: Callable[[str], None]
) -> None:
    """Draw the graph. A task that is not in `task_counts` has an unknown state.

    `on_click` gets the name of the task that writes the clicked table, or "" if no task does.
    """
    positions = {node.table: (float(node.layer), node.row + node.group * 0.25) for node in nodes}
    figure = go.Figure()
    for node in nodes:
        for source in node.sources:
            (x0, y0), (x1, y1) = positions[source], positions[node.table]
            x0, x1 = x0 + _NODE_WIDTH / 2, x1 - _NODE_WIDTH / 2
            middle = (x0 + x1) / 2
            path = f"M {x0},{y0} C {middle},{y0} {middle},{y1} {x1},{y1}"
            figure.add_shape(
                type="path", path=path, line={"color": colours.NEUTRAL, "width": 1.2}, layer="below"
            )
    node_colours, labels = zip(*(_colour_and_label(node, task_counts) for node in nodes), strict=True)
    figure.add_bar(
        orientation="h",
        y=[y for _, y in positions.values()],
        base=[x - _NODE_WIDTH / 2 for x, _ in positions.values()],
        x=[_NODE_WIDTH] * len(nodes),
        width=0.84,
        text=labels,
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont={"size": 12, "color": charts.text_colour()},
        marker={
            "color": [colours.tint(colour, 0.16) for colour in node_colours],
            "line": {"color": node_colours, "width": 1},
        },
        customdata=[
            [
                next(iter(node.tasks), ""),
                charts.label(f"Built by {', '.join(node.tasks)}" if node.tasks else "Loaded"),
            ]
            for node in nodes
        ],
        hovertemplate="%{customdata[1]}<extra></extra>",
    )
    bottom, layers = max(y for _, y in positions.values()), max(_MIN_LAYERS, *(n.layer + 1 for n in nodes))
    figure.update_xaxes(visible=False, range=[-0.42, layers - 0.58])
    figure.update_yaxes(visible=False, range=[bottom + 0.5, -0.5])
    figure.update_layout(barmode="overlay", showlegend=False)
    charts.draw(figure, "Lineage", round((bottom + 1) * _ROW_PIXELS) + 8, on_click, wide=True)


def _colour_and_label(node: TableNode, task_counts: Mapping[str, Mapping[str, int]]) -> tuple[str, str]:
    counts = {state: sum(task_counts.get(task, {}).get(state, 0) for task in node.tasks) for state in STATES}
    worst = next((state for state in STATES if counts[state]), None)
    if worst:
        note = f"{colours.STATE_SYMBOLS[worst]} {counts[worst]:,} {worst}"
    elif any(task not in task_counts for task in node.tasks):
        note = "not known"
    else:
        note = "empty" if node.tasks else "source"
    database, _, name = node.table.partition(".")
    if database != DEFAULT_DATABASE:
        note = f"{charts.label(database, 14)} · {note}"
    label = f"<b>{charts.label(name, 24)}</b><br><span style='font-size:11px'>{note}</span>"
    return colours.BY_STATUS[worst or "missing"], label
