"""Daily full snapshots. Only a snapshot's delta is kept: how it differs from the one before."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.stage import Staging
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.config import CHANGE, WITNESS, ZipperConfig
from sqlkit.tasks.zipper.state import ZipperState

_SHRINKS = "Snapshots that are cut by more than half, or would close every key: {count}."


class _Size(NamedTuple):
    keys: int = 0
    keys_before: int = 0
    keys_gone: int = 0


class Snapshots:
    """Fits the snapshots of `days` in among those that were applied."""

    def __init__(self, task: ZipperConfig, staging: Staging, state: ZipperState, days: Sequence[str]) -> None:
        self._task, self._staging, self._read = task, staging, set(days)
        self._values = {**versions.sql_values(task, state), **versions.hashes(task, staging.engine)}
        self._applied = sorted(day for day in state.applied if not state.is_adopted(day))
        self._days = sorted({*self._applied, *days})
        self._is_later = build.column(task.partition_column) > build.literal(state.adopted_through or WITNESS)
        following = (day for before, day in pairwise(self._days) if before in self._read)
        self.written = sorted({*days, *following})
        """The days whose deltas are made anew: those read, and the one after each."""

    def stage_deltas(self, inputs: str, adopted: tuple[str, date] | None) -> str:
        """`adopted` is a table of the versions from before all these snapshots, and their last day."""
        task, staging, written = self._task, self._staging, set(self.written)
        # The inputs may go on past a blocked day.
        is_read = build.is_in(build.column(task.partition_column), sorted(self._read))
        sides = [self._bind("snapshot_rows", input_rows=build.select([exp.Star()], inputs, is_read))]
        needed = written.union(before for before, day in pairwise(self._days) if day in written)
        if recalled := sorted(needed - self._read):
            where = self._is_later.and_(build.column(task.partition_column) <= build.literal(recalled[-1]))
            events = Slice().rows(task.events).where(where)
            sides.append(self._bind("snapshot_recalled", {"days": recalled}, events=events))
        if adopted and self._days[0] in written:
            order_by = build.descending(build.columns(task.attributes))
            more = {"through": task.dates.format(adopted[1]), "greatest_first": order_by}
            sides.append(self._bind("snapshot_adopted", more, adopted=versions.dated(task, adopted[0])))
        order = ["", WITNESS, *self._days, ""]
        calendar = [
            {
                "sqlkit_day": day,
                "sqlkit_before": before,
                "sqlkit_written": int(day in written),
                "sqlkit_next_written": after if after in written else "",
            }
            for before, day, after in zip(order, order[1:], order[2:], strict=False)
            if day in needed or day == WITNESS
        ]
        days = staging.upload(f"calendar{len(staging.created)}", pa.Table.from_pylist(calendar))
        compared = self._bind("snapshot_compared", snapshots=build.union_all(sides), calendar=days)
        deltas = self._bind(
            "snapshot_deltas", compared=staging.stage(f"compared{len(staging.created)}", compared)
        )
        names = {task.partition_column: task.own("seen_on")}
        outputs = [build.typed(build.column(names.get(c.name, c.name)), c) for c in task.events.columns]
        return staging.stage(f"events{len(staging.created)}", build.select(outputs, deltas))

    def guard(self, deltas: str) -> CheckResult:
        """A snapshot that was cut short looks like an exodus. One that is applied as it is passes again."""
        task, staging = self._task, self._staging
        with staging.phase("check"):
            old, new = self._tally(task.events.name) if self._applied else {}, self._tally(deltas)
        was = _sizes(self._applied, old)
        now = _sizes(self._days, {**old, **{day: new.get(day, Counter()) for day in self.written}})
        shrunk = []
        for day in sorted(self._read):
            size, former = now[day], was.get(day, _Size())
            most = max(size.keys_before, former.keys)
            if size != former and (size.keys * 2 < most or 1 < size.keys_before == size.keys_gone):
                shrunk.append({task.partition_column: day, **size._asdict(), "keys_before": most})
        totals, days = {"count": len(shrunk)}, [str(row[task.partition_column]) for row in shrunk]
        found = (format_message(_SHRINKS, totals), len(shrunk), days, shrunk[:SAMPLE_ROWS], totals, _SHRINKS)
        passed = CheckResult("small_snapshot", "shrink")
        return CheckResult(passed.check, passed.severity, *found) if shrunk else passed

    def _tally(self, deltas: str) -> dict[str, Counter[str]]:
        by = build.columns([self._task.partition_column, CHANGE])
        counts = build.select([*by, build.named(build.count(), "sqlkit_keys")], deltas, self._is_later, by)
        found = defaultdict[str, Counter[str]](Counter)
        for day, change, count in map(dict.values, self._staging.fetch(counts).to_pylist()):
            found[day][change] = count
        return found

    def _bind(
        self, name: str, more: Mapping[str, object] | None = None, /, **tables: build.Source
    ) -> exp.Query:
        return versions.query(self._task, name).bind({**self._values, **(more or {})}, tables)


def _sizes(days: Iterable[str], tallies: dict[str, Counter[str]]) -> dict[str, _Size]:
    sizes, keys = {}, None
    for day in days:
        tally = tallies.get(day, Counter())
        # The first is whole, so it also tells how many keys an adoption left open.
        before = tally["changed"] + tally["gone"] if keys is None else keys
        keys = before + tally["new"] - tally["gone"]
        sizes[day] = _Size(keys, before, tally["gone"])
    return sizes
