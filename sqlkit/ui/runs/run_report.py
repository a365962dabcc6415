"""The report of an ended run: the parts of a backfill, the checks, and the changes to totals and rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import streamlit as st

from sqlkit.diff.row_changes import RowChange, row_changes
from sqlkit.errors import InputError
from sqlkit.masking.columns import sensitive_in
from sqlkit.output.cells import cell_texts
from sqlkit.output.text import pluralize
from sqlkit.runs.report import REPLAYED, Report, difference, format_total, relative_change, with_basis
from sqlkit.staging.diff import TotalPair
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.queries import display_value
from sqlkit.ui.runs import shadow
from sqlkit.ui.runs.data import display_status, format_tables
from sqlkit.ui.zipper.data import format_day

_MAX_ROWS = 200
_MAX_OPEN_NOTES = 5
_MAX_COLUMNS_IN_TABLE_ORDER = 8
_STATUS_ORDER = {"blocked": 0, "failed": 0, "changed": 1, "skipped": 2}
_CHANGE_COUNTS = ("added", "changed", "removed")
_EFFECT_COLOURS = {"Adds": colours.GOOD, "Opens": colours.GOOD, "Removes": colours.BAD}


def choose_part(report: Report) -> Report | None:
    """List a backfill's parts, one for each task, and return the chosen one. Return any other run itself."""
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
            "Table": format_tables(run.targets),
            "Status": display_status(run).capitalize(),
            "Partitions": _format_outcomes(run.outcomes),
            **{name.capitalize(): f"{getattr(run, name):,}" for name in _CHANGE_COUNTS},
            "Total": _first_changed_total(part),
        }
        for part, run in zip(report.parts, runs, strict=True)
    ]
    marks = [{"Status": colours.BY_STATUS.get(display_status(run), colours.NEUTRAL)} for run in runs]
    numbers = grids.right_aligned(map(str.capitalize, _CHANGE_COUNTS))
    numbers["Total"] = st.column_config.TextColumn(alignment="right", width=170)
    grids.marked_grid(rows, marks, {}, column_config=numbers)
    options = {str(run.id): f"{run.name} (run {run.id})" for run in runs}
    # Of many tasks, the first has often changed nothing.
    changed = (run for run in runs if not report.run.target and run.outcomes.get("changed"))
    default = next((run for run in runs if not run.ok), next(changed, runs[0]))
    chosen = url_widgets.select("In detail", "part", options, str(default.id), width=320)
    return report.parts[list(options).index(chosen)]


def _first_changed_total(report: Report) -> str:
    """Return the first measure that a run changes, with the difference, as in "Sales +3,990.74"."""
    task = find_task(report)
    for part in report.by_table.values():
        for name, (before, after) in part.totals.items():
            if change := difference(before, after):
                return f"{_total_label(name, _column_labels(part, task))} {change:+,f}"
    return ""


def _total_label(name: str, labels: Mapping[str, str]) -> str:
    measure, _, basis = name.partition(", ")
    return with_basis(labels.get(measure, measure), basis)


def _column_labels(report: Report, task: Task | None) -> dict[str, str]:
    project, stored = page_context.project(), report.run.target
    targets = (table for table in (task.targets if task else ()) if project.stored_name(table.name) == stored)
    table = next(targets, task.target if task else project.tables.get(stored))
    return formatting.column_labels(table) if table else {}


def find_task(report: Report) -> Task | None:
    """Return the run's task, if it has one that still exists and whose files are valid."""
    try:
        return read_task(page_context.project(), report.run.name)
    except InputError:
        return None


def show_checks(report: Report, list_passed: bool) -> None:
    """Show the failed checks with their sample rows, and the run's notes."""
    for result in (result for result in report.findings if result.count):
        blocks = result.stops_run(report.allows_shrink)
        severity = ":red[**Blocks:**]" if blocks else ":orange[**Warning:**]"
        icon = ":material/block:" if blocks else ":material/warning:"
        message = formatting.escape(formatting.page_message(result.message))
        with st.expander(f"{severity} {message}", expanded=blocks, icon=icon):
            rows = result.sample_rows()
            st.caption(
                formatting.escape(f"Check {result.check}: {rows.num_rows:,} of {result.count:,} rows.")
            )
            grids.rows_grid(rows, max_rows=6)
    passed = [result.check for result in report.findings if not result.count]
    summary = [f"{pluralize(len(passed), 'check')} passed."] if passed and not list_passed else []
    if lines := [*summary, *report.notes]:
        # A script's shadow has a note for each date and table.
        box = st.expander(pluralize(len(lines), "note")) if len(lines) > _MAX_OPEN_NOTES else st
        box.caption(formatting.escape(formatting.page_message("\n".join(lines))))
    if list_passed:
        for name in map(formatting.sentence_case, passed):
            st.markdown(f":green[:material/check_circle: **Passed**] {formatting.escape(name)}")
        if not report.findings:
            st.caption("No check ran.")


def show_changes(report: Report, task: Task | None) -> None:
    if not report.by_date:
        _show_table(report, task)
    elif part := _choose_table(report):
        _show_table(part, task)
        _show_written_partitions(part)
    if any(outcome.partition for outcome in report.partitions):
        _show_partitions(report, isinstance(task, ZipperTask))


def show_rows(report: Report, task: Task | None) -> None:
    """Show only the rows that change, for a page that has shown the totals already."""
    if (part := _choose_table(report) if report.by_date else report) and part.has_rows:
        _show_rows(part, task, _column_labels(part, task), "Rows")


def _choose_table(report: Report) -> Report | None:
    """List the tables that a script's run changes, and return the report on the chosen one."""
    tables = report.by_table
    if not (tables and report.run.other_targets):
        return next(iter(tables.values()), None)
    rows = [
        {
            "Table": name,
            "Partitions": sum(bool(diff.partition) for diff in part.written_partitions) or None,
            **{count.capitalize(): getattr(part.run, count) for count in _CHANGE_COUNTS},
        }
        for name, part in tables.items()
    ]
    layout.section("Tables")
    _show_counts(rows)
    default = max(tables, key=lambda name: bool(tables[name].written_partitions))
    return tables[url_widgets.select("Table", "target", {name: name for name in tables}, default, width=320)]


def _show_table(report: Report, task: Task | None) -> None:
    run, is_zipper, labels = report.run, isinstance(task, ZipperTask), _column_labels(report, task)
    noun = "Versions" if is_zipper else "Rows"
    if run.action == "shadow":
        shadow.show(report, task, labels)
    else:
        if run.added or run.changed or run.removed:
            names = ("opened", "closed or corrected", "removed") if is_zipper else _CHANGE_COUNTS
            counts = zip(names, (run.added, run.changed, run.removed), strict=True)
            layout.cards(layout.Card(f"{noun} {name}", formatting.number(count)) for name, count in counts)
        if report.totals:
            scope = "the partitions that change" if report.by_date else run.scope
            layout.section("Totals", f"Over {scope}." if scope else "")
            _show_totals(report.totals, labels)
    if report.has_rows:
        _show_rows(report, task, labels, noun)


def _show_totals(totals: Mapping[str, TotalPair], labels: Mapping[str, str]) -> None:
    rows = [
        {
            "Measure": _total_label(name, labels),
            "Before": format_total(before),
            "After": format_total(after),
            "Difference": format_total(difference(before, after), "+") if after != before else "",
            "Change": relative_change(before, after),
        }
        for name, (before, after) in totals.items()
    ]
    config = grids.right_aligned(list(rows[0])[1:])
    grids.grid(pa.Table.from_pylist(rows), max_rows=16, column_config=config, width="content")


def _show_rows(report: Report, task: Task | None, labels: Mapping[str, str], noun: str) -> None:
    run, sensitive = report.run, sensitive_in(page_context.project(), report.table)
    changes = page_context.read_work_tables(
        (run.id, run.target, *sensitive),
        lambda engine: row_changes(report, engine, task, _MAX_ROWS, sensitive),
    )
    if not changes:
        return
    count = run.added + run.changed + run.removed
    note = f"The first {len(changes):,} of {count:,}." if count > len(changes) else ""
    layout.section(noun, f"From production to the shadow. {note}" if run.action == "shadow" else note)

    types = {column.name: column.type for column in report.table.columns}

    def format_cell(name: str, value: object) -> str:
        if isinstance(value, dict | list):
            return str(cell_texts(pa.array([value], types[name]), spaced=True)[0])
        if isinstance(task, ZipperTask) and name in (task.start, task.end):
            value = format_day(task, value)
        return display_value(value)

    names, rows, marks = _columns_to_show(changes, report.key), [], []
    for change in changes:
        values = change.values
        cells = {name: "" if values[name] is None else format_cell(name, values[name]) for name in names}
        for name, old in change.before.items():
            cells[name] = f"{format_cell(name, old)} → {format_cell(name, values[name])}"
        rows.append({"Effect": change.verb, **cells})
        colour = _EFFECT_COLOURS.get(change.verb, colours.CAUTION)
        marks.append(dict.fromkeys(["Effect", *change.before], colour))
    grids.marked_grid(rows, marks, labels, max_rows=8)
    label = "Changes per column, and cells side by side"
    params: dict[str, object] = {"run": run.id, "target": run.short_target if report.by_date else None}
    layout.page_link("diff", label, params, icon=":material/difference:")


def _columns_to_show(changes: Sequence[RowChange], key: Sequence[str]) -> list[str]:
    """Return the columns that have a value. In a wide table, the key and the changed columns come first."""
    changed = {name for change in changes for name in change.before}
    names = [n for n in changes[0].values if n in changed or any(c.values[n] is not None for c in changes)]
    if len(names) <= _MAX_COLUMNS_IN_TABLE_ORDER:
        return names
    with_nulls = {name for name in names if any(change.values[name] is None for change in changes)}
    return sorted(names, key=lambda name: (name not in key, name not in changed, name in with_nulls))


def _show_partitions(report: Report, is_zipper: bool) -> None:
    outcomes = sorted(report.partitions, key=lambda outcome: _STATUS_ORDER.get(outcome.status, 3))
    noun = "File" if report.files else "Date" if report.by_date else "Partition"
    title = f"{noun}s: {_format_outcomes(report.run.outcomes)}"
    if replayed := sum(outcome.reason.startswith(REPLAYED) for outcome in outcomes):
        title += f"; {replayed:,} of them replayed"
    # A date's counts cover only the partitions that differ, so its sizes would mislead.
    sizes = () if report.by_date and report.run.action != "adopt" else ("before", "after")
    with st.expander(title, expanded=not report.run.ok and len(outcomes) > 1):
        if is_zipper:
            st.caption("These are the counts of each day's change rows.")
        elif not sizes:
            st.caption("A partition's net change counts under the last date that wrote it.")
        rows = [
            {
                noun: outcome.partition,
                "Outcome": outcome.status,
                **{n.capitalize(): getattr(outcome.diff, n, None) for n in (*sizes, *_CHANGE_COUNTS)},
                "Reason": formatting.page_message(outcome.reason) or None,
            }
            for outcome in outcomes
        ]
        _show_counts(rows)


def _show_written_partitions(report: Report) -> None:
    counts = ("before", "after", *_CHANGE_COUNTS)
    rows = [
        {"Partition": diff.partition, **{name.capitalize(): getattr(diff, name) for name in counts}}
        for diff in report.written_partitions
        if diff.partition
    ]
    if rows:
        with st.expander(
            formatting.escape(f"Partitions of {report.run.short_target} that differ: {len(rows):,}")
        ):
            _show_counts(rows)


def _show_counts(rows: list[dict[str, Any]]) -> None:
    """Show a grid without its empty columns."""
    table = pa.Table.from_pylist(rows)
    grids.grid(table.select([f.name for f in table.schema if not pa.types.is_null(f.type)]), max_rows=8)


def _format_outcomes(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())
