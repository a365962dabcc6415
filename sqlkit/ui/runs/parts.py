"""The runs of a backfill, one for each task."""

import streamlit as st

from sqlkit.runs.report import Report
from sqlkit.tasks import Task, read_tasks
from sqlkit.ui import colours, formatting, grids, page_context, url_widgets
from sqlkit.ui.runs.data import display_status

_COUNTS = ("added", "changed", "removed")


def choose(report: Report) -> Report | None:
    """List a backfill's runs, and give the one to show in full. Any other run stands for itself."""
    if not report.run.is_parent:
        return report
    if report.notes:
        st.caption(formatting.escape("\n".join(report.notes)))
    if len(report.parts) <= 1:
        return next(iter(report.parts), None)
    runs = [part.run for part in report.parts]
    rows = [
        {
            "Task": run.name,
            "Table": run.short_target,
            "Status": display_status(run).capitalize(),
            "Partitions": ", ".join(f"{count:,} {status}" for status, count in run.outcomes.items()),
            **{name.capitalize(): f"{getattr(run, name):,}" for name in _COUNTS},
        }
        for run in runs
    ]
    marks = [{"Status": colours.BY_STATUS.get(display_status(run), colours.NEUTRAL)} for run in runs]
    config = {name.capitalize(): st.column_config.TextColumn(alignment="right") for name in _COUNTS}
    grids.marked_grid(rows, marks, {}, column_config=config)
    options = {str(run.id): f"{run.name} (run {run.id})" for run in runs}
    usual = next((run for run in runs if not run.ok), runs[0])
    chosen = url_widgets.select("In detail", "part", options, str(usual.id), width=320)
    return report.parts[list(options).index(chosen)]


def task_of(report: Report) -> Task | None:
    task = read_tasks(page_context.project()).get(report.run.name)
    return task if isinstance(task, Task) else None
