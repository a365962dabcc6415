"""The Backfill page: see the states of one task or of many, choose partitions, preview them, and publish."""

import streamlit as st

from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.ui import colours, formatting, layout, page_context, task_pages, url_state
from sqlkit.ui.backfill import calendar, form, several_tasks
from sqlkit.ui.backfill.data import states_version, task_states, with_active_runs
from sqlkit.ui.overview import first_steps
from sqlkit.ui.runs import panel

chosen = task_pages.choose_task_or(several_tasks.CHOICES, task_pages.BACKFILL)
if isinstance(chosen, str):
    several_tasks.show(chosen)
    st.stop()
task = chosen
first_steps.show_tour_on_backfill(task.name)
workspace, period = page_context.workspace(), task.period
stored = page_context.cached(
    states_version([task], workspace), lambda engine: task_states(task, engine, workspace)
)
states = with_active_runs(task, workspace, stored)
if not states:
    form.show_first_run(task)
    st.stop()

# The calendar is above the form, but it needs the form's choice.
calendar_box = st.container()
choice = form.choose(task, states)
with calendar_box:
    if period:
        with st.container(horizontal=True, vertical_alignment="center"):
            page = calendar.choose_page(period, states)
            rows = "the rows that it wrote" if task.by_date else "its rows"
            st.caption(
                f"Each {period.unit} shows {rows}. Click one to choose it, and another to make a range."
            )
        is_writing = any(not run.options.dry_run for run in workspace.active_runs())

        @st.fragment(run_every=2 if is_writing else None)
        def draw_calendar() -> None:
            assert period
            if url_state.apply_edits():
                # A click reruns only this fragment, but it changes the choice for the whole page.
                st.rerun()
            calendar.draw(
                period, with_active_runs(task, workspace, stored), page, set(choice.requested(period))
            )

        draw_calendar()
    else:
        [status] = states
        reason, colour = formatting.page_message(status.reason), colours.BY_STATUS[status.state]
        layout.header("The whole table", reason, 3, status.state.capitalize(), colour)

if not panel.show(task.target, task):
    panel.offer_resume(task)
    if choice.partitions:
        form.show_plan(BackfillScope(task.project, task.name, choice))
    form.show_reasons(states if period else [])
