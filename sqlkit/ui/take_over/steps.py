"""Shadow another job, and adopt what it has built."""

from datetime import date, timedelta

import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.tasks import Task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.rollup.data.metrics import Span, extent_of
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import merging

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


def _built(task: Task) -> Span:
    table = task.source if isinstance(task, ZipperTask) else task.target
    found = (
        extent_of(table, page_context.fetch, page_context.partitions(table), task.period)
        if task.period
        else None
    )
    if (
        found
        and isinstance(task, ZipperTask)
        and (merged := merging.progress(task, page_context.fetch).last_day)
    ):
        # The source may have days that the old job has not merged yet.
        found = Span(min(found.first, merged), min(found.last, merged))
    return found or Span.today()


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
