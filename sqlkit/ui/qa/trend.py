"""One figure over the partitions, beside what is usual."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from sqlkit.qa.outliers import Outliers
from sqlkit.qa.series import PartitionSeries, Statistic
from sqlkit.table_range import TableRange
from sqlkit.ui import charts, colours, layout

_TITLES = {
    "rows": "Rows",
    "sum": "Sum of {}",
    "nulls": "NULL share of {}",
    "empties": "Empty share of {}",
    "repeats": "Share of repeated rows",
}


def title(line: Statistic) -> str:
    return _TITLES[line.metric].format(line.column)


def draw(
    table_range: TableRange,
    series: PartitionSeries,
    outliers: Outliers,
    line: Statistic,
    marked: Collection[str],
    tone: str,
    height: int,
) -> None:
    """A marked partition that has no rows is drawn at zero."""
    place, period = series.statistics.index(line), series.period
    layout.section(title(line), f"by {period.unit if period else table_range.partition_column}")
    values = dict(zip(series.partitions, np.nan_to_num(series.values[:, place]).tolist(), strict=True))
    usual = dict(zip(series.partitions, outliers.usual[:, place].tolist(), strict=True))
    labels = sorted({*values, *(each for each in marked if not period or period.matches(each))})
    by_day = period is not None and period.unit == "day"
    spots = {
        each: period.start(each).isoformat() if period and by_day else charts.label(each) for each in labels
    }

    def trace(name: str, shown: list[str], of: dict[str, float], **style: object) -> go.Scatter:
        return go.Scatter(name=name, x=[spots[p] for p in shown], y=[of.get(p, 0) for p in shown], **style)

    dotted = {"color": colours.NEUTRAL, "width": 1, "dash": "dot"}
    mark = {"color": tone, "size": 9 if len(marked) < 30 else 5, "symbol": "diamond"}
    mode = "lines" if len(labels) > 30 else "lines+markers" if period else "markers"
    figure = go.Figure(
        [
            trace("Usual", series.partitions, usual, mode="lines", line=dotted),
            trace("Found", labels, values, mode=mode, line={"color": colours.MAIN, "width": 1.5}),
            trace(
                "Stands out",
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
    else:
        figure.update_xaxes(type="category", categoryorder="category ascending")
    if line.metric in ("rows", "sum"):
        figure.update_yaxes(rangemode="tozero", hoverformat=",.2~f")
    else:
        figure.update_yaxes(range=[-0.04, 1.04], tickformat=".0%", hoverformat=".1%")
    charts.draw(figure, "Trend", height)
