"""A task's partitions as a calendar. A row holds a day of hours, a month of days, a year, or 15 years."""

import textwrap
from calendar import month_abbr
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import plotly.graph_objects as go

from sqlkit.output.text import pluralize
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.sql.periods import Period, is_open_end
from sqlkit.ui import charts, colours, formatting, url_widgets
from sqlkit.ui.backfill.data import STATES, count_states

_YEARS_PER_ROW = 15
_MAX_BUTTONS = {"year": 8, "week": 3}
_DIMENSION_SYMBOL = "◇"
# Plotly leaves a trace with no points out of the legend, so such a trace gets this one.
_INVISIBLE_POINT: list[Any] = [None]


def choose_page(period: Period, states: Sequence[PartitionStatus]) -> str:
    """Return the year of days or the week of hours to show, or ''. The default is the last one with work."""
    to_do: dict[str, int] = {}
    for start, status in _dated(period, states):
        page = _page_of(period, start)
        to_do[page] = to_do.get(page, 0) + (status.state != "done")
    default = max(to_do, key=lambda page: (bool(to_do[page]), page), default="")
    if len(to_do) < 2:
        return default
    name, prefix, width = ("week", "Week of ", 280) if period.unit == "hour" else ("year", "", 190)
    options = {page: prefix + page + f" ({count:,} to do)" * bool(count) for page, count in to_do.items()}
    if len(options) > _MAX_BUTTONS[name]:
        return url_widgets.select(
            name.capitalize(), name, options, default, label_visibility="collapsed", width=width
        )
    return url_widgets.segments(name.capitalize(), name, options, default)


def draw(period: Period, states: Sequence[PartitionStatus], page: str, chosen: Collection[str]) -> None:
    """Draw one cell for each partition, with an outline around the `chosen` ones."""
    days = [(day, status) for day, status in _dated(period, states) if _page_of(period, day) == page]
    if not days:
        return
    figure, first_day, counts = go.Figure(), days[0][0], count_states(states)
    for state in reversed(STATES):
        cells = [
            (*_position(period, day, first_day), status) for day, status in days if status.state == state
        ]
        outlines = [1.5 * (status.partition in chosen) for *_, status in cells]
        figure.add_bar(
            name=f"{colours.STATE_SYMBOLS[state]} {state.capitalize()} {counts.get(state, 0):,}",
            orientation="h",
            y=[row for row, *_ in cells] or _INVISIBLE_POINT,
            base=[column - 0.46 for _, column, _ in cells],
            x=[0.92] * len(cells) or _INVISIBLE_POINT,
            text=[_cell_label(period, status) for *_, status in cells],
            customdata=[[status.partition, _hover_text(status)] for *_, status in cells],
            marker_color=colours.tint(
                colours.BY_STATUS[state], 0.2 if state in ("done", "missing") else 0.55
            ),
            marker_line={"color": charts.text_colour(), "width": outlines or 0},
        )
    if changed := sum(status.dimension_changed for status in states):
        name = f"{_DIMENSION_SYMBOL} Dimension changed {changed:,}"
        figure.add_bar(name=name, x=_INVISIBLE_POINT, marker_color="rgba(0,0,0,0)")
    figure.update_traces(
        hovertemplate="%{customdata[1]}<extra></extra>",
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont={"size": 11, "color": charts.text_colour()},
        width=0.88,
    )
    rows = sorted({_position(period, day, first_day)[0] for day, _ in days})
    _label_axes(figure, period, range(rows[0], rows[-1] + 1))
    figure.update_layout(barmode="overlay", legend_itemclick=False, legend_itemdoubleclick=False)
    height = 62 + (rows[-1] - rows[0] + 1) * {"hour": 30, "day": 22}.get(period.unit, 44)
    charts.draw(figure, "Calendar", height, _on_click, wide=True)


def _on_click(partition: str) -> None:
    """The first click chooses one partition. The second extends the choice to a range."""
    first, last = (url_widgets.params().get(name) for name in ("from", "to"))
    ends = [partition, first] if first and first == last else [partition]
    url_widgets.set_params(**{"from": min(ends), "to": max(ends)}, only="all", run=None)


def _dated(period: Period, states: Sequence[PartitionStatus]) -> list[tuple[datetime, PartitionStatus]]:
    """Return the partitions with their starts. An open partition has no place on a calendar."""
    return [(period.start_time(s.partition), s) for s in states if not is_open_end(s.partition)]


def _page_of(period: Period, start: datetime) -> str:
    if period.unit == "hour":
        return str(start.date() - timedelta(start.weekday()))
    return str(start.year) if period.unit == "day" else ""


def _position(period: Period, day: datetime, first_day: datetime) -> tuple[int, int]:
    """Return the row and the column of the partition that starts on `day`."""
    if period.unit == "hour":
        return day.toordinal(), day.hour
    if period.unit == "year":
        return divmod(day.year - first_day.year, _YEARS_PER_ROW)
    return (day.month, day.day - 1) if period.unit == "day" else (day.year, day.month - 1)


def _label_axes(figure: go.Figure, period: Period, rows: range) -> None:
    if period.unit == "hour":
        x_labels = [f"{hour:02}" for hour in range(24)]
        y_labels = [f"{date.fromordinal(row):%a %Y-%m-%d}" for row in rows]
    elif period.unit == "day":
        x_labels, y_labels = list(map(str, range(1, 32))), [month_abbr[row] for row in rows]
    elif period.unit == "month":
        x_labels, y_labels = month_abbr[1:], list(map(str, rows))
    else:
        x_labels, y_labels = [""] * _YEARS_PER_ROW, [""] * len(rows)
    style = {"showgrid": False, "zeroline": False, "tickfont_size": 11}
    figure.update_xaxes(
        tickvals=list(range(len(x_labels))), ticktext=x_labels, range=[-0.5, len(x_labels) - 0.5], **style
    )
    figure.update_yaxes(
        tickvals=list(rows), ticktext=y_labels, range=[rows[-1] + 0.5, rows[0] - 0.5], **style
    )


def _cell_label(period: Period, status: PartitionStatus) -> str:
    symbol = colours.STATE_SYMBOLS[status.state]
    if status.state == "done":
        symbol = _DIMENSION_SYMBOL if status.dimension_changed else ""
    rows = "" if status.rows is None or status.state == "missing" else formatting.compact_number(status.rows)
    if period.unit == "year":
        return f"<b>{status.partition}</b><br>{symbol} {rows}"
    return f"<b>{symbol}</b>{rows}"


def _hover_text(status: PartitionStatus) -> str:
    rows = "" if status.rows is None else f", {pluralize(status.rows, 'row')}"
    lines = map(charts.label, textwrap.wrap(status.reason, 60, max_lines=6))
    return "<br>".join([f"<b>{status.partition}</b>: {status.state}{rows}", *lines])
