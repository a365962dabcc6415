"""The findings, worst first, and beside them the chosen one's chart, rows and repair."""

import re
from html import escape

import pyarrow as pa
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.qa.findings import Survey, survey
from sqlkit.qa.problem import Problem
from sqlkit.qa.series import MOST_PARTITIONS
from sqlkit.qa.table_range import TableRange
from sqlkit.ui import formatting, grids, layout, links, url_widgets
from sqlkit.ui.qa import evidence, repair
from sqlkit.ui.runs import panel

_BADGES = {"block": ":red-badge[✕ Blocks]", "warn": ":orange-badge[▲ Warning]", "note": ":gray-badge[Note]"}
_MOST_FINDINGS = 50
_MOST_RELATED = 30
_MOST_ROWS = 100
_INSIDE_A_DATE = re.compile(r"(?<=[0-9]-)(?=[0-9])")
_NO_BREAK = "\u2060"


def show(subject: TableRange) -> None:
    if subject.task:
        panel.show(subject.table, subject.task)
    found = survey(subject)
    if not found.profile.rows and not any(each.blocks for each in found.findings):
        show_no_rows(subject)
        return
    _totals(found)
    if not found.findings:
        layout.empty("Nothing to report", "Every rule holds, and no column or partition stands out.")
        return
    listed = {_name(each): each for each in found.findings[:_MOST_FINDINGS]}
    chosen = url_widgets.given().get("finding", "")
    chosen = chosen if chosen in listed else next(iter(listed))
    left, right = st.columns([2, 3], gap="medium")
    with left, st.container(key="findings", gap="xsmall"):
        for number, (name, problem) in enumerate(listed.items()):
            st.button(
                f"{_BADGES[problem.severity]} {formatting.plain(_INSIDE_A_DATE.sub(_NO_BREAK, problem.message))}",
                f"finding_{number}{'_open' * (name == chosen)}",
                on_click=url_widgets.put,
                kwargs={"finding": name},
                width="stretch",
            )
        if (rest := len(found.findings) - _MOST_FINDINGS) > 0:
            st.caption(f"{rest:,} lesser findings are not listed.")
    with right:
        _detail(subject, found, listed[chosen])


def show_no_rows(subject: TableRange) -> None:
    name = subject.table.short_name
    if subject.first or subject.last:
        layout.empty(f"{name} has no rows in this range", "Choose a wider one above.")
    elif subject.task:
        layout.empty(f"{name} has no rows", f"The task {subject.task.name} builds them.")
        links.page("backfill", "Backfill it", {"task": subject.task.name}, icon=":material/calendar_month:")
    else:
        layout.empty(f"{name} has no rows", "Load some first.", f"sqlkit load {name} FILE")
        links.importing(name)


def _name(problem: Problem) -> str:
    """It stays the same when another finding is mended, so a link keeps its meaning."""
    return ".".join([problem.check, *problem.columns[:1]])


def _totals(found: Survey) -> None:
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
    if (series := found.series) and not series.cut:
        unit = series.period.unit if series.period else "partition"
        note = f"in {pluralize(int(series.inside.sum()), unit)}"
    elif series:
        note = f"outliers are of the last {MOST_PARTITIONS:,} partitions"
    layout.cards([*cards, layout.Card("Rows", f"{found.profile.rows:,}", note)])


def _detail(subject: TableRange, found: Survey, problem: Problem) -> None:
    rows = None if problem.rows is None else subject.masked_rows(problem.rows.limit(_MOST_ROWS + 1))
    evidence.draw(subject, found, problem, rows)
    repair.offer(subject, found, problem)
    if rows is not None:
        cut = f"The first {_MOST_ROWS:,}." if rows.num_rows > _MOST_ROWS else f"All {rows.num_rows:,}."
        layout.section("Rows at fault", cut)
        grids.rows_grid(_arranged(subject, problem, rows.slice(0, _MOST_ROWS)), most_rows=6)
    if problem.related:
        layout.section("Also seen", f"The first {_MOST_RELATED}." * (len(problem.related) > _MOST_RELATED))
        items = "".join(f"<li>{escape(each.message)}</li>" for each in problem.related[:_MOST_RELATED])
        st.html(f'<ul class="sk-related">{items}</ul>')


def _arranged(subject: TableRange, problem: Problem, rows: pa.Table) -> pa.Table:
    """The columns at fault come early."""
    at_fault = [name for name in rows.column_names if name in problem.columns[:3]]
    leading = [*subject.table.partition_by, *evidence.key_of(subject)[:2], *at_fault]
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table({name: columns[name] for name in [*leading, *columns] if name in columns})
