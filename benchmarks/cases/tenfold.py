"""Each task at ten times its size, once, under a memory limit."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.cases.dws import trade_of
from benchmarks.cases.stock_year import market_of
from benchmarks.cases.zipper_merge import staff_of
from benchmarks.data import crowds, employees, orders, quotes
from benchmarks.measuring import Cost, apart, median
from benchmarks.results import Ratio

GIGABYTES = 4


def measure(bench: Bench) -> Iterator[Ratio]:
    benches = replace(bench, scale=bench.scale * 10), bench
    staff = staff_of(bench)
    small, large = (
        _limited(ours.copy(bench.prepared(employees.workspace, staff), bench.folder(name))) for name in "ab"
    )
    apart(crowds.multiply, large, staff, 10)
    # The first run after a copy, or after another program's write, hashes the whole table.
    _, grown_day, *same_days = (
        [ours.run(root, employees.TASK, staff.waiting(n)) for root in (large, small)] for n in range(6)
    )
    same_day = map(median, zip(*same_days, strict=True))
    yield _grown("Zipper", *grown_day)
    yield Ratio("Zipper: the same changes into ten times the history", "the usual size", *same_day, at_most=2)
    yield _grown("Stock", *map(_reload, benches))
    yield _grown("DWS", *map(_roll_up, benches))


def _reload(bench: Bench) -> Cost:
    apart(ours.create, root := bench.folder("a"))
    quotes.land(_limited(root), bench.prepared(quotes.files, market_of(bench)))
    return ours.run(root, quotes.TASK, str(quotes.YEAR))


def _roll_up(bench: Bench) -> Cost:
    root = ours.copy(bench.prepared(orders.workspace, trade_of(bench)), bench.folder("b"))
    return ours.run(_limited(root), orders.TASK, **orders.RANGE)


def _limited(root: Path) -> Path:
    with (root / "sqlkit.toml").open("a", encoding="utf-8") as settings:
        # [limits] is its last section.
        print(f"memory_gb = {GIGABYTES}", file=settings)
    return root


def _grown(task: str, large: Cost, usual: Cost) -> Ratio:
    work = f"{task} at ten times the size"
    return Ratio(work, "the usual size", large, usual, at_most=12, most_megabytes=GIGABYTES * 1024)
