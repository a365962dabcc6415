"""The list of runs on the Runs page, with its filters."""

from typing import Any, get_args

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.records import Run, RunState
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_state, url_widgets
from sqlkit.ui.queries import valid_tasks
from sqlkit.ui.runs.data import display_status, filter_by_status, filter_names, recent_runs, runs_for

_MAX_RUNS = 500
_STATUSES = {*get_args(RunState), "blocked", "undone"}


def show() -> int | None:
    """Show the list, and return the id of the chosen run."""
    workspace = page_context.snapshot()
    runs = recent_runs(workspace, _MAX_RUNS)
    if not runs:
        hint = "Preview a run on another page, or load a file."
        layout.empty_state("Nothing has run yet", hint, "sqlkit load TABLE FILE")
        layout.import_link()
        return url_widgets.run_id("run")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tasks = valid_tasks(workspace.project())
        names = {"": "All", **{name: name for name in filter_names(tasks, runs)}}
        if name := url_widgets.select("Task or table", "name", names, resets="run", width=280):
            runs = runs_for(workspace, name, tasks, _MAX_RUNS)
        # A valid status in the URL is offered even if no run has it.
        offered = {*map(display_status, runs), *({url_widgets.params().get("status", "")} & _STATUSES)}
        statuses = {"": "All", **{status: status.capitalize() for status in sorted(offered)}}
        status = url_widgets.select("Status", "status", statuses, resets="run", width=160)
        matching = filter_by_status(workspace, runs, status)
        note = f" among the newest {_MAX_RUNS}; `sqlkit runs` lists all" if len(runs) == _MAX_RUNS else ""
        st.caption(f"{pluralize(len(matching), 'run')}{note}.")
    if not matching:
        layout.empty_state("No run matches", "Choose another task or status.")
        return None
    return _show_grid(matching)


def _show_grid(runs: list[Run]) -> int:
    ids = [run.id for run in runs]
    chosen = url_widgets.run_id("run") or ids[0]
    selected = [ids.index(chosen)] if chosen in ids else []

    def selected_rows(widget_state: Any) -> list[int]:
        selection = widget_state["selection"]
        return [*(row for row, _ in selection["cells"]), *selection["rows"]][:1]

    def choose(rows: list[int]) -> None:
        url_widgets.set_params(run=ids[rows[0]] if rows else chosen)

    grids.marked_grid(
        list(map(_format_row, runs)),
        [{"Status": colours.BY_STATUS.get(display_status(run), colours.NEUTRAL)} for run in runs],
        {},
        max_rows=6,
        column_config=grids.right_aligned(("Added", "Changed", "Removed")),
        key=url_state.bind("runs", selected, choose, (ids, chosen), selected_rows),
        on_select="rerun",
        selection_mode=["single-row", "single-cell"],
        selection_default={"selection": {"rows": selected}},
    )
    return chosen


def _format_row(run: Run) -> dict[str, str]:
    counts = {"Added": run.added, "Changed": run.changed, "Removed": run.removed}
    undo_until = ""
    if run.undo_until:
        undo_until = f"{formatting.local_time(run.undo_until):%Y-%m-%d}"
    elif run.pinned:
        undo_until = "pinned" if run.can_undo else "rows pinned"
    return {
        "Run": str(run.id),
        "Started": formatting.timestamp(run.started),
        "Who": run.who,
        "What": f"{run.action.capitalize()} {run.name}" + (f", in run {run.part_of}" if run.part_of else ""),
        "Covering": run.scope,
        "Status": display_status(run).capitalize(),
        **{name: f"{count:,}" if any(counts.values()) else "" for name, count in counts.items()},
        "Undo until": undo_until,
    }
