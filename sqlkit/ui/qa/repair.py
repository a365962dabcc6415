"""The run that would mend a finding."""

import streamlit as st

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import pluralize
from sqlkit.qa.findings import Inspection
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import formatting, page_context
from sqlkit.ui.runs import panel


def offer(table_range: TableRange, found: Inspection, problem: CheckResult) -> None:
    task = table_range.task
    if problem.severity == "note" and not problem.partitions:
        return
    if task is None:
        st.caption(
            "No task writes this table. To mend it, correct the rows at their source and load them again."
        )
        return
    if isinstance(task, ZipperTask):
        link = {"task": task.name, "view": "repair", "connection": page_context.workspace().connection}
        st.page_link(
            "pages/history.py", label="Repair these versions", icon=":material/build:", query_params=link
        )
        return
    if not (task.period or isinstance(task, SelectTask)):
        st.caption(formatting.escape(f"{task.name} passes on the rows of its source. Correct them there."))
        return
    partitions, what = [""], "the table"
    if task.period and (series := found.series):
        in_range = (each for each, inside in zip(series.partitions, series.in_range, strict=True) if inside)
        partitions = list(filter(task.period.matches, problem.partitions or in_range))
        what = partitions[0] if len(partitions) == 1 else pluralize(len(partitions), task.period.unit)
    if not partitions:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        panel.start_button(
            formatting.escape(f"Preview rebuilding {what}"),
            lambda workspace: workspace.backfill(
                task.name, partitions, dry_run=True, downstream=True, wait=False
            ),
            panel.write_refusal(task.target),
            depends_on=partitions,
        )
        st.caption(
            formatting.escape(
                f"Runs {task.name} and what depends on it. No change means the cause is in its sources."
            )
        )
