"""The three steps of taking over another job's tables: examine them, shadow the job, and adopt its rows."""

from datetime import date, timedelta

import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.tasks import Task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import (
    merge_progress,
)

_TONES = {"ok": colours.GOOD, "note": colours.NEUTRAL, "problem": colours.BAD}


def show_tables() -> None:
    workspace = page_context.workspace()
    key = f"remarks_{workspace.connection}"
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = write_buttons.clicked(
            "Examine the tables", "examine", type="primary", icon=":material/stethoscope:"
        )
        st.caption("Compares every task's tables with those on this connection. It changes none.")
    if asked:
        with st.spinner("Examining", show_time=True):
            st.session_state[key] = [
                {**each, "message": formatting.page_message(each["message"])} for each in workspace.doctor()
            ]
    if not (remarks := st.session_state.get(key)):
        hint = "Where a name or a label differs, you get a mapping to put in the task's file."
        layout.empty_state("Do your tables suit the tasks?", hint)
        return
    if not any(remark["status"] == "problem" or remark["proposal"] for remark in remarks):
        st.success("Every table suits its tasks.", icon=":material/check_circle:")
    for remark in remarks:
        if remark["proposal"]:
            layout.section(remark["subject"], remark["message"])
            st.code(remark["proposal"], "toml", wrap_lines=True)
        elif remark["status"] == "problem":
            st.error(formatting.escape(f"{remark['subject']}: {remark['message']}"), icon=":material/error:")
    if others := [remark for remark in remarks if remark["status"] != "problem" and not remark["proposal"]]:
        rows = [{name.capitalize(): r[name] for name in ("status", "subject", "message")} for r in others]
        grids.marked_grid(rows, [{"Status": _TONES[remark["status"]]} for remark in others], {}, max_rows=16)


_USUAL_DAYS = 7


def show_shadow(task: Task) -> None:
    built, first, last = _built(task), None, None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if task.period:
            first = _choose(task, "From", "from", max(built.first, built.last - timedelta(_USUAL_DAYS - 1)))
            last = _choose(task, "To", "to", built.last)
        panel.start_button(
            "Run the shadow",
            lambda workspace: workspace.shadow(task.name, start=first, end=last, wait=False),
            _shadow_refusal(task),
            ":material/compare:",
        )
        st.caption(
            "Builds these by sqlkit's rules beside production, which it only reads, and compares the two."
        )
    panel.show(task.target, task)
    if not url_widgets.run_id("run"):
        hint = "You get each total beside production's, and the rows that differ."
        layout.empty_state("What would sqlkit have built?", hint)


def show_adopt(task: Task) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        through = _choose(task, "Built through", "through", _built(task).last) if task.period else None
        panel.start_button(
            "Preview adopting" if task.cumulative else "Adopt",
            lambda workspace: workspace.adopt(task.name, through, dry_run=task.cumulative, wait=False),
            panel.write_refusal(task.target) if task.cumulative else None,
            ":material/move_up:",
        )
        st.caption("Stop the old job first, and give the last partition that it built. No row changes.")
    if task.cutover:
        st.caption(formatting.escape(f"The cut-over is {task.cutover}: runs leave earlier partitions alone."))
    elif task.period:
        st.caption(
            formatting.escape(
                f"To keep runs off the old job's partitions, set cutover in {task.file.origin}."
            )
        )
    panel.show(task.target, task)


def _built(task: Task) -> DateRange:
    table = task.source if isinstance(task, ZipperTask) else task.target
    found = (
        partition_range(table, page_context.fetch, page_context.partitions(table), task.period)
        if task.period
        else None
    )
    if (
        found
        and isinstance(task, ZipperTask)
        and (merged := merge_progress(task, page_context.fetch).last_day)
    ):
        # The source may have days that the old job has not merged yet.
        found = DateRange(min(found.first, merged), min(found.last, merged))
    return found or DateRange.today()


def _choose(task: Task, label: str, name: str, usual: date) -> str:
    assert task.period
    if task.period.unit == "day":
        return task.period.format(url_widgets.day(label, name, usual, width=160))
    known = task.period.between(min(_built(task).first, usual), max(date.today(), usual))
    return url_widgets.select(
        label, name, {p: p for p in reversed(known)}, task.period.format(usual), width=160
    )


def _shadow_refusal(task: Task) -> str | None:
    try:
        task.project.require_work_database()
    except RefusedError as error:
        return formatting.escape(str(error))
    return None
