"""The rollup's stored rows: warnings about them, the wide table, and rebuilding them."""

import streamlit as st

from sqlkit.output.text import join_names, pluralize
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.rollup.data import RollupMetrics
from sqlkit.ui.rollup.selection import Selection
from sqlkit.ui.runs import panel

_MOST_NAMED = 5


def warn_of_damage(metrics: RollupMetrics, span: DateRange) -> None:
    found = metrics.damage(span.with_before)
    if days := found.doubled_days:
        text = (
            f"Doubled rows on {pluralize(len(days), 'day')}: {join_names(days, _MOST_NAMED)}. "
            "The figures below count them more than once. Rebuilding those days mends that."
        )
        st.warning(formatting.escape(text), icon=":material/warning:")
    if labels := found.unknown_labels:
        text = (
            f"Rows labelled {join_names(list(map(repr, labels)), _MOST_NAMED)} belong to no group of this task, and are not "
            "shown. Take over, under Tables, proposes a mapping."
        )
        st.warning(formatting.escape(text), icon=":material/warning:")


def show_wide_table(metrics: RollupMetrics, chosen: Selection) -> None:
    table, span = metrics.task.target, chosen.span
    drill = ("unknown" if member is None else member for member in chosen.within)
    file_name = formatting.file_name(table.short_name, chosen.group, *drill, span.first, span.last)
    rows = metrics.wide_rows(chosen.group, chosen.within, span)
    grids.query_grid(rows, formatting.column_labels(table), file_name, amounts=metrics.task.measures)


def show_rebuild(task: RollupTask, span: DateRange) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        panel.preview_button(f"Preview rebuilding {pluralize(span.days, 'day')}", task, span.first, span.last)
        st.caption("The days between From and To, for every group. A preview writes nothing.")
    panel.show(task.target, task)


def show_first_build(task: RollupTask) -> None:
    title = f"{task.stored_target.short_name} has no rows yet"
    sources = [table for table in task.read_tables if table.period]
    extent = next(
        filter(
            None,
            (partition_range(table, page_context.fetch, page_context.partitions(table)) for table in sources),
        ),
        None,
    )
    if sources and not extent:
        names = ", ".join(table.short_name for table in task.read_tables)
        layout.empty_state(
            title, f"Load its sources first: {names}.", f"sqlkit load {sources[0].short_name} FILE"
        )
        layout.import_link(sources[0].short_name)
        return
    layout.empty_state(title, "Choose the days to build.")
    usual = extent or DateRange.today()
    with st.container(horizontal=True):
        span = DateRange(
            url_widgets.day("From", "from", usual.first, width=160),
            url_widgets.day("To", "to", usual.last, width=160),
        )
    # Once rows are published the page has tabs, and the run's result is on this one.
    url_widgets.set_params(view="rebuild")
    show_rebuild(task, span)
