"""A year reloaded 50 times, with a quote corrected each time, so that every run writes and keeps rows."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.data import quotes
from benchmarks.measuring import apart
from benchmarks.results import Bound

RELOADS = 50


def measure(bench: Bench) -> Iterator[Bound]:
    market = replace(quotes.Market(bench.seed, bench.scaled(200)), days_per_file=quotes.TRADING_DAYS)
    apart(ours.create, root := bench.folder("ours"))
    sizes = apart(_reload, quotes.land(root, bench.prepared(quotes.files, market)))
    half, end = sizes[RELOADS // 2 - 1], sizes[-1]
    found = f"{sizes[0]:.0f} MB after the first, {half:.0f} after half, {end:.0f} at the end"
    work = f"The warehouse file, over {RELOADS} reloads of {market.rows:,} rows"
    yield Bound(work, found, "at most 10% more in the second half", end <= half * 1.1)


def _reload(root: Path) -> list[float]:
    workspace, landing, sizes = ours.imported(root), root / "landing" / "equd", []
    response = json.loads(next(landing.iterdir()).read_bytes())
    for number in range(RELOADS):
        corrected = {**response, "data": [{**response["data"][0], "turnoverVol": number}]}
        (landing / "later.json").write_text(json.dumps(corrected), encoding="utf-8")
        if not workspace.run(quotes.TASK, str(quotes.YEAR)).can_undo:
            raise RuntimeError("A reload wrote nothing.")
        sizes.append(ours.warehouse(root).stat().st_size / 1e6)
    return sizes
