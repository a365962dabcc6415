"""A task's partitions and their states; choose some, preview them, and publish."""

import streamlit as st

from sqlkit.runs.freshness.status import stored_states, with_running
from sqlkit.tasks import RollupTask, Task
from sqlkit.ui import colours, formatting, layout, page_context, url_state
from sqlkit.ui.backfill import calendar, choosing
from sqlkit.ui.backfill.data import version
from sqlkit.ui.runs import panel

task = layout.task_header("Backfill", Task, usual=RollupTask)  # type: ignore[type-abstract]
ledger, period = page_context.workspace().ledger, task.period
stored = page_context.cached(version([task], ledger), lambda engine: stored_states(task, engine, ledger))
states = with_running(task, ledger, stored)
if not states:
    choosing.show_first(task)
    st.stop()

picture = st.container()
choice = choosing.choose(task, states)
with picture:
    if period:
        with st.container(horizontal=True, vertical_alignment="center"):
            year = calendar.year_choice(period, states)
            st.caption(
                f"Each {period.unit} shows its rows. Click one to choose it, and another to make a range."
            )

        at_work = (run for run in ledger.active() if not run.options.dry_run)

        @st.fragment(run_every=2 if any(at_work) else None)
        def draw() -> None:
            assert period
            if url_state.apply_edits():
                # The calendar is a fragment, but a choice on it concerns the whole page.
                st.rerun()
            calendar.draw(period, with_running(task, ledger, stored), year, set(choice.partitions))

        draw()
    else:
        [whole] = states
        reason, tone = formatting.page_message(whole.reason), colours.BY_STATUS[whole.state]
        layout.header("The whole table", reason, 3, whole.state.capitalize(), tone)

if not panel.show(task.target, task):
    panel.offer_resume(task)
    choosing.show_plan(task, choice)
    choosing.show_reasons(states if period else [])
