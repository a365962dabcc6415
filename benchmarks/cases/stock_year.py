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
    yield _nightly(bench, market_of(bench))


def _nightly(bench: Bench, market: quotes.Market) -> Ratio:
    files, year = bench.prepared(quotes.files, market), str(quotes.YEAR)
    apart(ours.create, empty := bench.folder("empty"))
    first, nightly = bench.scratch / "first", bench.scratch / "nightly"

    def load_all(trial: int) -> Cost:
        return ours.run(quotes.land(ours.copy(empty, bench.folder("first")), files), quotes.TASK, year)

    def add_last(trial: int) -> Cost:
        quotes.land(ours.copy(empty, bench.folder("nightly")), files)
        last = max((nightly / "landing" / "equd").iterdir())
        held_back = last.rename(bench.scratch / last.name)
        for _ in range(2):
            ours.run(nightly, quotes.TASK, year)
        held_back.rename(last)
        return ours.run(nightly, quotes.TASK, year)

    costs = median_costs(bench.repeats, add_last, load_all)
    databases.require_same({root.name: (ours.warehouse(root), QUOTES) for root in (first, nightly)})
    return Ratio(f"Stock: one new file of {quotes.TRADING_DAYS}", "a first load", *costs, faster=4)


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
    return Ratio(f"Stock: {rows:,} rows in {form}", "json and pandas", *costs, faster=2.5, memory_share=1)
