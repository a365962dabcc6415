"""A task's partitions as a calendar: a row per month of days, per year of months, or a strip of years."""

import textwrap
from calendar import month_abbr
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import plotly.graph_objects as go

from sqlkit.output.text import pluralize
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.sql.periods import Period
from sqlkit.ui import charts, colours, formatting, url_widgets
from sqlkit.ui.backfill.data import STATES, tally

_YEARS_IN_A_ROW = 15
_FEW_YEARS = 8
_DIMENSION_SIGN = "◇"
# A trace with no points would be left out of the legend.
_NOTHING: list[Any] = [None]


def year_choice(period: Period, states: Sequence[PartitionStatus]) -> int | None:
    """Days are shown a year at a time; at first, the last one that needs work."""
    if period.unit != "day":
        return None
    years: dict[int, list[PartitionStatus]] = {}
    for each in states:
        years.setdefault(period.start(each.partition).year, []).append(each)
    counts = {year: sum(each.state != "done" for each in days) for year, days in years.items()}
    options = {
        str(year): f"{year} ({count:,} to do)" if count else str(year) for year, count in counts.items()
    }
    usual = str(max(years, key=lambda year: (bool(counts[year]), year)))
    if len(years) > _FEW_YEARS:
        return int(
            url_widgets.select("Year", "year", options, usual, label_visibility="collapsed", width=190)
        )
    return int(url_widgets.segments("Year", "year", options, usual) if len(years) > 1 else usual)


def draw(
    period: Period, states: Sequence[PartitionStatus], year: int | None, chosen: Collection[str]
) -> None:
    cells = [(period.start(each.partition), each) for each in states]
    cells = [(day, each) for day, each in cells if year in (None, day.year)]
    figure, first, counts = go.Figure(), cells[0][0], tally(states)
    for state in reversed(STATES):
        own = [(*_place(period, day, first), each) for day, each in cells if each.state == state]
        tone, picked = colours.BY_STATUS[state], [each.partition in chosen for *_, each in own]
        figure.add_bar(
            name=f"{colours.STATE_SYMBOLS[state]} {state.capitalize()} {counts.get(state, 0):,}",
            orientation="h",
            y=[row for row, *_ in own] or _NOTHING,
            base=[column - 0.46 for _, column, _ in own],
            x=[0.92] * len(own) or _NOTHING,
            text=[_label(period, each) for *_, each in own],
            customdata=[[each.partition, _hover(each)] for *_, each in own],
            marker_color=colours.tint(tone, 0.2 if state in ("done", "missing") else 0.55),
            marker_line={"color": charts.text_colour(), "width": [1.5 * each for each in picked] or 0},
        )
    if marked := sum(each.dimension_changed for each in states):
        figure.add_bar(
            name=f"{_DIMENSION_SIGN} Dimension changed {marked:,}", x=_NOTHING, marker_color="rgba(0,0,0,0)"
        )
    figure.update_traces(
        hovertemplate="%{customdata[1]}<extra></extra>",
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont={"size": 11, "color": charts.text_colour()},
        width=0.88,
    )
    rows = sorted({_place(period, day, first)[0] for day, _ in cells})
    _label_axes(figure, period, range(rows[0], rows[-1] + 1))
    figure.update_layout(barmode="overlay", legend_itemclick=False, legend_itemdoubleclick=False)
    height = 62 + (rows[-1] - rows[0] + 1) * (22 if period.unit == "day" else 44)
    charts.draw(figure, "Calendar", height, _choose, wide=True)


def _choose(partition: str) -> None:
    """A click chooses one partition, and the next one all up to another."""
    first, last = (url_widgets.params().get(name) for name in ("from", "to"))
    ends = [partition, first] if first and first == last else [partition]
    url_widgets.set_params(**{"from": min(ends), "to": max(ends)}, only="all", run=None)


def _place(period: Period, day: date, first: date) -> tuple[int, int]:
    if period.unit == "year":
        return divmod(day.year - first.year, _YEARS_IN_A_ROW)
    return (day.month, day.day - 1) if period.unit == "day" else (day.year, day.month - 1)


def _label_axes(figure: go.Figure, period: Period, rows: range) -> None:
    across = {"day": list(map(str, range(1, 32))), "month": month_abbr[1:], "year": [""] * _YEARS_IN_A_ROW}
    down = [month_abbr[row] if period.unit == "day" else str(row) * (period.unit == "month") for row in rows]
    columns, plain = across[period.unit], {"showgrid": False, "zeroline": False, "tickfont_size": 11}
    figure.update_xaxes(
        tickvals=list(range(len(columns))), ticktext=columns, range=[-0.5, len(columns) - 0.5], **plain
    )
    figure.update_yaxes(tickvals=list(rows), ticktext=down, range=[rows[-1] + 0.5, rows[0] - 0.5], **plain)


def _label(period: Period, each: PartitionStatus) -> str:
    sign = (
        _DIMENSION_SIGN * each.dimension_changed
        if each.state == "done"
        else colours.STATE_SYMBOLS[each.state]
    )
    count = "" if each.rows is None or each.state == "missing" else formatting.compact_number(each.rows)
    return f"<b>{each.partition}</b><br>{sign} {count}" if period.unit == "year" else f"<b>{sign}</b>{count}"


def _hover(each: PartitionStatus) -> str:
    rows = "" if each.rows is None else f", {pluralize(each.rows, 'row')}"
    lines = map(charts.label, textwrap.wrap(each.reason, 60, max_lines=6))
    return "<br>".join([f"<b>{each.partition}</b>: {each.state}{rows}", *lines])
