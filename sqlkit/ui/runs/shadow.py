"""The report of a shadow run: how far each of its totals is from the total in production."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output import exports
from sqlkit.runs.report import ROWS, ComparisonRow, Report, format_total, with_basis
from sqlkit.tasks import Task
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import charts, colours, grids, layout, page_context, url_widgets

_MAX_CARDS = 4
_NUMBER_COLUMNS = ("Production", "Shadow", "Difference", "Change")


def show(report: Report, task: Task | None, labels: Mapping[str, str]) -> None:
    totals = report.comparison(by_partition=False)
    if not totals:
        return
    measures = {total.measure: labels.get(total.measure, "Rows") for total in totals}
    groups = list(dict.fromkeys(total.group for total in totals))
    # Only a rollup has groups. For any other task, the one group is "".
    main_group = (
        task.total_group if isinstance(task, RollupTask) and task.total_group in groups else groups[0]
    )
    headline = (task.spec.page.headline if isinstance(task, RollupTask) else None) or list(measures)
    cards = [t for measure in headline for t in totals if (t.group, t.measure) == (main_group, measure)]
    layout.cards(
        layout.Card(
            with_basis(measures[t.measure], t.basis),
            format_total(t.shadow),
            f"on production's {format_total(t.production)}",
            t.change or ("≠" if t.differs else "="),
        )
        for t in cards[:_MAX_CARDS]
    )
    if len(totals) == 1:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default = cards[0].measure if cards else ROWS
        measure, group = url_widgets.select("Compare", "compared", measures, default, width=260), ""
        if main_group:
            group = url_widgets.select("In the group", "in", {g: g for g in groups}, main_group, width=200)
        workspace, run_id = page_context.workspace(), report.run.id
        layout.download_button(
            "All totals", lambda: exports.csv_download(workspace.comparison(run_id)), f"shadow_{run_id}.csv"
        )
    by_partition = [row for row in report.comparison() if (row.group, row.measure) == (group, measure)]
    unit = "date" if report.by_date else "partition"
    left, right = st.columns(2, gap="medium")
    with left:
        basis = by_partition[0].basis if by_partition else ""
        layout.section(f"{measures[measure]} by {unit}", basis.capitalize())
        charts.draw(_bar_chart(by_partition), "Shadow beside production", 300)
    with right:
        layout.section(f"{measures[measure]} by {'group' if main_group else unit}")
        if main_group:
            _show_grid("Group", [(total.group, total) for total in totals if total.measure == measure])
        else:
            _show_grid(unit.capitalize(), [(row.partition, row) for row in by_partition])
    layout.section("Every total", f"In the group {group}." if group else "")
    _show_grid("Measure", [(measures[t.measure], t) for t in totals if t.group == group], max_rows=17)


def _show_grid(title: str, rows: Sequence[tuple[str, ComparisonRow]], max_rows: int = 8) -> None:
    def numbers(row: ComparisonRow) -> list[str]:
        difference = format_total(row.difference, "+") if row.differs else ""
        return [format_total(row.production), format_total(row.shadow), difference, row.change]

    grids.marked_grid(
        [
            {title: with_basis(name, row.basis), **dict(zip(_NUMBER_COLUMNS, numbers(row), strict=True))}
            for name, row in rows
        ],
        [dict.fromkeys(("Difference", "Change") if row.differs else (), colours.CAUTION) for _, row in rows],
        {},
        max_rows,
        column_config=grids.right_aligned(_NUMBER_COLUMNS),
    )


def _bar_chart(rows: Sequence[ComparisonRow]) -> go.Figure:
    figure, partitions = go.Figure(), [charts.label(row.partition) for row in rows]
    for side, colour in (("production", colours.NEUTRAL), ("shadow", colours.MAIN)):
        values = [getattr(row, side) for row in rows]
        figure.add_bar(
            x=partitions,
            y=[None if value is None else float(value) for value in values],
            name=side.capitalize(),
            marker_color=colour,
            hovertext=list(map(format_total, values)),
        )
    figure.update_traces(hoverinfo="name+text").update_xaxes(type="category", nticks=6, tickangle=0)
    return figure.update_layout(showlegend=True, hovermode="x unified").update_yaxes(tickformat=",")
