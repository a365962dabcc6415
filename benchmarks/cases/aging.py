"""A run in a workspace that has made 5,000, against one in a workspace that has made 50."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.data import plain_tasks
from benchmarks.measuring import Cost, median_costs
from benchmarks.results import Bound, Ratio

_MEASURED_RUNS = 15


def measure(bench: Bench) -> Iterator[Ratio | Bound]:
    ages = bench.scaled(5_000), 50
    roots = [
        shutil.copytree(bench.prepared(plain_tasks.aged, runs), bench.scratch / name)
        for name, runs in zip(("old", "young"), ages, strict=True)
    ]

    def run(root: Path, trial: int) -> Cost:
        return ours.run(root, "copy_0", plain_tasks.day(5_000 + trial))

    size = (_disk_bytes(roots[0]) - _disk_bytes(roots[1])) / (ages[0] - ages[1]) / 1000
    costs = median_costs(_MEASURED_RUNS, *(lambda trial, root=root: run(root, trial) for root in roots))
    yield Ratio(f"Run {ages[0]:,} of a workspace", f"run {ages[1]}", *costs, at_most=1.5)
    yield Bound("Disk for a one-row run", f"{size:.1f} kB", "at most 20 kB", size <= 20)


def _disk_bytes(root: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in (root / ".sqlkit").rglob("*"))
