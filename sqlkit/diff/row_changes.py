"""The rows that a run takes out and puts in, paired by key."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Any

from sqlkit.engines import Engine
from sqlkit.masking import MASK
from sqlkit.runs.report import Report
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import HistoryTable


@dataclass(frozen=True)
class RowChange:
    verb: str
    values: dict[str, Any]
    """The new row, or the one that is removed."""
    before: dict[str, Any]
    """The old values of the cells that change."""


def row_changes(
    report: Report, engine: Engine, task: Task | None, limit: int, sensitive: Collection[str] = ()
) -> list[RowChange]:
    """A `sensitive` column is compared like any other, and then masked."""
    # A pair is two rows; the spare ones keep the last pair whole.
    rows = report.differing_rows(engine, limit * 2 + 2)
    if rows is None:
        return []
    key = report.key or rows.column_names[1:]
    found = []
    for _, same_key in groupby(rows.to_pylist(), lambda row: [row[name] for name in key]):
        sides: dict[str, list[dict[str, Any]]] = {"before": [], "after": []}
        for row in same_key:
            sides[row.pop("sqlkit_side")].append(row)
        for old, new in zip_longest(sides["before"], sides["after"]):
            before = {name: value for name, value in old.items() if value != new[name]} if old and new else {}
            verb = "Changes" if old and new else "Adds" if new else "Removes"
            change = RowChange(verb, new or old, before)
            found.append(_of_version(change, task.history) if task and task.history else change)
    return [
        RowChange(c.verb, _masked(c.values, sensitive), _masked(c.before, sensitive)) for c in found[:limit]
    ]


def _masked(values: dict[str, Any], sensitive: Collection[str]) -> dict[str, Any]:
    return {name: MASK if name in sensitive and v is not None else v for name, v in values.items()}


def _of_version(change: RowChange, history: HistoryTable) -> RowChange:
    verb = {"Adds": "Opens", "Changes": "Corrects"}.get(change.verb, change.verb)
    if list(change.before) == [history.end]:
        if str(change.before[history.end] or history.open_end) == history.open_end:
            verb = "Closes"
        elif str(change.values[history.end] or history.open_end) == history.open_end:
            verb = "Reopens"
    return RowChange(verb, change.values, change.before)
