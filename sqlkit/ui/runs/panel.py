"""A run from preview to undo. The page starts it and reads the ledger, so closing the tab stops nothing."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from sqlkit.errors import InputError, RefusedError
from sqlkit.output.text import pluralize
from sqlkit.runs.records import Run, RunOptions
from sqlkit.runs.report import Report
from sqlkit.runs.runner import Runner
from sqlkit.runs.undo import with_undo_refusals
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.base import When
from sqlkit.ui import colours, formatting, layout, links, page_context, url_widgets, write_buttons
from sqlkit.ui.runs import changes, checks, parts
from sqlkit.ui.runs.data import is_worth_resuming, resumable

_POLL_SECONDS = 0.5
# A quick run ends within this, and the page skips its progress bar.
_PATIENCE_SECONDS = 0.6


def preview_button(label: str, task: Task, first: When, last: When) -> None:
    start_button(
        label,
        lambda runner: runner.start_run(task.name, None, first, last, dry_run=True),
        write_refusal(task.target),
    )


def start_button(
    label: str,
    start: Callable[[Runner], int],
    refusal: str | None,
    icon: str | None = ":material/preview:",
    depends_on: object = None,
    slot: str = "run",
    params: Mapping[str, object] | None = None,
) -> None:
    """Starts a run on the choices above it and on `depends_on`, as `clicks.pressed` has them.

    `slot` is the run's name in the URL, and `params` are other choices that change with it.
    """
    perform, action = write_buttons.performer(slot), _starting(start, slot, params)
    look = {"type": "primary", "icon": icon, "disabled": bool(refusal), "help": refusal}
    if write_buttons.clicked(
        label, f"{start.__module__}.{start.__qualname__}", depends_on, st.button, **look
    ):
        page_context.release_warehouse()
        perform(action)
        st.rerun()


def write_refusal(table: Table) -> str | None:
    """Why this connection may not write a table, as Markdown."""
    project = page_context.workspace().project()
    try:
        project.require_writable(project.connection_name, project.stored_name(table.name))
    except RefusedError as error:
        return formatting.escape(str(error))
    return None


def show(table: Table, task: Task | None = None, slot: str = "run") -> bool:
    """The run that the URL names, or else one that is at work on the table. Says whether there is one."""
    write_buttons.show_error(slot)
    if not (run := _find(table, slot)):
        return False
    show_run(run, task, slot)
    return True


def show_run(run: Run, task: Task | None, slot: str) -> None:
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            heading(run)
            if not run.active:
                write_buttons.button("Close", f"close_{slot}", lambda: {slot: None}, slot, type="tertiary")
        if (report := outcome(run, slot)) and (shown := parts.choose(report)):
            checks.show(shown, with_passed=False)
            changes.show(shown, parts.task_of(shown) if run.is_parent else task)


def run_in_url(slot: str) -> Run | None:
    """The run that the URL names, if it was on this connection."""
    workspace, run_id = page_context.workspace(), url_widgets.run_id(slot)
    try:
        run = workspace.ledger.get(run_id) if run_id else None
    except InputError:
        return None
    return run if run and run.connection == workspace.connection else None


def heading(run: Run) -> None:
    what = f"Undo of run {run.undoes}" if run.undoes else f"{run.action.capitalize()} {run.name}"
    who = run.who if run.who == run.user else f"{run.who} (begun by {run.user})"
    note = " · ".join(filter(None, [run.scope, f"run {run.id}", who, formatting.timestamp(run.started)]))
    status = formatting.run_status(run)
    layout.header(what, note, 3, status.capitalize(), colours.BY_STATUS.get(status, colours.NEUTRAL))


def outcome(run: Run, slot: str) -> Report | None:
    """The run's progress, or else how it ended and what can be done about it."""
    if run.active:
        _progress(run.id, slot)
        return None
    if page_context.was_active(run.id):
        # It ended during this drawing, so what stands above it may show the tables half way.
        st.rerun()
    report, message = (
        page_context.workspace().report(run.id),
        formatting.escape(formatting.page_message(run.message)),
    )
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
    offers_shrink = report.needs_allow_shrink and run.action in ("run", "repair", "backfill")
    offers_resume, offers_pin = is_worth_resuming(run), run.can_undo or run.pinned
    [run] = with_undo_refusals([run], page_context.workspace().ledger)
    if run.part_of:
        label = f"This is part of run {run.part_of}"
        links.page("runs", label, {"run": run.part_of}, icon=":material/account_tree:")
    elif (
        run.can_confirm or offers_pin or offers_shrink or offers_resume
    ) and not page_context.role_refusal():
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
                st.caption(formatting.escape(_about_undo(run)))
    return report


def _about_undo(run: Run) -> str:
    if not run.can_undo:
        return formatting.page_message(run.undo_refusal) or "Pinned: its rows are kept."
    return (
        f"Possible until {formatting.timestamp(run.undo_until)}."
        if run.undo_until
        else "Pinned: possible at any time."
    )


def offer_resume(task: Task, slot: str = "run") -> None:
    """For a page that shows no run."""
    workspace = page_context.workspace()
    if not (run := resumable(task, workspace.ledger, workspace.connection)):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        heading(run)
        if not page_context.role_refusal():
            _resume_button(run, slot)
        write_buttons.button("Show it", f"show_{run.id}", lambda: {slot: run.id}, slot, type="tertiary")


def _resume_button(run: Run, slot: str) -> None:
    look = {"help": "Build and publish what is left.", "icon": ":material/resume:"}
    _run_button("Resume", f"resume_{run.id}", lambda runner: runner.start_resume(run.id), slot, **look)


def _pin_button(run: Run, slot: str) -> None:
    workspace, label = page_context.workspace(), "Unpin" if run.pinned else "Pin"
    hint = "Let its kept rows expire again." if run.pinned else "Keep its old rows for good."
    pin = partial(workspace.pin, run.id, not run.pinned)
    write_buttons.button(label, f"{label}_{run.id}", pin, slot, help=hint, icon=":material/keep:")


def _find(table: Table, slot: str) -> Run | None:
    workspace = page_context.workspace()
    ledger, here = workspace.ledger, (workspace.connection, workspace.project().stored_name(table.name))
    if url_widgets.run_id(slot):
        run = run_in_url(slot)
        return run if run and (run.connection, run.target) == here else None
    at_work = (r for r in ledger.active() if (r.connection, r.target) == here)
    active = min(at_work, key=lambda run: not run.is_parent, default=None)
    if active:
        url_widgets.set_params(**{slot: active.id})
    return active


def _run_button(label: str, name: str, start: Callable[[Runner], int], slot: str, **more: Any) -> None:
    write_buttons.button(label, name, _starting(start, slot), slot, **more)


def _starting(
    start: Callable[[Runner], int], slot: str, params: Mapping[str, object] | None = None
) -> write_buttons.Action:
    runner = page_context.workspace().runner()

    def action() -> dict[str, object]:
        run_id = start(runner)
        runner.wait(run_id, _PATIENCE_SECONDS)
        return {**(params or {}), slot: run_id}

    return action


@st.fragment(run_every=_POLL_SECONDS)
def _progress(run_id: int, slot: str) -> None:
    workspace = page_context.workspace()
    runner = workspace.runner()
    runner.recover_in_background()
    if not (run := workspace.ledger.get(run_id)).active or write_buttons.needs_full_rerun():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        tally = f"{run.done:,} of {run.total:,}, {run.elapsed_seconds:,.0f} s"
        left = f", about {formatting.duration(run.seconds_left)} left" if run.seconds_left else ""
        doing = formatting.escape(run.activity if ":" in run.activity else run.activity.capitalize())
        text = f"{doing}: {tally}{left}. It goes on if you close this tab."
        st.progress(min(run.done / max(run.total, 1), 1.0), text)
        if not page_context.role_refusal():
            write_buttons.button("Cancel", f"cancel_{run_id}", lambda: runner.cancel(run_id), slot)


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
    label = formatting.escape(f"Publish {what} to {_tables(report)}")
    if run.action == "adopt":
        label = formatting.escape(f"Adopt {run.short_target}")
    look, runner = {"type": "primary", "icon": ":material/publish:"}, page_context.workspace().runner()
    _run_button(label, f"confirm_{run.id}", lambda runner: runner.start_confirm(run.id), slot, **look)
    write_buttons.button("Discard", f"discard_{run.id}", lambda: runner.discard(run.id), slot)


def _shrink_button(run: Run, slot: str) -> None:
    workspace = page_context.workspace()

    def start(runner: Runner) -> int:
        if run.action == "repair":
            keys = run.options.keys
            return runner.start_repair(run.name, keys, dry_run=True, allow_shrink=True)
        rebuild, downstream = run.options.rebuild, run.options.downstream
        options = RunOptions(dry_run=True, allow_shrink=True, rebuild=rebuild, downstream=downstream)
        asked = run.partitions(read_task(workspace.project(), run.name).period)
        return (runner.start_backfill if run.is_parent else runner.start_partitions)(run.name, asked, options)

    _run_button("Preview again, and allow shrinking", f"shrink_{run.id}", start, slot)


def _tables(report: Report) -> str:
    names = {part.run.short_target for part in report.parts if part.run.can_confirm or part.run.is_in_effect}
    return f"{len(names)} tables" if len(names) > 1 else next(iter(names), report.run.short_target)


def _undo_button(report: Report, slot: str) -> None:
    run, tables = report.run, _tables(report)
    with st.popover("Undo", icon=":material/undo:", key=f"undo_{run.id}"):
        effect = f"This puts back what {tables} held before run {run.id}."
        st.markdown("This forgets the adoption." if run.action == "adopt" else formatting.escape(effect))
        label = formatting.escape(f"Restore {tables}")
        _run_button(label, f"restore_{run.id}", lambda r: r.start_undo(run.id), slot, type="primary")
