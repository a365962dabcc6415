"""The Overview page: stale, failed and running partitions, the next scheduled runs, and the lineage graph."""

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.freshness.inputs import lineage_of
from sqlkit.starter import filling
from sqlkit.ui import layout, page_context
from sqlkit.ui.overview import attention, first_steps, lineage_section
from sqlkit.ui.overview.data import summarize
from sqlkit.ui.overview.states import cached_states
from sqlkit.ui.overview.table_graph import TableGraph
from sqlkit.ui.qa import new_findings

if clicked_task := st.session_state.pop("clicked_task", ""):
    attention.open_task(clicked_task)
workspace = page_context.workspace()
if filling.progress(workspace.root):
    layout.header("Overview", "The demo is being filled with generated rows. It takes about half a minute.")
    first_steps.show_filling()
    st.stop()
lineage = lineage_of(page_context.project())
tasks = list(lineage.tasks.values())
if not tasks and not lineage.errors:
    layout.header("Overview", "This workspace has no tasks yet. Here is how to begin.")
    first_steps.show_blank()
    st.stop()
layout.header("Overview", f"{pluralize(len(tasks), 'task')}, and the state of their partitions.")
first_steps.show_tour()
summary = summarize(lineage, cached_states(tasks), workspace)
attention.show_cards(summary)
left, right = st.columns([3, 2])
with left:
    attention.show_tasks(summary)
    findings_box = st.container()
with right:
    attention.show_schedules(page_context.snapshot().upcoming())
if tasks:
    graph = TableGraph(page_context.project(), lineage, summary.counts)
    lineage_section.show(graph, lambda task: st.session_state.update(clicked_task=task))
# This scans tables, so the rest of the page comes first.
with findings_box:
    new_findings.show()
