"""The look that charts share."""

from collections.abc import Callable, Sequence
from datetime import date
from html import escape
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from sqlkit.ui import colours, url_state

DAY_MILLISECONDS = 86_400_000
_FEW_TICKS = 8


def label(value: str, longest: int = 200) -> str:
    """Plotly reads tags in any label."""
    return escape(value if len(value) <= longest else f"{value[: longest - 1]}…", quote=False)


def text_colour() -> str:
    """The theme's text colour."""
    return str(st.get_option(f"theme.{st.context.theme.type or 'light'}.textColor"))


def draw(
    figure: go.Figure,
    name: str,
    height: int,
    on_click: Callable[[Any], None] | None = None,
    wide: bool = False,
) -> None:
    """`name` describes the chart to a screen reader. `on_click` gets the first custom datum of a point.

    A `wide` chart has more labels than a phone has room for, so it scrolls sideways there.
    """
    margin = {"l": 0, "r": 0, "t": 4, "b": 0, **figure.layout.margin.to_plotly_json()}
    legend = {
        "orientation": "h",
        "yanchor": "bottom",
        "y": 1.0,
        "x": 0,
        "title": None,
        "traceorder": "normal",
    }
    figure.update_layout(height=height, margin=margin, legend=legend, barcornerradius=3)
    # Or Plotly takes a low chart's room from its legend and its axis.
    figure.update_layout(minreducedheight=2)
    options: dict[str, Any] = {"config": {"displayModeBar": False}, "alt": name, "key": f"chart_{name}"}
    if on_click:
        figure.update_layout(dragmode=False).update_xaxes(fixedrange=True).update_yaxes(fixedrange=True)
        # A new chart takes its place after a click, or it would keep its selection and dim the other bars.
        key = url_state.bind(
            f"chart_{name}",
            [],
            lambda clicked: on_click(clicked[0]) if clicked else None,
            hash(figure.to_json()),
            lambda state: [point["customdata"][0] for point in state["selection"]["points"][:1]],
        )
        options.update(key=key, on_select="rerun", selection_mode="points")
    (st.container(key=f"wide_{name}") if wide else st).plotly_chart(figure, **options)


def with_day_ticks(figure: go.Figure, first: date, last: date) -> go.Figure:
    """Over a few days, Plotly would mark the hours."""
    if (last - first).days < _FEW_TICKS:
        figure.update_xaxes(dtick=DAY_MILLISECONDS, tickformat="%Y-%m-%d")
    return figure


def with_cutover(figure: go.Figure, place: object) -> go.Figure:
    """Figures on the two sides were made by different rules."""
    line = {"color": colours.CAUTION, "dash": "dash", "width": 2}
    figure.add_shape(type="line", x0=place, x1=place, yref="paper", y0=0, y1=1, line=line)
    spot = {"yref": "paper", "y": 0.92, "xanchor": "left", "yanchor": "top", "showarrow": False}
    tag = {"font_color": "black", "bgcolor": colours.CAUTION}
    return figure.add_annotation(text="Cut-over", x=place, **spot, **tag)


def ranking(
    names: Sequence[str],
    values: Sequence[float],
    figures: Sequence[str],
    tones: Sequence[str] | str = colours.MAIN,
) -> go.Figure:
    """Horizontal bars, the first on top. A bar's custom datum is its place."""
    places = list(range(len(names)))
    bars = go.Bar(
        x=values,
        y=places,
        orientation="h",
        text=figures,
        textposition=["none" if value < 0 else "outside" for value in values],
        cliponaxis=False,
        marker_color=tones,
        customdata=[[place, label(name)] for place, name in enumerate(names)],
        hovertemplate="%{customdata[1]}: %{text}<extra></extra>",
    )
    figure = go.Figure(bars)
    for place, value in enumerate(values):
        if value < 0:
            # To the left of the bar, its figure would run into the names.
            figure.add_annotation(x=0, y=place, text=figures[place], xanchor="left", showarrow=False)
    least, most = min([0, *values]), max([0, *values])
    figure.update_xaxes(visible=False, range=[least, most + ((most - least) * 0.42 or 1)])
    figure.update_yaxes(
        tickvals=places,
        ticktext=[label(name, 26) for name in names],
        range=[max(len(names), 6) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )
    return figure
