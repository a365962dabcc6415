"""A year of changes as one range, against our own run for each day. The 365 runs are timed once."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.cases.zipper_merge import VERSIONS
from benchmarks.data import employees
from benchmarks.measuring import Cost, Work, median_costs, of_call
from benchmarks.results import Ratio

DAYS = 365


def measure(bench: Bench) -> Iterator[Ratio]:
    staff = employees.Staff(bench.seed, bench.scaled(100_000), merged_days=0, waiting_days=DAYS)
    prepared, days = bench.prepared(employees.workspace, staff), list(map(staff.waiting, range(DAYS)))

    def at_once(trial: int) -> Cost:
        return ours.run(
            ours.copy(prepared, bench.folder("range")), employees.TASK, start=days[0], end=days[-1]
        )

    [together] = median_costs(bench.repeats, at_once)
    singly = of_call(_day_by_day, ours.copy(prepared, bench.folder("days")), days)
    databases.require_same(
        {name: (ours.warehouse(bench.scratch / name), VERSIONS) for name in ("range", "days")}
    )
    work = f"Zipper: {DAYS} days of {staff.changes:,} changes as one range"
    yield Ratio(work, f"our {DAYS} single runs", together, singly, faster=20)


def _day_by_day(root: Path, days: list[str]) -> Work:
    workspace = ours.imported(root)
    return lambda: [workspace.run(employees.TASK, day) for day in days]
