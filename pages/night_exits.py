"""The Night exits page: who stayed out, the trend, repeat cases, and one person's swipes."""

import streamlit as st

from sqlkit.tasks.page_settings import read_night_page
from sqlkit.tasks.view.task import ViewTask
from sqlkit.ui import layout, page_context, task_pages, url_widgets
from sqlkit.ui.nights import everyone, person
from sqlkit.ui.nights.data import NightExits
from sqlkit.ui.runs import panel

task = task_pages.choose_task(task_pages.NIGHT_EXITS, ViewTask)
task_pages.require_visible_columns(task)
settings = read_night_page(task)
assert settings
nights = NightExits(task, settings, page_context.fetch)
if not (exists := nights.view_exists()):
    layout.empty_state(f"The view {task.target.short_name} does not exist yet", "A preview writes nothing.")
    panel.start_button(
        "Preview creating the view",
        lambda workspace: workspace.run(task.name, dry_run=True, wait=False),
        panel.write_refusal(task.target),
    )
panel.show(task.target, task)
if exists and (trend := nights.trend()):
    with st.container(horizontal=True, vertical_alignment="bottom"):
        span = everyone.choose_nights(trend)
    view, tab = url_widgets.tabs("view", {"everyone": "Who stayed out", "person": "One person"})
    with tab:
        if view == "everyone":
            everyone.show(nights, trend, span)
        else:
            person.show(nights, span)
elif exists:
    layout.empty_state(
        "No swipes yet", "Extract or load them.", f"sqlkit load {nights.table.short_name} FILE"
    )
    layout.import_link(nights.table.short_name)
