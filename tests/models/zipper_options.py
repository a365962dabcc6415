"""A zipper with any options: work out each key's row on each day, and cut that into versions."""

from datetime import date, timedelta
from itertools import groupby

KEY, TRACKED, UNTRACKED = ("shop", "item"), ("kind", "price"), ("note",)
OPEN_END = "99991231"


def pick(row, names):
    return tuple(row[name] for name in names)


def is_delete(row):
    return row.get("op") == "delete"


def greatest(row):
    return [is_delete(row)] + [(value is not None, value) for value in pick(row, (*TRACKED, *UNTRACKED))]


class OptionsModel:
    """Rows have a `ds`, and unless they are of snapshots a `modified`, which is their creation too."""

    def __init__(self, snapshots, inclusive_end, untracked):
        self.snapshots, self.inclusive_end, self.untracked = snapshots, inclusive_end, untracked
        self.source, self.applied = {}, {}

    def run(self, ds, rebuild=False):
        for day, rows in self.source.items():
            if day == ds or (rebuild if day in self.applied else day < ds):
                self.applied[day] = rows

    def versions(self):
        versions, compared = [], TRACKED if self.untracked else (*TRACKED, *UNTRACKED)
        for key in {pick(row, KEY) for rows in self.applied.values() for row in rows}:
            rows_by_day = self._in_snapshots(key) if self.snapshots else self._in_changes(key)
            rows_by_day = [(day, None if row and is_delete(row) else row) for day, row in rows_by_day]
            runs = [list(same) for _, same in groupby(rows_by_day, lambda t: t[1] and pick(t[1], compared))]
            for run, later in zip(runs, [*runs[1:], None], strict=True):
                (start, _), (_, last) = run[0], run[-1]
                if last:
                    end = later and f"{later[0][0] - timedelta(self.inclusive_end):%Y%m%d}"
                    values = pick(last, (*TRACKED, *UNTRACKED))
                    versions.append((*key, *values, f"{start:%Y%m%d}", end or OPEN_END))
        return versions

    def _in_snapshots(self, key):
        """Each day with the key's row, or with None."""
        return [
            (
                date.fromisoformat(ds),
                max((r for r in rows if pick(r, KEY) == key), key=greatest, default=None),
            )
            for ds, rows in sorted(self.applied.items())
        ]

    def _in_changes(self, key):
        rows = [row for rows in self.applied.values() for row in rows if pick(row, KEY) == key]
        oldest = max((row["modified"] for row in rows if row["ds"] == min(self.applied)), default="")
        rows = [row for row in rows if row["modified"] >= oldest or row["ds"] == min(self.applied)]
        rows.sort(key=lambda row: (row["modified"], row["ds"], greatest(row)))
        return list({date.fromisoformat(row["modified"][:10]): row for row in rows}.items())
