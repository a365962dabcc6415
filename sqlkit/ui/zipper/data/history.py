"""A zipper, one key at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.tasks.zipper.state import ZipperState
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.tasks.zipper.versions import history_of, is_witness, sql_values
from sqlkit.ui.queries import Fetch, accent_insensitive_pattern, column_text, display_value, equals

Key = tuple[str, ...]


@dataclass(frozen=True)
class Version:
    start: date
    end: date | None
    """The first day on which it no longer holds; None while it is open."""
    values: dict[str, Any]
    changes: dict[str, tuple[Any, Any]]
    """The tracked columns that differ from the version before, with their old and new values."""
    faults: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return self.end is not None and self.end <= self.start

    def holds_on(self, day: date) -> bool:
        return self.start <= day and (self.end is None or day < self.end)


@dataclass(frozen=True)
class Spell:
    """A stretch of versions in which one column keeps its value."""

    start: date
    end: date | None
    value: Any


class History:
    def __init__(self, task: ZipperTask, fetch: Fetch) -> None:
        self.task, self._fetch = task, fetch
        self.name_column = task.target.column(task.spec.page.name or task.key[0]).name

    def find(self, text: str, limit: int) -> dict[Key, str]:
        """Keys and their names, by parts of an id or of any name that they have had."""
        # Pages show a longer key as "a / b".
        words = [word for word in text.lower().split() if word != "/" or len(self.task.key) == 1]
        found = self._find(
            text, limit, words, lambda c, w: exp.StrPosition(this=c, substr=build.literal(w)) > 0
        )
        patterns = [accent_insensitive_pattern(word) for word in words]
        if found or patterns == words:
            return found
        # Patterns are slower, so they come second.
        return self._find(
            text, limit, patterns, lambda c, p: exp.RegexpLike(this=c, expression=build.literal(p))
        )

    def _find(
        self, text: str, limit: int, words: list[str], holds: Callable[[exp.Expr, str], exp.Expr]
    ) -> dict[Key, str]:
        task, table = self.task, self.task.target
        name, ids = column_text(table, self.name_column), [column_text(table, column) for column in task.key]
        found_in = [exp.or_(*(holds(exp.Lower(this=c.copy()), w) for c in (name, *ids))) for w in words]
        names = [f"id_{n}" for n in range(len(ids))]
        key = build.columns(names)
        spaced = [part for column in key for part in (build.literal(" "), column.copy())]
        values = {
            "ids": list(map(build.named, ids, names)),
            "key": key,
            "id": exp.Concat(expressions=spaced[1:]) if key[1:] else key[0],
            "in_order": [part for column in key for part in (exp.Length(this=column.copy()), column)],
            "name": name,
            "text": " ".join(text.replace(" / ", " ").split()) if ids[1:] else text.strip(),
            "start": column_text(table, task.start),
            "matches": exp.and_(*found_in) if words else equals(table, task.end, task.open_end),
        }
        query = packaged_query(__file__, "find_people").bind(values, {"versions": table.name}).limit(limit)
        return {
            tuple(str(row[column]) for column in names): (row["dated_name"] or "").partition("|")[2]
            for row in self._fetch(query).to_pylist()
        }

    def versions(self, key: Key) -> list[Version]:
        """Oldest first, without the rows whose dates cannot be read."""
        task, found = self.task, list[Version]()
        for before, row in pairwise([{}, *filter(self._is_readable, self._rows(key))]):
            end = None if str(row[task.end]) == task.open_end else self._day_after(row[task.end])
            changes = {c: (before[c], row[c]) for c in task.tracked if before and before[c] != row[c]}
            version = Version(task.dates.start(row[task.start]), end, row, changes)
            found.append(replace(version, faults=_faults(version, found, task.snapshots)))
        return found

    def _day_after(self, end: Any) -> date:
        day = self.task.dates.start(end)
        return day + timedelta(1) if self.task.inclusive_end and day < date.max else day

    def unreadable_rows(self, key: Key) -> list[dict[str, Any]]:
        return [row for row in self._rows(key) if not self._is_readable(row)]

    def _rows(self, key: Key) -> list[dict[str, Any]]:
        task = self.task
        query = build.select(build.columns(task.target.names), task.target.name, self._has(key))
        return list(
            self._fetch(query.order_by(*build.columns([task.start, task.end, *task.tracked]))).to_pylist()
        )

    def _is_readable(self, row: dict[str, Any]) -> bool:
        task, end = self.task, str(row[self.task.end])
        return task.dates.matches(str(row[task.start])) and (end == task.open_end or task.dates.matches(end))

    def has_left(self, version: Version) -> bool:
        return any(self.means_left(column, value) for column, value in version.values.items())

    def means_left(self, column: str, value: object) -> bool:
        return display_value(value) in self.task.left.get(column, ())

    def change_rows(self, key: Key, version: Version, state: ZipperState) -> pa.Table:
        """The events that fall within a version, each with the part that it played."""
        task, day = self.task, self.task.partition_column
        applied = self._has(key).and_(is_witness(task).not_())
        events = build.select(build.columns(task.events.names), task.events.name, applied)
        values = sql_values(task, state)
        dated, time = history_of(task, state, events), task.working_name("changed_at")
        order = [*build.descending([build.column(time)]), *values["tie_break"]]
        latest_first = self._fetch(build.select([exp.Star()], dated).order_by(*order)).to_pylist()
        rows, days_taken = [], set()
        idle = "Changed nothing tracked" if task.untracked else "Changed nothing"
        for event in latest_first:
            start = date.fromisoformat(event["start_day"])
            if event[task.working_name("is_gone")]:
                if start == version.end:
                    rows.append({"Effect": "Missing: closed this version", day: event[day]})
                continue
            # A row from before the first version is shown with that version.
            is_early = start < version.start and not (version.changes or task.snapshots)
            if not (version.holds_on(start) or is_early):
                continue
            if event[task.working_name("ignored")]:
                effect = "Ignored: older than the full extract"
            elif start in days_taken:
                effect = "Replaced by a later row of that day"
            else:
                effect = "Made this version" if start == version.start else idle
                days_taken.add(start)
            rows.append({"Effect": effect, **event})
        names = ["Effect", day, *([] if task.snapshots else [time]), *task.attributes]
        return pa.Table.from_pylist([{name: row.get(name) for name in names} for row in reversed(rows)])

    def _has(self, key: Key) -> exp.Expr:
        return exp.and_(*(equals(self.task.target, *pair) for pair in zip(self.task.key, key, strict=True)))


def _faults(version: Version, earlier: list[Version], may_return: bool) -> tuple[str, ...]:
    if any(version.values == other.values for other in earlier):
        return ("Doubled row",)
    if version.is_empty:
        return ("Empty version" if version.end == version.start else "Ends before its start",)
    ends = [other.end or date.max for other in earlier if not other.is_empty]
    found = {
        "Another open row": version.end is None and date.max in ends,
        "Overlaps an earlier one": bool(ends) and version.start < max(ends),
        "After a gap": bool(ends) and not may_return and version.start > max(ends),
    }
    return tuple(name for name, holds in found.items() if holds)


def shown_end(task: ZipperTask, end: date | None, while_open: str = "now") -> str:
    """The end of a version or a spell, as the table has it."""
    return str(end - timedelta(1) if task.inclusive_end else end) if end else while_open


def day_of(task: ZipperTask, value: object) -> object:
    """A start or an end as pages spell days; a value that is no day stays as it is."""
    if str(value) == task.open_end:
        return "open"
    return str(task.dates.start(str(value))) if task.dates.matches(str(value)) else value


def spells(versions: list[Version], column: str) -> list[Spell]:
    found: list[Spell] = []
    for version in (version for version in versions if not version.is_empty):
        start, value = version.start, version.values[column]
        if found and (found[-1].value, found[-1].end) == (value, start):
            start = found.pop().start
        found.append(Spell(start, version.end, value))
    return found
