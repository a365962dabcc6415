"""The Findings tab: a list of findings, and the chosen one's chart, failing rows and repair."""

import re
from collections.abc import Sequence
from html import escape

import streamlit as st

from sqlkit.checks.check import CheckResult
from sqlkit.output.text import pluralize
from sqlkit.qa.findings import Inspection, inspect_table
from sqlkit.table_range import TableRange
from sqlkit.tasks.select_task import SelectTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.explain import link as explain_link
from sqlkit.ui.qa import check_form, evidence, expected
from sqlkit.ui.qa.data import finding_id, question_about, reorder_columns
from sqlkit.ui.runs import panel

_BADGES = {"block": ":red-badge[✕ Blocks]", "warn": ":orange-badge[▲ Warning]", "note": ":gray-badge[Note]"}
_EXPECTED_BADGE = ":green-badge[✓ Expected]"
_MAX_FINDINGS = 50
_MAX_RELATED = 30
_MAX_ROWS = 100
_INSIDE_A_DATE = re.compile(r"(?<=[0-9]-)(?=[0-9])")
_NO_BREAK = "\u2060"


def show(table_range: TableRange) -> None:
    if table_range.task:
        panel.show(table_range.table, table_range.task)
    inspection = inspect_table(table_range)
    if not inspection.profile.rows and not any(finding.blocks for finding in inspection.findings):
        show_no_rows(table_range)
        return
    _show_cards(inspection)
    show_not_examined(inspection.not_examined)
    if inspection.findings:
        _show_findings(table_range, inspection)
    elif inspection.not_examined:
        layout.empty_state("Nothing found in what was examined", "The line above says what was left out.")
    else:
        layout.empty_state("Nothing to report", "Every check passes, and no column or partition is unusual.")
    expected.show_marks(table_range)


def _show_findings(table_range: TableRange, inspection: Inspection) -> None:
    listed = {finding_id(finding): finding for finding in inspection.findings[:_MAX_FINDINGS]}
    chosen = url_widgets.params().get("finding", "")
    chosen = chosen if chosen in listed else next(iter(listed))
    left, right = st.columns([2, 3], gap="medium")
    with left, st.container(key="findings", gap="xsmall"):
        for number, (name, finding) in enumerate(listed.items()):
            message = formatting.escape(_INSIDE_A_DATE.sub(_NO_BREAK, finding.message))
            st.button(
                f"{_EXPECTED_BADGE if finding.expected else _BADGES[finding.severity]} {message}",
                f"finding_{number}{'_open' * (name == chosen)}",
                on_click=url_widgets.set_params,
                kwargs={"finding": name},
                width="stretch",
            )
        if (rest := len(inspection.findings) - _MAX_FINDINGS) > 0:
            st.caption(f"{rest:,} less important findings are not listed.")
    with right:
        _show_details(table_range, inspection, listed[chosen])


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


def show_not_examined(sentences: Sequence[str]) -> None:
    if sentences:
        st.caption(f":material/visibility_off: {formatting.escape(' '.join(sentences))}")


def _show_cards(inspection: Inspection) -> None:
    severities = [finding.severity for finding in inspection.findings]
    blocking, columns = severities.count("block"), inspection.profile.columns
    cards = [
        layout.Card(
            "Blocking", f"{blocking:,}", "fix or waive to sign off" if blocking else "no blocking check fails"
        ),
        layout.Card("Warnings", f"{severities.count('warn'):,}", "they do not stop a sign-off"),
        layout.Card("Columns", f"{len(columns):,}", f"{len(inspection.flagged):,} flagged"),
    ]
    note = ""
    if comparison := inspection.comparison:
        series, dated_by = comparison.series, comparison.timeline.dated_by
        unit = series.period.unit if series.period else "partition"
        note = f"in {'over ' * series.truncated}{pluralize(int(series.in_range.sum()), unit)}"
        note += f" of {dated_by[0]}" if dated_by else " and the open partition" * bool(series.open_partitions)
    layout.cards([*cards, layout.Card("Rows", f"{inspection.profile.rows:,}", note)])


def _show_details(table_range: TableRange, inspection: Inspection, finding: CheckResult) -> None:
    rows = None if finding.rows is None else table_range.masked_rows(finding.rows.limit(_MAX_ROWS + 1))
    evidence.draw(table_range, inspection, finding, rows)
    answer_box = st.container()
    if not finding.expected:
        _offer_repair(table_range, inspection, finding)
        check_form.offer_for_finding(table_range, finding)
        expected.offer_mark(table_range, inspection, finding)
    if rows is not None:
        note = f"The first {_MAX_ROWS:,}." if rows.num_rows > _MAX_ROWS else f"All {rows.num_rows:,}."
        layout.section("Failing rows", note)
        timeline = inspection.comparison.timeline if inspection.comparison else table_range
        grids.rows_grid(reorder_columns(timeline, finding, rows.slice(0, _MAX_ROWS)), max_rows=6)
    if finding.related:
        layout.section(
            "Related findings", f"The first {_MAX_RELATED}." * (len(finding.related) > _MAX_RELATED)
        )
        items = "".join(f"<li>{escape(other.message)}</li>" for other in finding.related[:_MAX_RELATED])
        st.html(f'<ul class="sk-related">{items}</ul>')
    # This comes last, because it takes the most queries.
    if question := question_about(inspection, finding):
        with answer_box:
            explain_link.show_with_answer(question)


def _offer_repair(table_range: TableRange, inspection: Inspection, finding: CheckResult) -> None:
    """Offer the run that would fix a finding, or say where to fix it."""
    task = table_range.task
    if finding.severity == "note" and not finding.partitions:
        return
    if task is None:
        st.caption(
            "No task writes this table. To fix it, correct the rows at their source and load them again."
        )
        return
    if isinstance(task, ZipperTask):
        link = {"task": task.name, "view": "repair", "connection": page_context.workspace().connection}
        st.page_link(
            "pages/history.py", label="Repair these versions", icon=":material/build:", query_params=link
        )
        return
    if task.by_date:
        # A script's dates need not be the partitions that it writes.
        label = formatting.escape(f"Choose the dates of {task.name} to run again")
        layout.page_link("backfill", label, {"task": task.name}, icon=":material/calendar_month:")
        return
    if not (task.period or isinstance(task, SelectTask)):
        st.caption(formatting.escape(f"{task.name} gets its rows from its source. Correct them there."))
        return
    partitions, scope = [""], "the table"
    if task.period and inspection.comparison and table_range.partition_column:
        series = inspection.comparison.series
        in_range = (p for p, inside in zip(series.partitions, series.in_range, strict=True) if inside)
        partitions = list(filter(task.period.is_dated, finding.partitions or in_range))
        scope = partitions[0] if len(partitions) == 1 else pluralize(len(partitions), task.period.unit)
    if not partitions:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        panel.start_button(
            formatting.escape(f"Preview rebuilding {scope}"),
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
