"""The rollup's stored rows: warnings about them, the wide table, and rebuilding them."""

import streamlit as st

from sqlkit.output.text import join_names, pluralize
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.explain import link as explain_link
from sqlkit.ui.rollup import lines
from sqlkit.ui.rollup.data import RollupMetrics
from sqlkit.ui.rollup.lines import Figure
from sqlkit.ui.rollup.selection import Selection
from sqlkit.ui.runs import panel

_MAX_NAMED = 5


def warn_of_damage(metrics: RollupMetrics, chosen: Selection) -> None:
    """Warn about wrong rows that another job has left in the chosen or the compared days."""
    damage = metrics.damage(*chosen.spans)
    if days := damage.doubled_days:
        layout.warning(
            f"Doubled rows on {pluralize(len(days), 'day')}: {join_names(days, _MAX_NAMED)}. "
            "The figures below count them more than once. Rebuild those days to fix that."
        )
    if labels := damage.unknown_labels:
        layout.warning(
            f"Rows labelled {join_names(list(map(repr, labels)), _MAX_NAMED)} belong to no group of this "
            "task, and are not shown. The Tables tab of Take over proposes a mapping."
        )


def show_wide_table(metrics: RollupMetrics, chosen: Selection) -> None:
    table, span = metrics.task.target, chosen.span
    member_ids = ("unknown" if member is None else member for member in chosen.within)
    file_name = formatting.file_name(table.short_name, chosen.group, *member_ids, span.first, span.last)
    rows = metrics.wide_rows(chosen.group, chosen.within, span)
    task, labels, offer_box = metrics.task, formatting.column_labels(table), st.container()
    cell, figure = grids.query_grid(rows, labels, file_name, amounts=task.measures, selectable=True), None
    if cell and task.period and task.period.matches(partition := str(cell[0][str(task.partition_column)])):
        (row, column), day = cell, task.period.start(partition)
        ids = (row[level.id] for level in task.groups[chosen.group])
        path = tuple(
            None if id is None else str(id).lower() if isinstance(id, bool) else str(id) for id in ids
        )
        figure = Figure(column if column in task.measures else chosen.measure, chosen.group, path, day, day)
    with offer_box:
        lines.offer(metrics, figure)
    if figure:
        explain_link.show_with_answer(lines.question_about(metrics, figure))


def show_rebuild(task: RollupTask, span: DateRange) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        panel.preview_button(f"Preview rebuilding {pluralize(span.days, 'day')}", task, span.first, span.last)
        st.caption("The days between From and To, for every group. A preview writes nothing.")
    panel.show(task.target, task)


def show_first_build(task: RollupTask) -> None:
    """Offer to build a rollup that has no rows yet."""
    title = f"{task.stored_target.short_name} has no rows yet"
    sources = [table for table in task.read_tables if table.period]
    ranges = (partition_range(table, page_context.fetch, page_context.partitions(table)) for table in sources)
    available = next(filter(None, ranges), None)
    if sources and not available:
        names = ", ".join(table.short_name for table in task.read_tables)
        layout.empty_state(
            title, f"Load its sources first: {names}.", f"sqlkit load {sources[0].short_name} FILE"
        )
        layout.import_link(sources[0].short_name)
        return
    layout.empty_state(title, "Choose the days to build.")
    default = available or DateRange.today()
    with st.container(horizontal=True):
        span = DateRange(
            url_widgets.day("From", "from", default.first, width=160),
            url_widgets.day("To", "to", default.last, width=160),
        )
    # Once rows are published, the page gets its tabs. It must then open the one with the run's result.
    url_widgets.set_params(view="rebuild")
    show_rebuild(task, span)
