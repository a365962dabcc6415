"""A year of quotes that sqlkit has never seen, against json and pandas."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.data import quotes
from benchmarks.measuring import Cost, apart, median_costs, of_call
from benchmarks.peers import pandas_reload
from benchmarks.results import Ratio

QUOTES = "from sensitop.equd"


def market_of(bench: Bench) -> quotes.Market:
    return quotes.Market(bench.seed, bench.scaled(2_787))


def measure(bench: Bench) -> Iterator[Ratio]:
    for days_per_file in (1, quotes.TRADING_DAYS):
        yield _compare(bench, replace(market_of(bench), days_per_file=days_per_file))


def _compare(bench: Bench, market: quotes.Market) -> Ratio:
    files, year = bench.prepared(quotes.files, market), str(quotes.YEAR)
    apart(ours.create, empty := bench.folder("empty"))
    root, theirs = bench.scratch / "ours", bench.scratch / "theirs" / "pandas.duckdb"

    def our_trial(trial: int) -> Cost:
        return ours.run(quotes.land(ours.copy(empty, bench.folder("ours")), files), quotes.TASK, year)

    def their_trial(trial: int) -> Cost:
        bench.folder("theirs")
        apart(pandas_reload.create_table, ours.warehouse(empty), theirs)
        return of_call(pandas_reload.reloading, files, theirs, year)

    costs = median_costs(bench.repeats, our_trial, their_trial)
    rows = databases.require_same({"ours": (ours.warehouse(root), QUOTES), "theirs": (theirs, "from equd")})
    sizes = [file.stat().st_size for file in files.iterdir()]
    form = f"{len(sizes)} files" if len(sizes) > 1 else f"one file of {sizes[0] / 1e6:.0f} MB"
    return Ratio(f"Stock: {rows:,} rows in {form}", "json and pandas", *costs, faster=3, half_the_memory=True)
