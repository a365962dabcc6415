"""A quick chart of the rows that the Workbench shows."""

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.output.exports import unique_names
from sqlkit.ui import charts, colours, formatting, layout, url_widgets
from sqlkit.ui.workbench.data.series import Axes, ChartData, chart_data, is_time, number_columns, suggest_axes

_KINDS = {"line": "Line", "bars": "Bars"}
_MAX_BARS = 50


def show(rows: pa.Table, truncated: bool) -> None:
    if not rows.num_rows or not (default := suggest_axes(rows)):
        layout.empty_state("Nothing to chart", "A chart needs a row, and a column of numbers.")
        return
    names = unique_names(rows.column_names)
    left, right = st.columns([1, 5])

    def choose(label: str, param: str, columns: list[str], default: str) -> str:
        return url_widgets.select(label, param, {name: name or "Nothing" for name in columns}, default)

    with left:
        x = choose("Along", "x", names, names[default.x])
        y = choose("Value", "y", [names[index] for index in number_columns(rows)], names[default.y])
        split = choose("Split by", "split", ["", *(name for name in names if name not in (x, y))], "")
        axes = Axes(names.index(x), names.index(y), names.index(split) if split else None)
        kind = url_widgets.segments("Kind", "chart", _KINDS, "line" if is_time(rows, axes.x) else "bars")
    data = chart_data(rows, axes, _MAX_BARS if kind == "bars" else None)
    notes = [
        f"Rows with the same {x} are summed." if data.summed else "",
        data.left_out,
        f"It covers only the first {rows.num_rows:,} rows." if truncated else "",
    ]
    with right:
        st.caption(formatting.escape(" ".join(filter(None, notes))))
        charts.draw(_figure(data, kind, x, y), "Result", 280)


def _figure(data: ChartData, kind: str, x: str, y: str) -> go.Figure:
    x_labels = list(map(charts.label, data.x_values))
    figure = go.Figure()
    for colour, (name, values) in zip(colours.SERIES, data.series.items(), strict=False):
        trace = {"x": x_labels, "y": values, "name": charts.label(name, 40), "marker_color": colour}
        mode = "lines+markers" if len(x_labels) < _MAX_BARS or None in values else "lines"
        figure.add_trace(go.Bar(**trace) if kind == "bars" else go.Scatter(**trace, mode=mode))
    figure.update_layout(hovermode="x unified", showlegend=len(data.series) > 1)
    # Without "category", Plotly would read 000001 as a number, and 20190726 as twenty million.
    figure.update_xaxes(
        type="category", title=charts.label(x), nticks=12 if kind == "line" else 0, automargin=True
    )
    return figure.update_yaxes(title=charts.label(y), rangemode="tozero", hoverformat=",")
