"""A task's partitions and their states; choose some, preview them, and publish."""

import streamlit as st

from sqlkit.tasks import Task
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import colours, formatting, layout, page_context, task_pages, url_state
from sqlkit.ui.backfill import calendar, form
from sqlkit.ui.backfill.data import task_states, version, with_active_runs
from sqlkit.ui.runs import panel

task = task_pages.choose_task("Backfill", Task, default_kind=RollupTask)  # type: ignore[type-abstract]
workspace, period = page_context.workspace(), task.period
stored = page_context.cached(version([task], workspace), lambda engine: task_states(task, engine, workspace))
states = with_active_runs(task, workspace, stored)
if not states:
    form.show_first(task)
    st.stop()

picture = st.container()
choice = form.choose(task, states)
with picture:
    if period:
        with st.container(horizontal=True, vertical_alignment="center"):
            year = calendar.year_choice(period, states)
            st.caption(
                f"Each {period.unit} shows its rows. Click one to choose it, and another to make a range."
            )

        at_work = (run for run in workspace.active_runs() if not run.options.dry_run)

        @st.fragment(run_every=2 if any(at_work) else None)
        def draw() -> None:
            assert period
            if url_state.apply_edits():
                # The calendar is a fragment, but a choice on it concerns the whole page.
                st.rerun()
            calendar.draw(period, with_active_runs(task, workspace, stored), year, set(choice.partitions))

        draw()
    else:
        [whole] = states
        reason, tone = formatting.page_message(whole.reason), colours.BY_STATUS[whole.state]
        layout.header("The whole table", reason, 3, whole.state.capitalize(), tone)

if not panel.show(task.target, task):
    panel.offer_resume(task)
    form.show_plan(task, choice)
    form.show_reasons(states if period else [])
