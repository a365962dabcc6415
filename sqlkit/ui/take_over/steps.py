"""The three steps of taking over another job's tables: examine them, shadow the job, and adopt its rows."""

from datetime import date, timedelta

import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.tasks import Task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.backfill.data import states_version
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.runs import panel
from sqlkit.ui.take_over.data import ScriptDates, script_dates
from sqlkit.ui.zipper.data import merge_progress

_STATUS_COLOURS = {"ok": colours.GOOD, "note": colours.NEUTRAL, "problem": colours.BAD}
_DEFAULT_SHADOW_DAYS = 7


def show_tables() -> None:
    workspace = page_context.workspace()
    key = f"diagnostics_{workspace.connection}"
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = write_buttons.clicked(
            "Examine the tables", "examine", type="primary", icon=":material/stethoscope:"
        )
        st.caption("Compares every task's tables with those on this connection. It changes none.")
    if clicked:
        with st.spinner("Examining", show_time=True):
            st.session_state[key] = [
                {**row, "message": formatting.page_message(row["message"])} for row in workspace.doctor()
            ]
    if not (diagnostics := st.session_state.get(key)):
        hint = "Where a name or a label differs, you get a mapping to put in the task's file."
        layout.empty_state("Do your tables match the tasks?", hint)
        return
    if not any(diagnostic["status"] == "problem" or diagnostic["proposal"] for diagnostic in diagnostics):
        st.success("Every table matches its tasks.", icon=":material/check_circle:")
    for diagnostic in diagnostics:
        if diagnostic["proposal"]:
            layout.section(diagnostic["subject"], diagnostic["message"])
            st.code(diagnostic["proposal"], "toml", wrap_lines=True)
        elif diagnostic["status"] == "problem":
            layout.error(f"{diagnostic['subject']}: {diagnostic['message']}")
    if others := [row for row in diagnostics if row["status"] != "problem" and not row["proposal"]]:
        rows = [{name.capitalize(): row[name] for name in ("status", "subject", "message")} for row in others]
        marks = [{"Status": _STATUS_COLOURS[row["status"]]} for row in others]
        grids.marked_grid(rows, marks, {}, max_rows=16)


def show_shadow(task: Task) -> None:
    built, first, last = _built_range(task), None, None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if task.period:
            default = max(built.first, built.last - timedelta(_DEFAULT_SHADOW_DAYS - 1))
            if task.by_date and _script_dates(task).starts_empty:
                default = built.first
            first = _choose_partition(task, "From", "from", default)
            last = _choose_partition(task, "To", "to", max(default, built.last))
        panel.start_button(
            "Run the shadow",
            lambda workspace: workspace.shadow(task.name, start=first, end=last, wait=False),
            _shadow_refusal(task),
            ":material/compare:",
        )
        st.caption("Builds the rows in work tables, and compares them with production, which it only reads.")
    panel.show(task.target, task)
    if not url_widgets.run_id("run"):
        hint = "You get each total next to the production total, and the rows that differ."
        layout.empty_state("What would sqlkit have built?", hint)


def show_adopt(task: Task) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default = _built_range(task).last
        through = _choose_partition(task, "Built through", "through", default) if task.period else None
        panel.start_button(
            "Preview adopting" if task.cumulative else "Adopt",
            lambda workspace: workspace.adopt(task.name, through, dry_run=task.cumulative, wait=False),
            panel.write_refusal(*task.targets) if task.cumulative else None,
            ":material/move_up:",
        )
        last = "date that it ran for" if task.by_date else "partition that it built"
        st.caption(f"Stop the old job first, and give the last {last}. No row changes.")
    if task.cutover:
        hint = f"The cut-over is {task.cutover}: runs do not change earlier partitions."
        st.caption(formatting.escape(hint))
    elif task.period:
        hint = f"To protect the old job's partitions from runs, set cutover in {task.file.origin}."
        st.caption(formatting.escape(hint))
    panel.show(task.target, task)


def _built_range(task: Task) -> DateRange:
    """Return the days that the old job has built, or today if there are none."""
    if not task.period:
        return DateRange.today()
    if task.by_date:
        return _script_dates(task).days
    table = task.source if isinstance(task, ZipperTask) else task.target
    days = partition_range(table, page_context.fetch, page_context.partitions(table), task.period)
    if not days:
        return DateRange.today()
    if isinstance(task, ZipperTask) and (merged := merge_progress(task, page_context.fetch).last_day):
        # The source may have days that the old job has not merged yet.
        return DateRange(min(days.first, merged), min(days.last, merged))
    return days


def _script_dates(task: Task) -> ScriptDates:
    workspace = page_context.workspace()
    return page_context.cached(
        ("script dates", states_version([task], workspace)),
        lambda engine: script_dates(task, engine, workspace),
    )


def _choose_partition(task: Task, label: str, name: str, default: date) -> str:
    assert task.period
    if task.period.unit in ("hour", "day"):
        day = url_widgets.day(label, name, default, width=160)
        return task.period.ends(day)[name != "from"]
    partitions = task.period.between(min(_built_range(task).first, default), max(date.today(), default))
    return url_widgets.select(
        label, name, {p: p for p in reversed(partitions)}, task.period.format(default), width=160
    )


def _shadow_refusal(task: Task) -> str | None:
    try:
        task.project.require_work_database()
    except RefusedError as error:
        return formatting.escape(str(error))
    return None
