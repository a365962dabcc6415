"""What a run changes: rows, totals and partitions."""

from collections.abc import Mapping
from decimal import Decimal

import pyarrow as pa
import streamlit as st

from sqlkit.diff.row_changes import row_changes
from sqlkit.masking.columns import sensitive_in
from sqlkit.runs.report import Report
from sqlkit.tasks import Task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import colours, formatting, grids, layout, page_context
from sqlkit.ui.queries import display_value
from sqlkit.ui.runs import shadow
from sqlkit.ui.zipper.data import format_day

_MOST_ROWS = 200
_STATUS_ORDER = {"blocked": 0, "failed": 0, "changed": 1, "skipped": 2}
_COUNTS = ("before", "after", "added", "changed", "removed")


def show(report: Report, task: Task | None) -> None:
    run = report.run
    table = task.target if task else page_context.project().tables.get(run.target)
    label = formatting.column_labels(table) if table else {}
    noun = "Versions" if isinstance(task, ZipperTask) else "Rows"
    if run.action == "shadow":
        shadow.show(report, task, label)
    elif run.added or run.changed or run.removed:
        names = ("opened", "closed or corrected") if isinstance(task, ZipperTask) else ("added", "changed")
        counts = zip((*names, "removed"), (run.added, run.changed, run.removed), strict=True)
        layout.cards(layout.Card(f"{noun} {name}", formatting.number(count)) for name, count in counts)
    if report.totals and run.action != "shadow":
        layout.section("Totals", f"Over {run.scope}." if run.scope else "")
        _show_totals(report.totals, label)
    if report.has_rows:
        _show_rows(report, task, label, noun)
    if any(each.partition for each in report.partitions):
        _show_partitions(report, isinstance(task, ZipperTask))


def _show_totals(totals: Mapping[str, tuple[Decimal, Decimal]], label: Mapping[str, str]) -> None:
    rows = [
        {
            "Measure": label.get(name, name),
            "Before": f"{before:,f}",
            "After": f"{after:,f}",
            "Difference": f"{after - before:+,f}" if after != before else "",
            "Change": f"{(after - before) / abs(before):+.2%}" if before and after != before else "",
        }
        for name, (before, after) in totals.items()
    ]
    config = {name: st.column_config.TextColumn(name, alignment="right") for name in list(rows[0])[1:]}
    grids.grid(pa.Table.from_pylist(rows), max_rows=16, column_config=config, width="content")


def _show_rows(report: Report, task: Task | None, label: Mapping[str, str], noun: str) -> None:
    run = report.run
    hidden = sensitive_in(page_context.project(), report.table)
    found = page_context.read_work_tables(
        (run.id, *hidden), lambda engine: row_changes(report, engine, task, _MOST_ROWS, hidden)
    )
    if not found:
        return
    count = run.added + run.changed + run.removed
    cut = f"The first {len(found):,} of {count:,}." if count > len(found) else ""
    layout.section(noun, f"From production to the shadow. {cut}" if run.action == "shadow" else cut)
    # The key and the cells that change come first; a wide table would hide them off to the right.
    altered = {name for change in found for name in change.before}
    filled = [
        name for name in found[0].values if name in altered or any(c.values[name] is not None for c in found)
    ]
    sparse = {name for name in filled if any(change.values[name] is None for change in found)}
    names = filled
    if len(filled) > 8:
        names = sorted(filled, key=lambda n: (n not in report.key, n not in altered, n in sparse))

    def spelt(name: str, value: object) -> str:
        is_day = isinstance(task, ZipperTask) and name in (task.start, task.end)
        return display_value(format_day(task, value) if isinstance(task, ZipperTask) and is_day else value)

    rows, marks = [], []
    for change in found:
        cells = {
            name: "" if change.values[name] is None else spelt(name, change.values[name]) for name in names
        }
        cells |= {n: f"{spelt(n, old)} → {spelt(n, change.values[n])}" for n, old in change.before.items()}
        rows.append({"Effect": change.verb, **cells})
        tone = colours.BY_EFFECT.get(change.verb, colours.CAUTION)
        marks.append(dict.fromkeys(["Effect", *change.before], tone))
    grids.marked_grid(rows, marks, label, max_rows=8)
    layout.page_link(
        "diff", "Changes per column, and cells side by side", {"run": run.id}, icon=":material/difference:"
    )


def _show_partitions(report: Report, of_zipper: bool) -> None:
    partitions = sorted(report.partitions, key=lambda each: _STATUS_ORDER.get(each.status, 3))
    tally = ", ".join(f"{count:,} {status}" for status, count in report.run.outcomes.items())
    title = "Files" if report.files else "Partitions"
    with st.expander(f"{title}: {tally}", expanded=not report.run.ok and len(partitions) > 1):
        if of_zipper:
            st.caption("The counts are of each day's change rows.")
        rows = [
            {
                title[:-1]: each.partition,
                "Outcome": each.status,
                **{name.capitalize(): getattr(each.diff, name, None) for name in _COUNTS},
                "Reason": formatting.page_message(each.reason) or None,
            }
            for each in partitions
        ]
        table = pa.Table.from_pylist(rows)
        grids.grid(table.select([f.name for f in table.schema if not pa.types.is_null(f.type)]), max_rows=8)
