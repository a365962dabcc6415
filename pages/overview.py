"""The Overview page: stale, failed and running partitions, the next scheduled runs, and the lineage graph."""

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui import layout, page_context
from sqlkit.ui.backfill.data import states_version
from sqlkit.ui.overview import attention, first_steps, graph
from sqlkit.ui.overview.data import all_states, lay_out_graph, summarize

if clicked_task := st.session_state.pop("clicked_task", ""):
    attention.open_task(clicked_task)
workspace = page_context.workspace()
lineage = Lineage(page_context.project())
tasks = list(lineage.tasks.values())
if not tasks and not lineage.errors:
    layout.header("Overview", "This workspace has no tasks yet. Here is how to begin.")
    first_steps.show_blank()
    st.stop()
layout.header("Overview", f"{pluralize(len(tasks), 'task')}, and the state of their partitions.")
first_steps.show_tour()
stored = page_context.cached(
    ("all", states_version(tasks, workspace)), lambda engine: all_states(tasks, engine, workspace)
)
summary = summarize(lineage, stored, workspace)

attention.show_cards(summary)
left, right = st.columns([3, 2])
with left:
    attention.show_tasks(summary)
with right:
    attention.show_schedules(page_context.snapshot().upcoming())
if tasks:
    layout.section("Lineage", "Read from the tasks' SQL. Click a table to see its partitions.")
    graph.draw(
        lay_out_graph(lineage), summary.counts, lambda task: st.session_state.update(clicked_task=task)
    )
