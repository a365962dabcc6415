"""The run panel, which takes a run from preview to publish and undo on any page.

A page only starts a run and then reads its record, so closing the tab does not stop it. `slot` is always
the URL parameter that holds the run's id. A page with two panels gives them different slots.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st
from msgspec.structs import replace

from sqlkit.api import Workspace
from sqlkit.errors import InputError, RefusedError
from sqlkit.output.text import pluralize
from sqlkit.runs.estimate import describe_estimate, estimate
from sqlkit.runs.launcher import is_counted_only
from sqlkit.runs.records import Run, RunOptions
from sqlkit.runs.report import Report
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task
from sqlkit.tasks.base import When
from sqlkit.ui import colours, formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.qa import preview
from sqlkit.ui.runs import run_report
from sqlkit.ui.runs.data import display_status, format_tables, is_worth_resuming, run_to_resume

StartRun = Callable[[Workspace], Run]
"""A function that starts a run with `wait=False`, and returns it."""

_POLL_SECONDS = 0.5
# If a run ends within this time, the page never shows its progress bar.
_QUICK_RUN_SECONDS = 0.6


def preview_button(label: str, task: Task, first: When, last: When) -> None:
    start_button(
        label,
        lambda workspace: workspace.run(task.name, start=first, end=last, dry_run=True, wait=False),
        preview_refusal(task),
    )
    if page_context.capabilities().remote:
        box = st.popover("Size", icon=":material/straighten:", on_change="rerun", key=f"size_{label}")
        if box.open:
            with box:
                show_estimate(task, task.partitions(None, first, last))


def show_estimate(task: Task, partitions: Sequence[str]) -> None:
    """Say how much a run would read and keep on the cluster."""
    ledger = page_context.workspace().ledger
    key = ("estimate", task.name, *partitions, page_context.metadata_version())
    sizes = page_context.cached(key, lambda engine: estimate(task, partitions, engine, ledger))
    st.caption(formatting.escape(describe_estimate(sizes)))


def preview_refusal(task: Task, options: RunOptions | None = None) -> str | None:
    """Return why this user may not preview a task, as Markdown."""
    if is_counted_only(page_context.project(), replace(options or RunOptions(), dry_run=True)):
        return page_context.role_refusal()
    return write_refusal(*task.targets)


def start_button(
    label: str,
    start: StartRun,
    refusal: str | None,
    icon: str | None = ":material/preview:",
    depends_on: object = None,
    slot: str = "run",
    params: Mapping[str, object] | None = None,
) -> None:
    """Show a button that starts a run from the widgets above it. A `refusal` disables it, and says why.

    `write_buttons.clicked` explains `depends_on`. `params` are other URL parameters to set with the run's id.
    """
    run_action, action = write_buttons.action_runner(slot), _start_action(start, slot, params)
    style = {"type": "primary", "icon": icon, "disabled": bool(refusal), "help": refusal}
    name = f"{start.__module__}.{start.__qualname__}"
    if write_buttons.clicked(label, name, depends_on, st.button, **style):
        page_context.release_warehouse()
        run_action(action)
        st.rerun()


def write_refusal(*tables: Table) -> str | None:
    """Return why this user may not write one of these tables on this connection, as Markdown."""
    project = page_context.project()
    try:
        for table in tables:
            project.require_writable(project.connection_name, project.stored_name(table.name))
    except RefusedError as error:
        return formatting.escape(str(error))
    return None


def show(table: Table | None, task: Task | None = None, slot: str = "run") -> bool:
    """Show the run in the URL, or else an active run on the table. Return whether there was one.

    With no table, it shows a backfill of several tasks.
    """
    write_buttons.show_error(slot)
    if not (run := _find_run(table, slot)):
        return False
    show_run(run, task, slot)
    return True


def show_run(run: Run, task: Task | None, slot: str) -> None:
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            show_heading(run)
            if not run.active:
                write_buttons.button("Close", f"close_{slot}", lambda: {slot: None}, slot, type="tertiary")
        if (whole := show_outcome(run, slot)) and (part := run_report.choose_part(whole)):
            run_report.show_checks(part, list_passed=False)
            run_report.show_changes(part, run_report.find_task(part) if run.is_parent else task)


def run_in_url(slot: str) -> Run | None:
    """Return the run that the URL names, if it was on this connection."""
    workspace, run_id = page_context.workspace(), url_widgets.run_id(slot)
    try:
        run = workspace.get_run(run_id) if run_id else None
    except InputError:
        return None
    return run if run and run.connection == workspace.connection else None


def show_heading(run: Run) -> None:
    title = f"Undo of run {run.undoes}" if run.undoes else f"{run.action.capitalize()} {run.name}"
    who = run.who if run.who == run.user else f"{run.who} (begun by {run.user})"
    note = " · ".join(filter(None, [run.scope, f"run {run.id}", who, formatting.timestamp(run.started)]))
    status = display_status(run)
    layout.header(title, note, 3, status.capitalize(), colours.BY_STATUS.get(status, colours.NEUTRAL))


def show_outcome(run: Run, slot: str) -> Report | None:
    """Show an active run's progress. For an ended run, show its message and buttons, and return its report.

    `run` must come from `Workspace.get_run`, which fills in `undo_refusal`.
    """
    if run.active:
        _show_progress(run.id, slot)
        return None
    if page_context.was_active(run.id):
        # It ended during this rerun, so the page above may show the tables as they were before its end.
        st.rerun()
    report = page_context.snapshot().report(run.id)
    _show_message(run)
    offers_shrink = report.needs_allow_shrink and run.action in ("run", "repair", "backfill")
    offers_resume = is_worth_resuming(run)
    offers_pin = run.can_undo or bool(run.undo_refusal) or run.pinned
    has_buttons = run.can_confirm or offers_pin or offers_shrink or offers_resume
    if run.part_of:
        label = f"This is part of run {run.part_of}"
        layout.page_link("runs", label, {"run": run.part_of}, icon=":material/account_tree:")
    elif has_buttons and not page_context.role_refusal():
        with st.container(horizontal=True, vertical_alignment="center"):
            if run.can_confirm:
                _confirm_buttons(report, slot)
            if offers_resume:
                _resume_button(run, slot)
            if offers_shrink:
                _shrink_button(run, slot)
            if run.can_undo:
                _undo_button(report, slot)
            if offers_pin:
                _pin_button(run, slot)
                st.caption(formatting.escape(_undo_note(run)))
    preview.show(run)
    return report


def offer_resume(task: Task | None, slot: str = "run") -> None:
    """Offer to resume the task's last run if it stopped early. This is for a page that shows no run."""
    if not (run := run_to_resume(page_context.workspace(), task)):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        show_heading(run)
        if not page_context.role_refusal():
            _resume_button(run, slot)
        write_buttons.button("Show it", f"show_{run.id}", lambda: {slot: run.id}, slot, type="tertiary")


def _find_run(table: Table | None, slot: str) -> Run | None:
    workspace = page_context.workspace()
    target = page_context.project().stored_name(table.name) if table else ""
    if url_widgets.run_id(slot):
        run = run_in_url(slot)
        return run if run and target in run.targets else None
    here = (run for run in workspace.active_runs() if run.connection == workspace.connection)
    active = (run for run in here if target in run.targets)
    if run := min(active, key=lambda run: not run.is_parent, default=None):
        url_widgets.set_params(**{slot: run.id})
    return run


def _show_message(run: Run) -> None:
    message = formatting.escape(formatting.page_message(run.message))
    if run.undone_by:
        st.info(f"{message} Run {run.undone_by} undid this.", icon=":material/undo:")
    elif run.state == "done" and run.action != "shadow":
        st.success(message, icon=":material/check_circle:")
    elif run.ok or run.state == "discarded":
        st.info(message, icon=":material/info:")
    elif run.state in ("cancelled", "unknown"):
        st.warning(message, icon=":material/warning:")
    else:
        st.error(message, icon=":material/error:")


@st.fragment(run_every=_POLL_SECONDS)
def _show_progress(run_id: int, slot: str) -> None:
    workspace = page_context.workspace()
    workspace.recover_in_background()
    if not (run := workspace.get_run(run_id)).active or write_buttons.needs_full_rerun():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        so_far = f"{run.done:,} of {run.total:,}, {run.elapsed_seconds:,.0f} s"
        left = f", about {formatting.duration(run.seconds_left)} left" if run.seconds_left else ""
        activity = formatting.escape(run.activity if ":" in run.activity else run.activity.capitalize())
        text = f"{activity}: {so_far}{left}. It continues if you close this tab."
        st.progress(min(run.done / max(run.total, 1), 1.0), text)
        if not page_context.role_refusal():
            write_buttons.button("Cancel", f"cancel_{run_id}", partial(workspace.cancel, run_id), slot)


def _confirm_buttons(report: Report, slot: str) -> None:
    run = report.run
    if report.files:
        what = pluralize(len(report.files), "file")
    elif run.added or run.changed or run.removed:
        what = pluralize(run.added + run.changed + run.removed, "row change")
    elif any(step.views for step in report.steps):
        what = "the definition"
    else:
        what = "the record of these days"
    label = f"Adopt {_targets(report)}" if run.action == "adopt" else f"Publish {what} to {_targets(report)}"
    _run_button(
        formatting.escape(label),
        f"confirm_{run.id}",
        lambda workspace: workspace.confirm(run.id, wait=False),
        slot,
        type="primary",
        icon=":material/publish:",
    )
    write_buttons.button(
        "Discard", f"discard_{run.id}", partial(page_context.workspace().discard, run.id), slot
    )


def _resume_button(run: Run, slot: str) -> None:
    style = {"help": "Build and publish what is left.", "icon": ":material/resume:"}
    _run_button(
        "Resume", f"resume_{run.id}", partial(Workspace.resume, run=run.id, wait=False), slot, **style
    )


def _shrink_button(run: Run, slot: str) -> None:
    start = partial(Workspace.preview_allowing_shrink, run=run.id, wait=False)
    _run_button("Preview again, and allow shrinking", f"shrink_{run.id}", start, slot)


def _undo_button(report: Report, slot: str) -> None:
    run, targets = report.run, _targets(report)
    with st.popover("Undo", icon=":material/undo:", key=f"undo_{run.id}"):
        effect = f"This puts back what {targets} held before run {run.id}."
        st.markdown("This forgets the adoption." if run.action == "adopt" else formatting.escape(effect))
        start = partial(Workspace.undo, run=run.id, wait=False)
        _run_button(formatting.escape(f"Restore {targets}"), f"restore_{run.id}", start, slot, type="primary")


def _pin_button(run: Run, slot: str) -> None:
    label = "Unpin" if run.pinned else "Pin"
    hint = "Let its old rows expire again." if run.pinned else "Keep its old rows with no time limit."
    pin = partial(page_context.workspace().pin, run.id, not run.pinned)
    write_buttons.button(label, f"{label}_{run.id}", pin, slot, help=hint, icon=":material/keep:")


def _undo_note(run: Run) -> str:
    if not run.can_undo:
        return formatting.page_message(run.undo_refusal) or "Pinned: its rows are kept."
    if run.undo_until:
        return f"Possible until {formatting.timestamp(run.undo_until)}."
    return "Pinned: possible at any time."


def _targets(report: Report) -> str:
    """Return the name of the table that a run writes, or the number of tables if there are several."""
    if not report.run.is_parent:
        return format_tables(report.by_table or report.run.targets)
    runs = (part.run for part in report.parts if part.run.can_confirm or part.run.is_in_effect)
    names = {table for run in runs for table in run.targets}
    return f"{len(names)} tables" if len(names) > 1 else format_tables(names or report.run.targets)


def _run_button(label: str, name: str, start: StartRun, slot: str, **options: Any) -> None:
    write_buttons.button(label, name, _start_action(start, slot), slot, **options)


def _start_action(
    start: StartRun, slot: str, params: Mapping[str, object] | None = None
) -> write_buttons.Action:
    workspace = page_context.workspace()

    def action() -> dict[str, object]:
        run = start(workspace)
        workspace.wait(run.id, _QUICK_RUN_SECONDS)
        return {**(params or {}), slot: run.id}

    return action
