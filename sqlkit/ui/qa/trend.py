"""The chart of one statistic over the partitions, next to its usual value."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from sqlkit.qa.comparison import Comparison
from sqlkit.qa.outlier_messages import describe_state
from sqlkit.qa.statistics import Statistic
from sqlkit.ui import charts, colours, layout

_TITLES = {
    "rows": "Rows",
    "sum": "Sum of {}",
    "nulls": "NULL share of {}",
    "empties": "Empty share of {}",
    "repeats": "Share of repeated rows",
    "length": "Average length of {}",
    "stuck": "Whether {} has one value in all rows",
}


def draw(
    comparison: Comparison,
    statistic: Statistic,
    marked: Collection[str],
    colour: str,
    height: int,
) -> None:
    """Draw the chart, and highlight the `marked` partitions. One that has no rows is drawn at zero."""
    table_range, series, outliers = comparison.timeline, comparison.series, comparison.outliers
    index, period = series.statistics.index(statistic), series.period
    if statistic.metric in _TITLES:
        title = _TITLES[statistic.metric].format(statistic.column)
    else:
        title = f"Rows where {statistic.column} {describe_state(table_range, statistic)}"
    layout.section(title, f"by {period.unit if period else table_range.partition_column}")
    values = dict(zip(series.partitions, np.nan_to_num(series.values[:, index]).tolist(), strict=True))
    usual = dict(zip(series.partitions, outliers.usual[:, index].tolist(), strict=True))
    labels = sorted({*values, *(p for p in marked if not period or period.is_dated(p))})
    by_day, by_hour = (period is not None and period.unit == unit for unit in ("day", "hour"))
    x_values = {p: charts.label(p) for p in labels}
    if period and (by_day or by_hour):
        x_values = {p: str(period.start(p) if by_day else period.start_time(p)) for p in labels}

    def trace(name: str, shown: list[str], y_values: dict[str, float], **style: object) -> go.Scatter:
        return go.Scatter(
            name=name, x=[x_values[p] for p in shown], y=[y_values.get(p, 0) for p in shown], **style
        )

    dotted = {"color": colours.NEUTRAL, "width": 1, "dash": "dot"}
    mark = {"color": colour, "size": 9 if len(marked) < 30 else 5, "symbol": "diamond"}
    mode = "lines" if len(labels) > 30 else "lines+markers" if period else "markers"
    figure = go.Figure(
        [
            trace("Usual", series.partitions, usual, mode="lines", line=dotted),
            trace("Actual", labels, values, mode=mode, line={"color": colours.MAIN, "width": 1.5}),
            trace(
                "Unusual",
                [p for p in labels if p in marked],
                values,
                mode="markers",
                marker=mark,
                cliponaxis=False,
                hoverinfo="skip",
            ),
        ]
    )
    figure.update_layout(hovermode="x unified")
    if period and by_day:
        charts.with_day_ticks(figure, period.start(labels[0]), period.start(labels[-1]))
    elif by_hour:
        figure.update_xaxes(type="date", hoverformat="%Y-%m-%d %H:00")
    else:
        figure.update_xaxes(type="category", categoryorder="category ascending")
    if not statistic.is_share:
        figure.update_yaxes(rangemode="tozero", hoverformat=",.2~f")
    else:
        figure.update_yaxes(range=[-0.04, 1.04], tickformat=".0%", hoverformat=".1%")
    charts.draw(figure, "Trend", height)
