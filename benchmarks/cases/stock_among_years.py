"""A year again, with 25 others in the folder. Nothing has changed, so no write hides their cost."""

from collections.abc import Iterator

from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.cases.stock_year import QUOTES, market_of
from benchmarks.data import quotes
from benchmarks.measuring import apart, median_costs
from benchmarks.results import Ratio

OTHER_YEARS = tuple(range(quotes.YEAR - 25, quotes.YEAR))


def measure(bench: Bench) -> Iterator[Ratio]:
    files, year = bench.prepared(quotes.files, market_of(bench)), str(quotes.YEAR)
    others = bench.prepared(quotes.files, quotes.Market(bench.seed, bench.scaled(410), OTHER_YEARS))
    roots = crowded, alone = bench.folder("crowded"), bench.folder("alone")
    for root, folders in ((crowded, [files, others]), (alone, [files])):
        apart(ours.create, root)
        ours.run(quotes.land(root, *folders), quotes.TASK, year)
    costs = median_costs(
        bench.repeats,
        lambda trial: ours.run(crowded, quotes.TASK, year),
        lambda trial: ours.run(alone, quotes.TASK, year),
    )
    databases.require_same({root.name: (ours.warehouse(root), QUOTES) for root in roots})
    work = (
        f"Stock: a year again, among {len(list(others.iterdir())):,} files of {len(OTHER_YEARS)} other years"
    )
    yield Ratio(work, "that year alone", *costs, at_most=1.5)
