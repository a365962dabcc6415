"""The Versions tab: who changed a task and when, restoring a version, and renaming or removing the task."""

from functools import partial

import pyarrow as pa
import streamlit as st

from sqlkit.api import Workspace
from sqlkit.tasks import Task
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets, write_buttons

_SLOT = "versions"


def show(name: str, task: Task | None) -> None:
    page_context.release_warehouse()
    workspace, refusal = page_context.workspace(), page_context.role_refusal()
    edits = workspace.editor(name)
    write_buttons.show_error(_SLOT)
    if not (versions := edits.versions()):
        layout.empty_state("No version is recorded yet", "The first is recorded at its next run or edit.")
        return
    in_force = _dates_in_force(task, versions[0].number) if task else {}
    rows = [
        {
            "Version": str(version.number),
            "When": formatting.timestamp(version.time),
            "Who": version.user or "Outside the app",
            "What": version.note,
            "Builds": in_force.get(str(version.number), ""),
        }
        for version in versions
    ]
    grids.grid(pa.Table.from_pylist(rows), max_rows=8)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = {str(version.number): f"Version {version.number}" for version in versions}
        number = int(url_widgets.select("Show", "version", options, width=170))
        is_saved = number == versions[0].number and name in page_context.project().task_folders
        write_buttons.button(
            f"Restore version {number}",
            f"restore_{name}_{number}",
            partial(_restore, workspace, name, number),
            _SLOT,
            icon=":material/restore:",
            disabled=bool(refusal) or is_saved,
            help=refusal or "It becomes your draft, to try and apply.",
        )
        if task and not refusal:
            _show_rename(workspace, name)
            _show_remove(workspace, task)
    if diff := edits.version_diff(number):
        st.code(diff, "diff", wrap_lines=True)
    else:
        st.caption("Its own files are those of the version before it.")


def _dates_in_force(task: Task, newest: int) -> dict[str, str]:
    dates, start = {}, ""
    for version in task.earlier:
        dates[version.number] = (
            f"From {start}, before {version.before}" if start else f"Before {version.before}"
        )
        start = version.before or ""
    return dates | {str(newest): f"From {start}" if start else "Everything"}


def _restore(workspace: Workspace, name: str, number: int) -> dict[str, object]:
    workspace.editor(name).restore(number)
    return {"view": "edit", "version": None, "run": None, "applied": None}


def _show_rename(workspace: Workspace, name: str) -> None:
    def rename(new: str) -> dict[str, object]:
        workspace.rename_task(name, new)
        return {"task": new.lower()}

    with st.popover("Rename", icon=":material/edit:", key=f"rename_{name}"), st.form("rename", border=False):
        new, run_action = st.text_input("New name", name).strip(), write_buttons.action_runner(_SLOT)
        st.caption("Its table, its history and its schedule go on.")
        if write_buttons.clicked("Rename the task", "rename", name, st.form_submit_button):
            run_action(partial(rename, new))
            st.rerun()


def _show_remove(workspace: Workspace, task: Task) -> None:
    with st.popover("Remove", icon=":material/delete:", key=f"remove_{task.name}"):
        st.markdown(
            formatting.escape(f"{task.stored_target.short_name} and its runs stay. You can restore the task.")
        )
        remove = partial(workspace.remove_task, task.name)
        write_buttons.button("Remove the task", f"remove_{task.name}", remove, _SLOT, type="primary")
