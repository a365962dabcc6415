"""A CSV file at the size limit, against one of a tenth of its size."""

from collections.abc import Iterator

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.data import sales_file
from benchmarks.measuring import Cost, apart
from benchmarks.results import Ratio


def measure(bench: Bench) -> Iterator[Ratio]:
    def load(rows: int) -> tuple[Cost, int]:
        file = bench.prepared(sales_file.write, bench.seed, rows) / sales_file.NAME
        apart(sales_file.workspace, root := bench.folder("ours"))
        cost = ours.command(root, "load", "sales", file)
        sides = {"ours": 'from "default".sales', "the file": sales_file.rows(bench.seed, rows)}
        databases.require_same({name: (ours.warehouse(root), query) for name, query in sides.items()})
        return cost, file.stat().st_size

    (large, size), (small, _) = (load(bench.scaled(rows)) for rows in (10_000_000, 1_000_000))
    yield Ratio(
        f"Loading {size / 1e6:,.0f} MB of CSV",
        "a tenth of it",
        large,
        small,
        at_most=12,
        most_megabytes=1_500,
    )
