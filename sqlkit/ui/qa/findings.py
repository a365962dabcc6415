"""x"""

import re
from html import escape

import pyarrow as pa
import streamlit as st

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import pluralize
from sqlkit.qa.findings import Inspection, inspect_table
from sqlkit.qa.series import MAX_PARTITIONS
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.qa import evidence
from sqlkit.ui.runs import panel

_BADGES = {"block": ":red-badge[✕ Blocks]", "warn": ":orange-badge[▲ Warning]", "note": ":gray-badge[Note]"}
_MOST_FINDINGS = 50
_MOST_RELATED = 30
_MOST_ROWS = 100
_INSIDE_A_DATE = re.compile(r"(?<=[0-9]-)(?=[0-9])")
_NO_BREAK = "\u2060"


def show(table_range: TableRange) -> None:
    if table_range.task:
        panel.show(table_range.table, table_range.task)
    found = inspect_table(table_range)
    if not found.profile.rows and not any(each.blocks for each in found.findings):
        show_no_rows(table_range)
        return
    _totals(found)
    if not found.findings:
        layout.empty_state("Nothing to report", "Every rule holds, and no column or partition stands out.")
        return
    listed = {_name(each): each for each in found.findings[:_MOST_FINDINGS]}
    chosen = url_widgets.params().get("finding", "")
    chosen = chosen if chosen in listed else next(iter(listed))
    left, right = st.columns([2, 3], gap="medium")
    with left, st.container(key="findings", gap="xsmall"):
        for number, (name, problem) in enumerate(listed.items()):
            st.button(
                f"{_BADGES[problem.severity]} {formatting.escape(_INSIDE_A_DATE.sub(_NO_BREAK, problem.message))}",
                f"finding_{number}{'_open' * (name == chosen)}",
                on_click=url_widgets.set_params,
                kwargs={"finding": name},
                width="stretch",
            )
        if (rest := len(found.findings) - _MOST_FINDINGS) > 0:
            st.caption(f"{rest:,} lesser findings are not listed.")
    with right:
        _detail(table_range, found, listed[chosen])


def show_no_rows(table_range: TableRange) -> None:
    name = table_range.table.short_name
    if table_range.first or table_range.last:
        layout.empty_state(f"{name} has no rows in this range", "Choose a wider one above.")
    elif table_range.task:
        layout.empty_state(f"{name} has no rows", f"The task {table_range.task.name} builds them.")
        layout.page_link(
            "backfill", "Backfill it", {"task": table_range.task.name}, icon=":material/calendar_month:"
        )
    else:
        layout.empty_state(f"{name} has no rows", "Load some first.", f"sqlkit load {name} FILE")
        layout.import_link(name)


def _name(problem: CheckResult) -> str:
    """It stays the same when another finding is mended, so a link keeps its meaning."""
    return ".".join([problem.check, *problem.columns[:1]])


def _totals(found: Inspection) -> None:
    severities = [each.severity for each in found.findings]
    blocking, columns = severities.count("block"), found.profile.columns
    cards = [
        layout.Card(
            "Blocking", f"{blocking:,}", "mend or waive to sign off" if blocking else "every rule holds"
        ),
        layout.Card("Warnings", f"{severities.count('warn'):,}", "they do not stop a sign-off"),
        layout.Card("Columns", f"{len(columns):,}", f"{sum(bool(each.flags) for each in columns):,} flagged"),
    ]
    note = ""
    if (series := found.series) and not series.truncated:
        unit = series.period.unit if series.period else "partition"
        note = f"in {pluralize(int(series.in_range.sum()), unit)}"
    elif series:
        note = f"outliers are of the last {MAX_PARTITIONS:,} partitions"
    layout.cards([*cards, layout.Card("Rows", f"{found.profile.rows:,}", note)])


def _detail(table_range: TableRange, found: Inspection, problem: CheckResult) -> None:
    rows = None if problem.rows is None else table_range.masked_rows(problem.rows.limit(_MOST_ROWS + 1))
    evidence.draw(table_range, found, problem, rows)
    _offer_repair(table_range, found, problem)
    if rows is not None:
        cut = f"The first {_MOST_ROWS:,}." if rows.num_rows > _MOST_ROWS else f"All {rows.num_rows:,}."
        layout.section("Rows at fault", cut)
        grids.rows_grid(_arranged(table_range, problem, rows.slice(0, _MOST_ROWS)), max_rows=6)
    if problem.related:
        layout.section("Also seen", f"The first {_MOST_RELATED}." * (len(problem.related) > _MOST_RELATED))
        items = "".join(f"<li>{escape(each.message)}</li>" for each in problem.related[:_MOST_RELATED])
        st.html(f'<ul class="sk-related">{items}</ul>')


def _arranged(table_range: TableRange, problem: CheckResult, rows: pa.Table) -> pa.Table:
    """The columns at fault come early."""
    at_fault = [name for name in rows.column_names if name in problem.columns[:3]]
    leading = [*table_range.table.partition_by, *evidence.key_of(table_range)[:2], *at_fault]
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table({name: columns[name] for name in [*leading, *columns] if name in columns})


def _offer_repair(table_range: TableRange, found: Inspection, problem: CheckResult) -> None:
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
