"""The Sales metrics page, for a rollup: its measures by group and date, its rows, and rebuilding days."""

import streamlit as st

from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import layout, page_context, task_pages, url_widgets
from sqlkit.ui.rollup import dashboard, lines, members, selection, stored_rows
from sqlkit.ui.rollup.data import RollupMetrics

task = task_pages.choose_task(task_pages.SALES, RollupTask)
if task.period and task.period.unit == "hour":
    hint = "This page adds up days. Table QA shows its figures by the hour, and checks that they agree."
    layout.empty_state(f"{task.name} is built by the hour", hint)
    layout.page_link("qa", "Table QA", {"table": task.target.short_name}, icon=":material/fact_check:")
    st.stop()
task_pages.require_visible_columns(task)
metrics = RollupMetrics(task, page_context.fetch)
if available := metrics.date_range(page_context.partitions(task.target)):
    chosen = selection.choose(metrics, available)
    stored_rows.warn_of_damage(metrics, chosen)
    views = {
        "overview": "Overview",
        "members": "Members",
        "pivot": "Pivot",
        "table": "Wide table",
        "lines": "Lines",
        "rebuild": "Rebuild",
    }
    view, tab = url_widgets.tabs("view", views)
    with tab:
        if view == "overview":
            dashboard.show(metrics, chosen)
        elif view == "members":
            members.show_trends(metrics, chosen)
        elif view == "pivot":
            members.show_pivot(metrics, chosen)
        elif view == "lines":
            lines.show(metrics, chosen)
        elif view == "table":
            stored_rows.show_wide_table(metrics, chosen)
        else:
            stored_rows.show_rebuild(task, chosen.span)
else:
    stored_rows.show_first_build(task)
