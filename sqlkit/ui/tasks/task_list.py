"""The searchable list of all tasks."""

from typing import Any

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.freshness.inputs import lineage_of
from sqlkit.tasks import Task
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_state, url_widgets
from sqlkit.ui.overview.data import WorkspaceSummary, summarize
from sqlkit.ui.overview.states import cached_states
from sqlkit.ui.runs.data import display_status, format_tables
from sqlkit.ui.tasks import new_task
from sqlkit.ui.tasks.data import describe_states, has_words, last_run, matches, runs_of, usual_seconds

_COLUMNS = ("Task", "Kind", "Table", "State", "Schedule", "Last run", "Usually takes")
_RUNS_PER_TASK = 30


def show() -> None:
    lineage = lineage_of(page_context.project())
    layout.header("Tasks", "Click one to see it, edit it or schedule it.")
    with st.container(horizontal=True):
        new_task.show_links()
        layout.page_link("workbench", "From a query", {"as_task": "yes"}, icon=":material/code:")
        layout.page_link("import_project", "Import jobs", icon=":material/drive_folder_upload:")
    if not lineage.tasks and not lineage.errors:
        layout.empty_state("No tasks yet", "Start one above, or import the jobs that you have.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        style = {"placeholder": "Search names, kinds and tables", "label_visibility": "collapsed"}
        search = url_widgets.text("Search", "q", icon=":material/search:", width=420, **style)
        tasks = [task for task in lineage.tasks.values() if matches(task, search)]
        broken = [name for name in lineage.errors if has_words([name], search)]
        st.caption(pluralize(len(tasks) + len(broken), "task"))
    if not tasks and not broken:
        layout.empty_state(
            f"No task has '{search.strip()}'", "Names, kinds, descriptions and tables were searched."
        )
        return
    workspace = page_context.workspace()
    summary = summarize(lineage, cached_states(list(lineage.tasks.values())), workspace)
    schedules = {
        each.task: "Paused" if each.paused else each.in_words for each in page_context.snapshot().upcoming()
    }
    entries = [({"Task": name, "State": "Task error"}, {"State": colours.BAD}) for name in broken]
    entries += [_entry(task, summary, schedules.get(task.name, "")) for task in tasks]
    rows = [{column: row.get(column, "") for column in _COLUMNS} for row, _ in entries]
    names = [row["Task"] for row in rows]

    def clicked_rows(widget_state: Any) -> list[int]:
        return [row for row, _ in widget_state["selection"]["cells"]][:1]

    def open_task(clicked: list[int]) -> None:
        url_widgets.set_params(task=names[clicked[0]] if clicked else None)

    grids.marked_grid(
        rows,
        [marks for _, marks in entries],
        {},
        max_rows=20,
        column_config=grids.right_aligned(["Usually takes"]),
        key=url_state.bind("tasks", [], open_task, names, clicked_rows),
        on_select="rerun",
        selection_mode="single-cell",
    )


def _entry(task: Task, summary: WorkspaceSummary, schedule: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return a task's cells, and the colours of some of them."""
    counts, runs = summary.counts.get(task.name), runs_of(page_context.snapshot(), task, _RUNS_PER_TASK)
    row = {
        "Task": task.name,
        "Kind": task.kind.capitalize(),
        "Table": format_tables(table.name for table in task.stored_targets),
        "State": "Task error" if counts is None else describe_states(counts),
        "Schedule": schedule,
    }
    worst = "failed" if counts is None else next(iter(counts), "missing")
    marks = {"State": colours.BY_STATUS[worst]}
    if last := last_run(runs):
        row["Last run"] = f"{formatting.timestamp(last.started)}, {display_status(last)}"
        marks |= {} if last.ok else {"Last run": colours.BY_STATUS.get(last.state, colours.NEUTRAL)}
    if seconds := usual_seconds(runs):
        row["Usually takes"] = formatting.duration(seconds)
    return row, marks
