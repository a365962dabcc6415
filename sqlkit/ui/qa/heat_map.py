"""The Heat map tab: columns by partition, with outliers and missing partitions marked."""

from calendar import day_abbr
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from sqlkit.output.text import join_with_and, pluralize
from sqlkit.qa.comparison import compare
from sqlkit.qa.missing import missing_partitions
from sqlkit.qa.outliers import Outliers
from sqlkit.qa.profile import profile
from sqlkit.qa.series import MAX_PARTITIONS, PartitionSeries
from sqlkit.table_range import TableRange
from sqlkit.ui import charts, colours, formatting, layout, url_widgets
from sqlkit.ui.qa import trend
from sqlkit.ui.qa.columns import search_box
from sqlkit.ui.qa.data import log_ratios, outlier_scores
from sqlkit.ui.qa.findings import show_no_rows

_METRICS = {"sum": "Sum", "nulls": "NULL share", "rows": "Row count"}
_HOURS = [f"{hour:02}:00" for hour in range(24)]
_DEFAULT_COLUMNS = 24
_ROW_PIXELS = 17
_MAX_MARKS = 5_000
_MAX_MISSING_ON_ALL_ROWS = 10
_USUAL_COLOUR, _LOW_COLOUR = colours.tint(colours.NEUTRAL, 0.1), colours.SERIES[3]
_COLOUR_BAR = {"thickness": 10, "lenmode": "pixels", "len": 130, "y": 1, "yanchor": "top", "outlinewidth": 0}
_SHARE_SCALE = {
    "zmin": 0,
    "zmax": 1,
    "colorscale": [[0, _USUAL_COLOUR], [1, colours.MAIN]],
    "colorbar": {**_COLOUR_BAR, "tickformat": ".0%"},
}
_RATIO_SCALE = {
    "zmin": -2,
    "zmax": 2,
    "colorscale": [[0, _LOW_COLOUR], [0.45, _USUAL_COLOUR], [0.55, _USUAL_COLOUR], [1, colours.MAIN]],
    "colorbar": {
        **_COLOUR_BAR,
        "tickvals": [-2, -1, 0, 1, 2],
        "ticktext": ["¼ or less", "½", "usual", "2×", "4× or more"],
    },
}
_OUTLIER_MARKER = {"color": colours.CAUTION, "symbol": "diamond", "size": 8}


def show(table_range: TableRange) -> None:
    _, comparison = compare(table_range, profile(table_range, with_histograms=False))
    if not comparison:
        layout.empty_state(
            f"{table_range.table.short_name} has no partitions and no date column to go by",
            "If a column holds each row's day, give it the role time in the Columns tab.",
        )
        return
    series, outliers = comparison.series, comparison.outliers
    if series.open_partitions:
        note = f"{join_with_and(list(series.open_partitions))} is open, so it is not compared with the days."
        st.caption(f"{formatting.escape(note)} The other tabs cover its rows.")
        if not series.in_range.any():
            return
    if not series.in_range.any():
        show_no_rows(table_range)
        return
    missing = missing_partitions(comparison.timeline, series)
    controls = st.container(horizontal=True, vertical_alignment="center")
    with controls:
        metric = url_widgets.segments("Figure", "metric", _METRICS)
    if series.truncated:
        st.caption(f"The last {MAX_PARTITIONS:,} partitions. Choose a range to see earlier ones.")
    indexes = [0]
    if metric != "rows":
        with controls:
            indexes = _choose_statistics(series, outliers, metric)
    if not indexes:
        layout.empty_state("No column to show", "No column has this statistic and matches the search.")
        return
    if metric == "rows" and series.period and series.period.unit in ("hour", "day"):
        height = 220 if series.period.unit == "day" else 300
        charts.draw(_calendar_heat_map(series, outliers, missing), "Heat map", height)
    else:
        figure = _column_heat_map(series, outliers, indexes, missing)
        height = max(70 + _ROW_PIXELS * len(indexes), 190)
        charts.draw(figure, "Heat map", height, lambda name: url_widgets.set_params(column=name))
    in_url = (
        index for index in indexes if series.statistics[index].column == url_widgets.params().get("column")
    )
    index = next(in_url, max(indexes, key=outlier_scores(series, outliers).__getitem__))
    marked = {series.partitions[i] for i in np.flatnonzero(outliers.is_outlier[:, index] & series.in_range)}
    marked.update(missing if metric != "nulls" else ())
    trend.draw(comparison, series.statistics[index], marked, colours.CAUTION, 200)


def _choose_statistics(series: PartitionSeries, outliers: Outliers, metric: str) -> list[int]:
    """Return the indexes of the statistics to show. Index 0 is the row count."""
    matches, scores = search_box(), outlier_scores(series, outliers)
    indexes = [
        n
        for n, statistic in enumerate(series.statistics)
        if statistic.metric == metric and matches(statistic.column)
    ]
    # A column that is never NULL, or always, has nothing to show.
    varied = np.ptp(np.nan_to_num(series.values[series.in_range]), axis=0) > 0
    indexes.sort(key=lambda index: (-scores[index], not varied[index]))
    if len(indexes) > _DEFAULT_COLUMNS and not url_widgets.toggle(f"All {len(indexes):,} columns", "all"):
        indexes = indexes[:_DEFAULT_COLUMNS]
    st.caption(
        f"{pluralize(len(indexes), 'column')}, the most unusual first. Click an outlier for its curve."
    )
    return [0, *indexes] if indexes and metric == "sum" else indexes


def _column_heat_map(
    series: PartitionSeries, outliers: Outliers, indexes: Sequence[int], missing: Sequence[str]
) -> go.Figure:
    in_range = np.flatnonzero(series.in_range)
    labels = sorted([*(series.partitions[i] for i in in_range), *missing])
    positions = np.searchsorted(labels, [series.partitions[i] for i in in_range])
    is_share = series.statistics[indexes[-1]].metric == "nulls"

    def to_grid(by_partition: np.ndarray) -> np.ndarray:
        grid = np.full((len(indexes), len(labels)), np.nan)
        grid[:, positions] = by_partition[np.ix_(in_range, np.array(indexes, int))].T
        return grid

    x_labels = list(map(charts.label, labels))
    names = [series.statistics[index].column for index in indexes]
    y_labels = [charts.label(name) if name else "(rows)" for name in names]
    values = to_grid(np.nan_to_num(series.values))
    hover = "%{y}, %{x}: %{customdata:" + (".1%" if is_share else ",.2~f") + "}<extra></extra>"
    heat = go.Heatmap(
        x=x_labels,
        y=y_labels,
        z=(values if is_share else to_grid(log_ratios(series, outliers))).astype(np.float32),
        customdata=values,
        hovertemplate=hover,
        hoverongaps=False,
        ygap=1,
        xgap=int(len(labels) < 100),
        **(_SHARE_SCALE if is_share else _RATIO_SCALE),
    )
    outlier_cells = np.argwhere(to_grid(outliers.is_outlier) == 1)[:_MAX_MARKS].tolist()
    figure = go.Figure(heat).add_scatter(
        name="Outlier",
        x=[x_labels[position] for _, position in outlier_cells],
        y=[y_labels[row] for row, _ in outlier_cells],
        customdata=[[names[row], values[row, position]] for row, position in outlier_cells],
        hovertemplate=hover.replace("customdata", "customdata[1]"),
        mode="markers",
        marker=_OUTLIER_MARKER,
        showlegend=True,
    )
    marked_rows = y_labels if len(missing) <= _MAX_MISSING_ON_ALL_ROWS else y_labels[:1]
    _add_missing(figure, [(charts.label(partition), row) for partition in missing for row in marked_rows])
    figure.update_xaxes(
        type="category", nticks=8, tickangle=0, range=[-0.5, len(labels) - 0.5], showgrid=False
    )
    return figure.update_yaxes(type="category", dtick=1, range=[len(y_labels) - 0.5, -0.5], showgrid=False)


def _calendar_heat_map(series: PartitionSeries, outliers: Outliers, missing: Sequence[str]) -> go.Figure:
    """Draw row counts with a row for each weekday or hour, because a partition is compared with those."""
    assert series.period
    period, in_range, ratios = (
        series.period,
        np.flatnonzero(series.in_range),
        log_ratios(series, outliers)[:, 0],
    )

    def position(partition: str) -> tuple[str, str]:
        day = period.start(partition)
        if period.unit == "hour":
            return day.isoformat(), _HOURS[period.start_time(partition).hour]
        return (day - timedelta(day.weekday())).isoformat(), day_abbr[day.weekday()]

    positions = {i: position(series.partitions[i]) for i in in_range}
    texts = [f"{series.partitions[i]}: {pluralize(int(series.rows[i]), 'row')}" for i in in_range]
    weeks, days = zip(*positions.values(), strict=True)
    cells = {"text": texts, "hoverinfo": "text", "hoverongaps": False, "xgap": 2, "ygap": 2}
    figure = go.Figure(go.Heatmap(x=weeks, y=days, z=ratios[in_range].tolist(), **cells, **_RATIO_SCALE))
    outlier_cells = [positions[i] for i in in_range if outliers.is_outlier[i, 0]]
    marks = {"mode": "markers", "marker": _OUTLIER_MARKER, "hoverinfo": "skip", "showlegend": True}
    figure.add_scatter(
        name="Outlier", x=[x for x, _ in outlier_cells], y=[y for _, y in outlier_cells], **marks
    )
    _add_missing(figure, list(map(position, missing)))
    figure.update_xaxes(
        type="category", categoryorder="category ascending", nticks=8, tickangle=0, showgrid=False
    )
    rows, step = (_HOURS, 3) if period.unit == "hour" else (list(day_abbr), 1)
    return figure.update_yaxes(
        type="category", categoryarray=rows, range=[len(rows) - 0.5, -0.5], dtick=step, showgrid=False
    )


def _add_missing(figure: go.Figure, positions: Sequence[tuple[str, str]]) -> None:
    mark = {"symbol": "circle-open", "size": 6, "color": charts.text_colour()}
    x_labels, y_labels = [x for x, _ in positions], [y for _, y in positions]
    figure.add_scatter(
        name="No rows", x=x_labels, y=y_labels, mode="markers", marker=mark, hoverinfo="skip", showlegend=True
    )
