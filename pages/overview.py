"""What is stale, failing or running, what runs next, and how the tables feed each other."""

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui import layout, page_context
from sqlkit.ui.backfill.data import all_states, laid_out, tally, version, with_active_runs
from sqlkit.ui.overview import attention, graph

if chosen := st.session_state.pop("clicked_task", ""):
    attention.open_task(chosen)
workspace, project = page_context.workspace(), page_context.project()
lineage = Lineage(project)
tasks = list(lineage.tasks.values())
layout.header("Overview", f"{pluralize(len(tasks), 'task')}, and the state of their partitions.")
found = page_context.cached(
    ("all", version(tasks, workspace)), lambda engine: all_states(tasks, engine, workspace)
)
states = {
    name: with_active_runs(lineage.tasks[name], workspace, each)
    for name, each in found.items()
    if not isinstance(each, str)
}
problems = {name: str(each) for name, each in {**lineage.errors, **found}.items() if name not in states}
tallies = {name: tally(each) for name, each in states.items()}


def card(state: str) -> layout.Card:
    counts = [each[state] for each in tallies.values() if state in each]
    return layout.Card(
        state.capitalize(), f"{sum(counts):,}", f"in {pluralize(len(counts), 'task')}" * bool(counts)
    )


layout.cards(map(card, ("failed", "stale", "missing", "waiting", "running", "done")))
left, right = st.columns([3, 2])
with left:
    attention.show_tasks(states, problems)
with right:
    attention.show_schedules(project)
if tasks:
    layout.section("Lineage", "Read from the tasks' SQL. Click a table to see its partitions.")
    graph.draw(laid_out(lineage), tallies, lambda task: st.session_state.update(clicked_task=task))
else:
    layout.empty_state("No tasks yet", "Make one, and it appears here.", "sqlkit new --help")
