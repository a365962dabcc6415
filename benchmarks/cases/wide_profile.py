"""The profile of a table of 300 text columns, against DuckDB's own SUMMARIZE."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.measuring import Work, apart, median_costs, of_call
from benchmarks.results import Ratio

COLUMNS = 300


def measure(bench: Bench) -> Iterator[Ratio]:
    apart(_create, root := bench.folder("ours"), rows := bench.scaled(1_000_000))
    costs = median_costs(
        1, lambda trial: of_call(_profiling, root), lambda trial: of_call(_summarizing, root)
    )
    yield Ratio(f"Profile of {COLUMNS} text columns, {rows:,} rows", "`SUMMARIZE`", *costs, at_most=1)


def _create(root: Path, rows: int) -> None:
    import sqlkit
    from tests import support
    from tests.qa import wide

    wide.create(support.Bench(sqlkit.init(root, blank=True).root), COLUMNS, rows, wide.TEXT_KINDS)


def _profiling(root: Path) -> Work:
    workspace = ours.imported(root)
    return lambda: workspace.profile("lab.wide")


def _summarizing(root: Path) -> Work:
    return lambda: (
        databases.connect(ours.warehouse(root)).table("lab.wide").query("t", "summarize t").fetchall()
    )
