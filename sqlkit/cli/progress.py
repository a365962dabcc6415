"""Show a run's progress, and then its report."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlkit.cli.output import as_rows, print_rows, say, table_lines

if TYPE_CHECKING:
    from sqlkit.api import Workspace
    from sqlkit.runs.report import Report
    from sqlkit.runs.runner import Runner

_COUNTS = ("before", "after", "added", "changed", "removed")
_SHOWN_PARTITIONS = 40
_SHOWN_OFFENDERS = 5


def follow(workspace: Workspace, run_id: int, style: str) -> None:
    """Exits with 1 unless the run did all that was asked."""
    runner = workspace.runner()
    with _cancel_on_signal(runner, run_id):
        if sys.stderr.isatty():
            _draw_progress(runner, run_id)
        run = runner.wait(run_id)
    print_report(workspace, run_id, style)
    raise SystemExit(0 if run.ok else 1)


def print_report(workspace: Workspace, run_id: int, style: str, every_partition: bool = False) -> None:
    report = workspace.report(run_id)
    if report.run.is_parent:
        _print_parts(report, style, every_partition)
    elif report.run.action == "shadow":
        _print_comparison(workspace, report, style, every_partition)
    elif style != "table" or not (report.run.cumulative and report.run.action in ("adopt", "repair")):
        _print_partitions(report, style, every_partition)
        _print_totals(report, style)
    _print_findings(report)
    run = report.run
    say(f"{'Error in run' if run.state == 'failed' else 'Run'} {run.id}: {run.message or run.status}")
    if run.undone_by:
        say(f"Run {run.undone_by} undid this.")
    elif run.can_confirm:
        say(f"Publish these rows with: sqlkit confirm {run.id}")
    elif run.undo_refusal:
        say(run.undo_refusal)
    elif run.undo_until:
        say(f"Until {run.undo_until:%Y-%m-%d} it can be undone with: sqlkit undo {run.id}")
    elif run.can_undo:
        say(f"It is pinned, and can be undone at any time with: sqlkit undo {run.id}")
    if run.can_resume and (run.is_parent or run.total > 1):
        say(f"Carry on from here with: sqlkit resume {run.id}")


def _print_parts(report: Report, style: str, every_partition: bool) -> None:
    # After a resume, a task's last run has the word.
    last = {part.run.name: part for part in report.parts}
    if style != "table":
        records = {
            (part.run.name, record["partition"]): {"run": report.run.id, "task": part.run.name, **record}
            for part in report.parts
            for record in _records(part)
        }
        names = ("run", "task", "partition", "status", *_COUNTS, "reason")
        print_rows(as_rows(names, list(records.values())), style)
    for part in report.parts:
        if style == "table":
            print(f"\n{part.run.name} (run {part.run.id})")
            _print_partitions(part, style, every_partition)
            _print_totals(part, style)
        if part is last[part.run.name]:
            _print_findings(part)


def _print_findings(report: Report) -> None:
    for note in report.notes:
        say(note)
    for finding in report.findings:
        if finding.count:
            blocks = finding.stops_run(report.allows_shrink)
            say(f"{'Blocked by' if blocks else 'Warning from'} {finding.check}: {finding.message}")
            sample = finding.sample_rows().slice(0, _SHOWN_OFFENDERS)
            say("\n".join(f"    {line}" for line in table_lines(sample)))


def _print_totals(report: Report, style: str) -> None:
    totals = [
        {"total": name, "before": f"{before:,}", "after": f"{after:,}", "difference": f"{after - before:+,}"}
        for name, (before, after) in report.totals.items()
    ]
    if totals and style == "table":
        print()
        print_rows(as_rows(list(totals[0]), totals), style)
    changes = (change for step in report.steps for change in step.changes)
    if style == "table" and any(change.bookkeeping and change.partition_by for change in changes):
        say("The table counts each day's change rows; the last line counts versions.")


def _print_comparison(workspace: Workspace, report: Report, style: str, every_partition: bool) -> None:
    if style != "table":
        print_rows(workspace.comparison(report.run.id), style)
        return
    _print_partitions(report, style, every_partition)
    rows = [
        {
            "group": each.group,
            "total": each.measure,
            "production": each.production,
            "shadow": each.shadow,
            "difference": each.difference,
            "change": each.change,
        }
        for each in report.comparison(by_partition=False)
        if each.difference
    ]
    if rows:
        print()
        print_rows(as_rows([name for name in rows[0] if name != "group" or rows[0]["group"]], rows), style)
        say(f"These totals differ. All of them, by partition: sqlkit show {report.run.id} --format csv")


def _records(report: Report) -> list[dict[str, object]]:
    return [
        {
            "partition": each.partition,
            "status": each.status,
            **{name: getattr(each.diff, name, 0 if name in _COUNTS[2:] else None) for name in _COUNTS},
            "reason": each.reason,
        }
        for each in report.partitions
    ]


def _print_partitions(report: Report, style: str, every_partition: bool) -> None:
    records = _records(report)
    if style != "table":
        with_run = [{"run": report.run.id, **record} for record in records]
        print_rows(as_rows(("run", "partition", "status", *_COUNTS, "reason"), with_run), style)
        return
    shown = records
    if not every_partition and len(records) > _SHOWN_PARTITIONS:
        ranks = {"blocked": 0, "failed": 0, "changed": 1, "differs": 1, "no data": 3}
        shown = sorted(records, key=lambda record: ranks.get(str(record["status"]), 2))[:_SHOWN_PARTITIONS]
    if shown:
        counts = _COUNTS if all(record["before"] is not None for record in shown) else _COUNTS[2:]
        reason = ["reason"] if any(record["reason"] for record in shown) else []
        print_rows(as_rows(("partition", "status", *counts, *reason), shown), style)
    if len(shown) < len(records):
        tally = ", ".join(f"{count:,} {status}" for status, count in report.run.outcomes.items())
        say(f"In all: {tally}. `sqlkit show {report.run.id}` lists every partition.")


def _draw_progress(runner: Runner, run_id: int) -> None:
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=None)
        while (run := runner.wait(run_id, 0.1)).active:
            progress.update(
                bar,
                description=run.activity if run.is_parent else f"{run.name}: {run.activity}",
                completed=run.done,
                total=run.total,
            )


@contextmanager
def _cancel_on_signal(runner: Runner, run_id: int) -> Iterator[None]:
    """Ctrl-C and a scheduler's SIGTERM cancel the run, which then says how far it got."""

    def cancel(*_: object) -> None:
        # Not on this thread, which may have been stopped inside a call to the ledger.
        threading.Thread(target=runner.cancel, args=(run_id,)).start()

    before = {number: signal.signal(number, cancel) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
