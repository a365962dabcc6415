"""A shadow beside production: by how much each total would be restated."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go
import streamlit as st

from sqlkit.output import exports
from sqlkit.runs.report import ROWS, ComparisonRow, Report
from sqlkit.tasks import Task
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context, url_widgets

_MOST_CARDS = 4
_FIGURES = ("Production", "Shadow", "Difference", "Change")


def show(report: Report, task: Task | None, label: Mapping[str, str]) -> None:
    overall = report.comparison(by_partition=False)
    if not overall:
        return
    names = {each.measure: label.get(each.measure, "Rows") for each in overall}
    groups = list(dict.fromkeys(each.group for each in overall))
    total = task.total_group if isinstance(task, RollupTask) and task.total_group in groups else groups[0]
    headline = (task.spec.page.headline if isinstance(task, RollupTask) else None) or list(names)
    cards = [each for name in headline for each in overall if (each.group, each.measure) == (total, name)]
    layout.cards(
        layout.Card(names[c.measure], f"{c.shadow:,f}", f"on production's {c.production:,f}", c.change or "=")
        for c in cards[:_MOST_CARDS]
    )
    if len(overall) == 1:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = url_widgets.select(
            "Compare", "compared", names, cards[0].measure if cards else ROWS, width=260
        )
        group = (
            url_widgets.select("In the group", "in", {g: g for g in groups}, total, width=200)
            if total
            else ""
        )
        workspace, run = page_context.workspace(), report.run.id
        layout.download_button(
            "All totals",
            lambda: exports.csv_download(workspace.comparison(run)),
            f"shadow_{run}.csv",
        )
    by_partition = [each for each in report.comparison() if (each.group, each.measure) == (group, measure)]
    left, right = st.columns(2, gap="medium")
    with left:
        layout.section(f"{names[measure]} by partition")
        charts.draw(_side_by_side(by_partition), "Shadow beside production", 300)
    with right:
        layout.section(f"{names[measure]} by {'group' if total else 'partition'}")
        if total:
            _show_figures("Group", [(each.group, each) for each in overall if each.measure == measure])
        else:
            _show_figures("Partition", [(each.partition, each) for each in by_partition])
    layout.section("Every total", f"In the group {group}." if group else "")
    _show_figures("Measure", [(names[c.measure], c) for c in overall if c.group == group], max_rows=17)


def _show_figures(title: str, rows: Sequence[tuple[str, ComparisonRow]], max_rows: int = 8) -> None:
    def figures(each: ComparisonRow) -> list[str]:
        difference = f"{each.difference:+,f}" if each.difference else ""
        return [f"{each.production:,f}", f"{each.shadow:,f}", difference, each.change]

    grids.marked_grid(
        [{title: name, **dict(zip(_FIGURES, figures(each), strict=True))} for name, each in rows],
        [dict.fromkeys(_FIGURES[2:] if each.difference else (), colours.CAUTION) for _, each in rows],
        {},
        max_rows,
        column_config={name: st.column_config.TextColumn(name, alignment="right") for name in _FIGURES},
    )


def _side_by_side(rows: Sequence[ComparisonRow]) -> go.Figure:
    figure, partitions = go.Figure(), [charts.label(each.partition) for each in rows]
    for name, tone in (("production", colours.NEUTRAL), ("shadow", colours.MAIN)):
        values = [getattr(each, name) for each in rows]
        hovers = list(map(formatting.number, values))
        figure.add_bar(
            x=partitions,
            y=list(map(float, values)),
            name=name.capitalize(),
            marker_color=tone,
            hovertext=hovers,
        )
    figure.update_traces(hoverinfo="name+text").update_xaxes(type="category", nticks=6, tickangle=0)
    return figure.update_layout(showlegend=True, hovermode="x unified").update_yaxes(tickformat=",")
