"""The lineage graph: tables by layer, each coloured by the worst state of its partitions."""

from collections.abc import Callable, Mapping, Sequence

import plotly.graph_objects as go

from sqlkit.sql.tables import DEFAULT_DATABASE
from sqlkit.ui import charts, colours
from sqlkit.ui.backfill.data import STATES, Node

_WIDTH = 0.8
_ROW_PIXELS = 46
_FEWEST_LAYERS = 4


def draw(
    nodes: Sequence[Node], tallies: Mapping[str, Mapping[str, int]], on_click: Callable[[str], None]
) -> None:
    """`tallies` are by task; a task that has none could not be told. `on_click` gets a task, or ''."""
    places = {node.table: (float(node.layer), node.row + node.band * 0.25) for node in nodes}
    figure = go.Figure()
    for node in nodes:
        for source in node.sources:
            (x0, y0), (x1, y1) = places[source], places[node.table]
            x0, x1 = x0 + _WIDTH / 2, x1 - _WIDTH / 2
            middle = (x0 + x1) / 2
            path = f"M {x0},{y0} C {middle},{y0} {middle},{y1} {x1},{y1}"
            figure.add_shape(
                type="path", path=path, line={"color": colours.NEUTRAL, "width": 1.2}, layer="below"
            )
    tones, texts = zip(*(_look(node, tallies) for node in nodes), strict=True)
    figure.add_bar(
        orientation="h",
        y=[y for _, y in places.values()],
        base=[x - _WIDTH / 2 for x, _ in places.values()],
        x=[_WIDTH] * len(nodes),
        width=0.84,
        text=texts,
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont={"size": 12, "color": charts.text_colour()},
        marker={"color": [colours.tint(tone, 0.16) for tone in tones], "line": {"color": tones, "width": 1}},
        customdata=[
            [
                next(iter(node.tasks), ""),
                charts.label(f"Built by {', '.join(node.tasks)}" if node.tasks else "Loaded"),
            ]
            for node in nodes
        ],
        hovertemplate="%{customdata[1]}<extra></extra>",
    )
    bottom, layers = max(y for _, y in places.values()), max(_FEWEST_LAYERS, *(n.layer + 1 for n in nodes))
    figure.update_xaxes(visible=False, range=[-0.42, layers - 0.58])
    figure.update_yaxes(visible=False, range=[bottom + 0.5, -0.5])
    figure.update_layout(barmode="overlay", showlegend=False)
    charts.draw(figure, "Lineage", round((bottom + 1) * _ROW_PIXELS) + 8, on_click, wide=True)


def _look(node: Node, tallies: Mapping[str, Mapping[str, int]]) -> tuple[str, str]:
    database, _, name = node.table.partition(".")
    counts = {state: sum(tallies.get(task, {}).get(state, 0) for task in node.tasks) for state in STATES}
    worst = next((state for state in STATES if counts[state]), None)
    said = (
        "not known"
        if any(task not in tallies for task in node.tasks)
        else "empty"
        if node.tasks
        else "source"
    )
    if worst:
        said = f"{colours.STATE_SYMBOLS[worst]} {counts[worst]:,} {worst}"
    note = said if database == DEFAULT_DATABASE else f"{charts.label(database, 14)} · {said}"
    return colours.BY_STATUS[
        worst or "missing"
    ], f"<b>{charts.label(name, 24)}</b><br><span style='font-size:11px'>{note}</span>"
