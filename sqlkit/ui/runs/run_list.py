"""The list of runs."""

from typing import Any, get_args

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.records import Run, RunState
from sqlkit.tasks import Task, read_tasks
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_state, url_widgets
from sqlkit.ui.runs.data import display_status, filter_by_status, filter_names, recent_runs, runs_for

_MOST_RUNS = 500
_STATUSES = {*get_args(RunState), "blocked", "undone"}


def show() -> int | None:
    """Gives the chosen run."""
    workspace = page_context.snapshot()
    runs = recent_runs(workspace, _MOST_RUNS)
    if not runs:
        layout.empty_state(
            "Nothing has run yet", "Preview a run on another page, or load a file.", "sqlkit load TABLE FILE"
        )
        layout.import_link()
        return url_widgets.run_id("run")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tasks = [task for task in read_tasks(workspace.project()).values() if isinstance(task, Task)]
        names = {"": "All", **{name: name for name in filter_names(tasks, runs)}}
        if name := url_widgets.select("Task or table", "name", names, resets="run", width=280):
            runs = runs_for(workspace, name, tasks, _MOST_RUNS)
        known = {*map(display_status, runs), *{url_widgets.params().get("status", "")} & _STATUSES}
        statuses = {"": "All", **{each: each.capitalize() for each in sorted(known)}}
        status = url_widgets.select("Status", "status", statuses, resets="run", width=160)
        listed = filter_by_status(workspace, runs, status)
        cut = f" among the newest {_MOST_RUNS}; `sqlkit runs` lists all" if len(runs) == _MOST_RUNS else ""
        st.caption(f"{pluralize(len(listed), 'run')}{cut}.")
    if not listed:
        layout.empty_state("No run matches", "Choose another task or status.")
        return None
    ids = [run.id for run in listed]
    chosen = url_widgets.run_id("run") or ids[0]
    selected = [ids.index(chosen)] if chosen in ids else []

    def place_of(state: Any) -> list[int]:
        return [*(row for row, _ in state["selection"]["cells"]), *state["selection"]["rows"]][:1]

    def choose(places: list[int]) -> None:
        url_widgets.set_params(run=ids[places[0]] if places else chosen)

    counts = {
        name: st.column_config.TextColumn(name, alignment="right") for name in ("Added", "Changed", "Removed")
    }
    grids.marked_grid(
        [_row(run) for run in listed],
        [{"Status": colours.BY_STATUS.get(display_status(run), colours.NEUTRAL)} for run in listed],
        {},
        max_rows=6,
        column_config=counts,
        key=url_state.bind("runs", selected, choose, (ids, chosen), place_of),
        on_select="rerun",
        selection_mode=["single-row", "single-cell"],
        selection_default={"selection": {"rows": selected}},
    )
    return chosen


def _row(run: Run) -> dict[str, str]:
    counts = {"Added": run.added, "Changed": run.changed, "Removed": run.removed}
    return {
        "Run": str(run.id),
        "Started": formatting.timestamp(run.started),
        "Who": run.who,
        "What": f"{run.action.capitalize()} {run.name}" + (f", in run {run.part_of}" if run.part_of else ""),
        "Covering": run.scope,
        "Status": display_status(run).capitalize(),
        **{name: f"{count:,}" if any(counts.values()) else "" for name, count in counts.items()},
        "Undo until": f"{formatting.local_time(run.undo_until):%Y-%m-%d}"
        if run.undo_until
        else ("pinned" if run.can_undo else "rows pinned") * run.pinned,
    }
