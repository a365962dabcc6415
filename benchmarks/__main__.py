"""Compare sqlkit with the tools that it replaces. Exits with 1 if a goal is missed or results disagree."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks import results
from benchmarks.bench import Bench

USUAL = (
    "zipper_merge",
    "zipper_command",
    "zipper_range",
    "stock_year",
    "stock_among_years",
    "dws",
    "pages",
    "start_up",
    "small_commands",
    "first_page",
)
SLOW = ("hive", "busy_pages", "reloads", "tenfold", "aging", "large_file", "wide_profile")


def _options() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "sqlkit-bench")
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    cases = f"by default {', '.join(USUAL)}; only when named: {', '.join(SLOW)}"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=cases)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows; the goals are for 1")
    parser.add_argument(
        "--repeats", type=int, default=3, help="how often each side is timed; the median is reported"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=cache, help="for generated data and the peers")
    parser.add_argument(
        "--markdown", type=Path, help="where the table goes; by default results.md in the cache"
    )
    options = parser.parse_args()
    for name in set(options.cases).difference(USUAL, SLOW):
        parser.error(f"there is no case {name}; there are {', '.join((*USUAL, *SLOW))}")
    if not options.scale > 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    return options


def main() -> None:
    options = _options()
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    page = options.markdown or cache / "results.md"
    heading = (
        f"{results.machine()}. Load before the start: {os.getloadavg()[0]:.1f}. "
        f"Scale {options.scale:g}, seed {options.seed}, repeats {options.repeats}."
    )
    print(heading, flush=True)
    found: list[results.Result] = []
    for name in options.cases or USUAL:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(dir=cache, prefix="scratch-") as scratch:
            bench = Bench(options.scale, options.repeats, options.seed, cache, Path(scratch))
            try:
                new = list(import_module(f"benchmarks.cases.{name}").measure(bench))
            except Exception as error:
                traceback.print_exc()
                new = [results.Bound(name, f"failed: {type(error).__name__}", "to run and agree", met=False)]
        print(f"\n[{name}, {time.monotonic() - start:.0f} s]", *map(results.line, new), sep="\n", flush=True)
        found += new
        page.write_text(f"{heading}\n\n{results.markdown(found)}\n", encoding="utf-8")
    print(f"\n{sum(result.met for result in found)} of {len(found)} goals are met. The table is in {page}.")
    sys.exit(0 if all(result.met for result in found) else 1)


if __name__ == "__main__":
    main()
