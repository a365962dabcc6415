"""A quick chart of the rows that are shown."""

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.output.exports import unique_names
from sqlkit.ui import charts, colours, formatting, layout, url_widgets
from sqlkit.ui.workbench.data.series import MOST_BARS, Axes, Series, is_time, measures, series, suggest

_KINDS = {"line": "Line", "bars": "Bars"}
_NONE = ""


def show(rows: pa.Table, cut: bool) -> None:
    if not rows.num_rows or not (usual := suggest(rows)):
        layout.empty_state("Nothing to chart", "A chart needs a row, and a column of numbers.")
        return
    names = unique_names(rows.column_names)
    left, right = st.columns([1, 5])

    def column(label: str, name: str, among: list[str], default: str) -> str:
        return url_widgets.select(label, name, {each: each or "Nothing" for each in among}, default)

    with left:
        x = column("Along", "x", names, names[usual.x])
        y = column("Value", "y", [names[index] for index in measures(rows)], names[usual.y])
        split = column("Split by", "split", [_NONE, *(name for name in names if name not in (x, y))], _NONE)
        axes = Axes(names.index(x), names.index(y), names.index(split) if split else None)
        kind = url_widgets.segments("Kind", "chart", _KINDS, "line" if is_time(rows, axes.x) else "bars")
    found = series(rows, axes, MOST_BARS if kind == "bars" else None)
    with right:
        notes = [f"Rows with the same {x} are summed."] * found.summed + [found.left_out]
        notes += [f"It covers only the first {rows.num_rows:,} rows."] * cut
        st.caption(formatting.escape(" ".join(notes)))
        charts.draw(_figure(found, kind, x, y), "Result", 280)


def _figure(found: Series, kind: str, x: str, y: str) -> go.Figure:
    places = list(map(charts.label, found.places))
    figure = go.Figure()
    for colour, (name, values) in zip(colours.SERIES, found.lines.items(), strict=False):
        shared = {"x": places, "y": values, "name": charts.label(name, 40), "marker_color": colour}
        mode = "lines+markers" if len(places) < MOST_BARS or None in values else "lines"
        figure.add_trace(go.Bar(**shared) if kind == "bars" else go.Scatter(**shared, mode=mode))
    figure.update_layout(hovermode="x unified", showlegend=len(found.lines) > 1)
    # Plotly would take 000001 for a number, and 20190726 for twenty million.
    figure.update_xaxes(
        type="category", title=charts.label(x), nticks=12 if kind == "line" else 0, automargin=True
    )
    return figure.update_yaxes(title=charts.label(y), rangemode="tozero", hoverformat=",")
