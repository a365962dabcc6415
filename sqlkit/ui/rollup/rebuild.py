"""Build days of a rollup, for the first time or again."""

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import layout, page_context, url_widgets
from sqlkit.ui.rollup.data.metrics import Span, extent_of
from sqlkit.ui.runs import panel


def show(task: RollupTask, span: Span) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        panel.preview_button(f"Preview rebuilding {pluralize(span.days, 'day')}", task, span.first, span.last)
        st.caption("The days between From and To, for every group. A preview writes nothing.")
    panel.show(task.target, task)


def show_first(task: RollupTask) -> None:
    title = f"{task.stored_target.short_name} has no rows yet"
    sources = [table for table in task.read_tables if table.period]
    extent = next(
        filter(
            None, (extent_of(table, page_context.fetch, page_context.partitions(table)) for table in sources)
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
    usual = extent or Span.today()
    with st.container(horizontal=True):
        span = Span(
            url_widgets.day("From", "from", usual.first, width=160),
            url_widgets.day("To", "to", usual.last, width=160),
        )
    # Once rows are published the page has tabs, and the run's result is on this one.
    url_widgets.set_params(view="rebuild")
    show(task, span)
