"""The employee zipper: keep every applied row, and work out the versions from scratch."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from tests.models import Refused

__all__ = ["Refused", "ZipperModel"]

TRACKED = ("emp_name", "org_id", "emp_score", "emp_posi")
OPEN_END = "99991231"


class Change(NamedTuple):
    emp_id: str
    day: str
    time: datetime
    ds: str
    values: tuple


class ZipperModel:
    def __init__(self, full_extract=None):
        self.full_extract = full_extract
        self.source = {}
        # Each partition's changes, as they were when it was last applied.
        self.applied = {}

    def load(self, ds, rows):
        """Replace a source partition. The zipper stays as it is until a run."""
        self.source[ds] = [dict(row) for row in rows]

    def drop(self, ds):
        """Drop a source partition. What was applied from it stays."""
        self.source.pop(ds, None)

    def run(self, ds):
        """Apply `ds`, if the source has it, and the earlier days that were never applied."""
        full_extract = self.full_extract or min(self.source, default=None)
        if full_extract is None:
            return
        if ds < full_extract:
            raise Refused(f"{ds} is older than the full extract, {full_extract}")
        if full_extract not in self.source and full_extract not in self.applied:
            raise Refused(f"the full extract, {full_extract}, is missing")

        # Read everything first, so that a blocked run changes nothing.
        changes = {
            day: [read_change(row, day, full_extract) for row in rows]
            for day, rows in self.source.items()
            if day == ds or (full_extract <= day < ds and day not in self.applied)
        }
        self.full_extract = full_extract
        self.applied.update(changes)

    def versions(self):
        """The rows of zipper_biz_emp, by emp_id and start_date."""
        kept = defaultdict(list)
        for (emp_id, _), changes in sorted(self._changes_by_day().items()):
            winner = max(changes, key=lambda change: (change.time, change.ds, tie_breaker(change)))
            if not kept[emp_id] or kept[emp_id][-1].values != winner.values:
                kept[emp_id].append(winner)

        versions = []
        for emp_id, changes in kept.items():
            ends = [change.day for change in changes[1:]] + [OPEN_END]
            for change, end in zip(changes, ends, strict=True):
                versions.append((emp_id, *change.values, change.day, end))
        return versions

    def tied_employees(self):
        """Return the ids whose versions depend on a tie within one partition. Any stable choice is right."""
        tied = set()
        for (emp_id, _), changes in self._changes_by_day().items():
            last = max((change.time, change.ds) for change in changes)
            if len({change.values for change in changes if (change.time, change.ds) == last}) > 1:
                tied.add(emp_id)
        return tied

    def _changes_by_day(self):
        extract = self.applied.get(self.full_extract, [])
        by_day = defaultdict(list)
        for ds, changes in self.applied.items():
            for change in changes:
                too_old = any(row.emp_id == change.emp_id and change.time < row.time for row in extract)
                if ds == self.full_extract or not too_old:
                    by_day[change.emp_id, change.day].append(change)
        return by_day


def read_change(row, ds, full_extract):
    if is_missing(row.get("emp_id")):
        raise Refused(f"a row of {ds} has no key: {row}")
    time = read_time(row, "modifytime", "createtime")
    start = read_time(row, "createtime", "modifytime") if ds == full_extract else time
    return Change(row["emp_id"], f"{start:%Y%m%d}", time, ds, tuple(row.get(name) for name in TRACKED))


def read_time(row, column, fallback):
    """The fallback replaces a missing time, but not an unreadable one."""
    text = row.get(fallback if is_missing(row.get(column)) else column)
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise Refused(f"a row has no readable time: {row}") from None


def is_missing(text):
    return text is None or not text.strip()


def tie_breaker(change):
    """The greatest values win, and NULL is the least."""
    return [(value is not None, value) for value in change.values]
