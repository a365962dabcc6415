"""The chart that shows a finding."""

from datetime import date, timedelta

import plotly.graph_objects as go
import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.qa.audits import find_rules_task
from sqlkit.qa.column_sql import numbered
from sqlkit.qa.findings import Inspection
from sqlkit.qa.profile import ColumnProfile
from sqlkit.qa.series import MAX_PARTITIONS, Statistic
from sqlkit.sql import build
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import charts, colours, layout
from sqlkit.ui.qa import trend

_HEIGHT = 200
_MOST_VERSIONS = 12


def key_of(table_range: TableRange) -> list[str]:
    task = find_rules_task(table_range)
    if isinstance(task, RollupTask):
        return [task.group_column]
    return list(task.key) if isinstance(task, SelectTask | ZipperTask) else []


def draw(table_range: TableRange, found: Inspection, problem: CheckResult, rows: pa.Table | None) -> None:
    """`rows` are the first of the offending ones, masked."""
    task, tone = find_rules_task(table_range), colours.BAD if problem.blocks else colours.CAUTION
    column = next((each for each in found.profile.columns if (each.name,) == problem.columns[:1]), None)
    line = _line(found, problem, isinstance(task, RollupTask))
    if column and column.variants and any(each.check == "spellings" for each in (problem, *problem.related)):
        _values(column)
    elif isinstance(task, ZipperTask) and rows and problem.columns == (task.end, task.start):
        _versions(task, rows)
    elif not line and problem.rows and rows and table_range.partition_column in rows.column_names:
        _places(table_range, found, problem.rows, tone)
    elif found.series and found.outliers and found.series.partitions:
        alike = (each for each in (problem, *problem.related) if each.check == problem.check)
        marked = {partition for each in alike for partition in each.partitions}
        trend.draw(
            table_range, found.series, found.outliers, line or Statistic("rows"), marked, tone, _HEIGHT
        )
    elif column and column.top:
        _values(column)
    else:
        layout.section("Rows at fault, and all rows")
        counts = [problem.count, found.profile.rows]
        figure = charts.ranking(["At fault", "All"], counts, [f"{n:,}" for n in counts], [tone, colours.MAIN])
        charts.draw(figure.update_yaxes(range=[1.5, -0.5]), "Finding", _HEIGHT // 2)


def _line(found: Inspection, problem: CheckResult, of_rollup: bool) -> Statistic | None:
    """The figure in which the problem shows, if there is one."""
    name = "".join(problem.columns[:1])
    usual = {"all_null": "nulls", "constant": "sum", "repeated_grain": "rows"}
    metric = problem.metric or usual.get(problem.check, "sum" * of_rollup)
    lines = found.series.statistics if found.series else []
    return next((each for each in lines if (each.metric, each.column) == (metric, name)), None)


def _places(table_range: TableRange, found: Inspection, rows: exp.Query, tone: str) -> None:
    label = build.text(build.column(str(table_range.partition_column)))
    query = build.select(numbered([label, build.count()]), rows, group_by=[label]).limit(MAX_PARTITIONS)
    counts = {
        partition or "": count
        for partition, count in zip(*table_range.fetch(query).to_pydict().values(), strict=True)
    }
    labels = sorted({*counts, *filter(table_range.covers, found.series.partitions if found.series else ())})
    layout.section("Where", f"Rows at fault, by {table_range.partition_column}")
    bars = go.Bar(
        x=list(map(charts.label, labels)),
        y=[counts.get(each) for each in labels],
        marker={"color": tone, "line": {"color": tone, "width": 2}},
        hovertemplate="%{x}: %{y:,}<extra></extra>",
    )
    figure = go.Figure(bars).update_xaxes(
        type="category", nticks=6, tickangle=0, range=[-0.5, len(labels) - 0.5]
    )
    charts.draw(
        figure.update_yaxes(dtick=1 if max(counts.values(), default=0) < 5 else None), "Finding", _HEIGHT
    )


def _values(column: ColumnProfile) -> None:
    layout.section(f"Values of {column.name}", "Counted in a sample." * (column.sample < 1))
    odd = [(each.value, each.rows) for each in column.variants[:5]]
    pairs = [*odd, *(each for each in column.top if each not in odd)]
    # A chart would drop a space at the end.
    names, counts = [f"'{value}'".replace(" ", "␣") for value, _ in pairs], [rows for _, rows in pairs]
    tones = [colours.CAUTION] * len(odd) + [colours.MAIN] * (len(pairs) - len(odd))
    charts.draw(charts.ranking(names, counts, [f"{n:,}" for n in counts], tones), "Finding", _HEIGHT)


def _versions(task: ZipperTask, rows: pa.Table) -> None:
    """A bar for each version, so that an overlap or a gap can be seen."""
    spans: list[tuple[str, date, date]] = []
    for row in rows.to_pylist():
        ends = [str(row[name]) for name in (task.start, task.end)]
        if all(map(task.dates.matches, ends)):
            start, end = map(task.dates.start, ends)
            spans.append((", ".join(str(row[name]) for name in task.key), start, end))
    if not (spans := spans[:_MOST_VERSIONS]):
        return
    known = [day for _, *days in spans for day in days if day.year < 2200] or [date(2000, 1, 1)]
    horizon = max(known) + max((max(known) - min(known)) / 8, timedelta(7))
    layout.section("Versions", f"The first {_MOST_VERSIONS}." * (rows.num_rows > _MOST_VERSIONS))
    bars = go.Bar(
        base=[min(start, horizon).isoformat() for _, start, _ in spans],
        x=[
            (min(end, horizon) - min(start, horizon)).days * charts.DAY_MILLISECONDS
            for _, start, end in spans
        ],
        y=list(range(len(spans))),
        orientation="h",
        marker={"color": colours.tint(colours.MAIN, 0.6), "line": {"color": colours.MAIN, "width": 1.5}},
        hovertext=[f"{start} to {end}" for _, start, end in spans],
        hoverinfo="text",
    )
    figure = go.Figure(bars).update_xaxes(type="date", showgrid=True)
    keys = [charts.label(key, 20) for key, *_ in spans]
    figure.update_yaxes(tickvals=list(range(len(spans))), ticktext=keys, autorange="reversed", showgrid=False)
    charts.draw(figure, "Finding", _HEIGHT)
