"""A month of sales metrics, against one GROUPING SETS query with count(distinct) on the same DuckDB."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.data import orders
from benchmarks.measuring import median_costs, of_call
from benchmarks.peers import grouping_sets
from benchmarks.results import Ratio

METRICS = "from yp_dws.dws_sale_daycount"


def trade_of(bench: Bench) -> orders.Trade:
    return orders.Trade(bench.seed, bench.scaled(3_000_000))


def measure(bench: Bench) -> Iterator[Ratio]:
    prepared = bench.prepared(orders.workspace, trade := trade_of(bench))

    def fresh(name: str) -> Path:
        return ours.copy(prepared, bench.folder(name))

    costs = median_costs(
        bench.repeats,
        lambda trial: ours.run(fresh("ours"), orders.TASK, **orders.RANGE),
        lambda trial: of_call(grouping_sets.summing, ours.warehouse(fresh("theirs")), *orders.RANGE.values()),
    )
    databases.require_same(
        {name: (ours.warehouse(bench.scratch / name), METRICS) for name in ("ours", "theirs")}
    )
    work = f"DWS: {trade.lines:,} lines over {orders.DAYS} days"
    yield Ratio(work, "one GROUPING SETS query", *costs, faster=2, memory_share=0.5)
