"""Columns by partition, with outliers and missing partitions marked."""

from calendar import day_abbr
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.qa.outliers import Outliers, find_outliers, missing_partitions
from sqlkit.qa.series import MAX_PARTITIONS, PartitionSeries, read_series
from sqlkit.table_range import TableRange
from sqlkit.ui import charts, colours, layout, url_widgets
from sqlkit.ui.qa import trend
from sqlkit.ui.qa.columns import finder
from sqlkit.ui.qa.findings import show_no_rows

_METRICS = {"sum": "Sum", "nulls": "NULL share", "rows": "Row count"}
_AT_FIRST = 24
_ROW_PIXELS = 17
_MOST_MARKS = 5_000
_FEW_MISSING = 10
_PLAIN, _BELOW = colours.tint(colours.NEUTRAL, 0.1), colours.SERIES[3]
_BAR = {"thickness": 10, "lenmode": "pixels", "len": 130, "y": 1, "yanchor": "top", "outlinewidth": 0}
_SHARES = {
    "zmin": 0,
    "zmax": 1,
    "colorscale": [[0, _PLAIN], [1, colours.MAIN]],
    "colorbar": {**_BAR, "tickformat": ".0%"},
}
_RATIOS = {
    "zmin": -2,
    "zmax": 2,
    "colorscale": [[0, _BELOW], [0.45, _PLAIN], [0.55, _PLAIN], [1, colours.MAIN]],
    "colorbar": {
        **_BAR,
        "tickvals": [-2, -1, 0, 1, 2],
        "ticktext": ["¼ or less", "½", "usual", "2×", "4× or more"],
    },
}
_OUTLIER = {"color": colours.CAUTION, "symbol": "diamond", "size": 8}


def show(table_range: TableRange) -> None:
    if not table_range.partition_column:
        layout.empty_state(
            f"{table_range.table.short_name} has no partitions", "Columns describes the table as a whole."
        )
        return
    series = read_series(table_range)
    if not series.in_range.any():
        show_no_rows(table_range)
        return
    outliers, missing = find_outliers(series), missing_partitions(table_range, series)
    controls = st.container(horizontal=True, vertical_alignment="center")
    with controls:
        metric = url_widgets.segments("Figure", "metric", _METRICS)
    if series.truncated:
        st.caption(f"The last {MAX_PARTITIONS:,} partitions. Choose a range to see earlier ones.")
    places = [0]
    if metric != "rows":
        with controls:
            places = _choose_lines(series, outliers, metric)
    if not places:
        layout.empty_state("No column to show", "None has this figure and suits the search.")
        return
    if metric == "rows" and series.period and series.period.unit == "day":
        charts.draw(_weeks(series, outliers, missing), "Heat map", 220)
    else:
        figure = _columns(series, outliers, places, missing)
        height = max(70 + _ROW_PIXELS * len(places), 190)
        charts.draw(figure, "Heat map", height, lambda name: url_widgets.set_params(column=name))
    named = (
        place for place in places if series.statistics[place].column == url_widgets.params().get("column")
    )
    place = next(named, max(places, key=_oddness(series, outliers).__getitem__))
    marked = {series.partitions[at] for at in np.flatnonzero(outliers.is_outlier[:, place] & series.in_range)}
    marked.update(missing if metric != "nulls" else ())
    trend.draw(table_range, series, outliers, series.statistics[place], marked, colours.CAUTION, 200)


def _oddness(series: PartitionSeries, outliers: Outliers) -> list[float]:
    """A gross fault comes before any number of busy days."""
    scores = np.abs(outliers.score) * outliers.is_outlier + 1000 * outliers.is_extreme
    return list(scores[series.in_range].max(axis=0))


def _choose_lines(series: PartitionSeries, outliers: Outliers, metric: str) -> list[int]:
    matches, oddness = finder(), _oddness(series, outliers)
    places = [n for n, line in enumerate(series.statistics) if line.metric == metric and matches(line.column)]
    # A column that is never NULL, or always, has nothing to show.
    varied = np.ptp(np.nan_to_num(series.values[series.in_range]), axis=0) > 0
    places.sort(key=lambda place: (-oddness[place], not varied[place]))
    if len(places) > _AT_FIRST and not url_widgets.toggle(f"All {len(places):,} columns", "all"):
        places = places[:_AT_FIRST]
    st.caption(f"{pluralize(len(places), 'column')}, the oddest first. Click an outlier for its curve.")
    return [0, *places] if places and metric == "sum" else places


def _ratios(series: PartitionSeries, outliers: Outliers) -> np.ndarray:
    """As powers of two. Where there are too few partitions for peers, the median is what is usual."""
    values = np.nan_to_num(series.values)
    usual = np.where(np.isnan(outliers.usual), np.median(values, axis=0), outliers.usual)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log2(np.clip(np.where(values == usual, 1, values / usual), 0.25, 4)))


def _columns(
    series: PartitionSeries, outliers: Outliers, places: Sequence[int], missing: Sequence[str]
) -> go.Figure:
    inside = np.flatnonzero(series.in_range)
    labels = sorted([*(series.partitions[at] for at in inside), *missing])
    spots = np.searchsorted(labels, [series.partitions[at] for at in inside])
    shares = series.statistics[places[-1]].metric == "nulls"

    def spread(figures: np.ndarray) -> np.ndarray:
        grid = np.full((len(places), len(labels)), np.nan)
        grid[:, spots] = figures[np.ix_(inside, np.array(places, int))].T
        return grid

    across = list(map(charts.label, labels))
    names = [series.statistics[place].column for place in places]
    down = [charts.label(name) if name else "(rows)" for name in names]
    values = spread(np.nan_to_num(series.values))
    hover = "%{y}, %{x}: %{customdata:" + (".1%" if shares else ",.2~f") + "}<extra></extra>"
    heat = go.Heatmap(
        x=across,
        y=down,
        z=(values if shares else spread(_ratios(series, outliers))).astype(np.float32),
        customdata=values,
        hovertemplate=hover,
        hoverongaps=False,
        ygap=1,
        xgap=int(len(labels) < 100),
        **(_SHARES if shares else _RATIOS),
    )
    odd = np.argwhere(spread(outliers.is_outlier) == 1)[:_MOST_MARKS].tolist()
    figure = go.Figure(heat).add_scatter(
        name="Outlier",
        x=[across[spot] for _, spot in odd],
        y=[down[row] for row, _ in odd],
        customdata=[[names[row], values[row, spot]] for row, spot in odd],
        hovertemplate=hover.replace("customdata", "customdata[1]"),
        mode="markers",
        marker=_OUTLIER,
        showlegend=True,
    )
    marked_rows = down if len(missing) <= _FEW_MISSING else down[:1]
    _add_missing(figure, [(charts.label(each), row) for each in missing for row in marked_rows])
    figure.update_xaxes(
        type="category", nticks=8, tickangle=0, range=[-0.5, len(labels) - 0.5], showgrid=False
    )
    return figure.update_yaxes(type="category", dtick=1, range=[len(down) - 0.5, -0.5], showgrid=False)


def _weeks(series: PartitionSeries, outliers: Outliers, missing: Sequence[str]) -> go.Figure:
    """A row for each weekday, so that a day stands beside its peers."""
    assert series.period
    period, inside, ratios = series.period, np.flatnonzero(series.in_range), _ratios(series, outliers)[:, 0]

    def spot(partition: str) -> tuple[str, str]:
        day = period.start(partition)
        return (day - timedelta(day.weekday())).isoformat(), day_abbr[day.weekday()]

    spots = {at: spot(series.partitions[at]) for at in inside}
    texts = [f"{series.partitions[at]}: {pluralize(int(series.rows[at]), 'row')}" for at in inside]
    weeks, days = zip(*spots.values(), strict=True)
    cells = {"text": texts, "hoverinfo": "text", "hoverongaps": False, "xgap": 2, "ygap": 2}
    figure = go.Figure(go.Heatmap(x=weeks, y=days, z=ratios[inside].tolist(), **cells, **_RATIOS))
    odd = [spots[at] for at in inside if outliers.is_outlier[at, 0]]
    marks = {"mode": "markers", "marker": _OUTLIER, "hoverinfo": "skip", "showlegend": True}
    figure.add_scatter(name="Outlier", x=[x for x, _ in odd], y=[y for _, y in odd], **marks)
    _add_missing(figure, list(map(spot, missing)))
    figure.update_xaxes(
        type="category", categoryorder="category ascending", nticks=8, tickangle=0, showgrid=False
    )
    return figure.update_yaxes(categoryarray=list(day_abbr), range=[6.5, -0.5], dtick=1, showgrid=False)


def _add_missing(figure: go.Figure, spots: Sequence[tuple[str, str]]) -> None:
    mark = {"symbol": "circle-open", "size": 6, "color": charts.text_colour()}
    across, down = [x for x, _ in spots], [y for _, y in spots]
    figure.add_scatter(
        name="No rows", x=across, y=down, mode="markers", marker=mark, hoverinfo="skip", showlegend=True
    )
