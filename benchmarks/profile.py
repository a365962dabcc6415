"""The column profile against DuckDB's own SUMMARIZE, on one stored table of 300 columns by a million rows.

Run it as `python -m benchmarks.profile [ROWS]`.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import sqlkit
from sqlkit.qa.findings import list_findings
from tests.qa import wide
from tests.support import Bench

COLUMNS = 300
MIXES = {"mixed types": wide.KINDS, "text only": wide.TEXT_KINDS}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def measure(ws: Bench) -> None:
    def summarize() -> None:
        with ws.engine()._open_cursor() as cursor:
            cursor.execute(f"summarize {wide.TABLE}").fetchall()

    # Each opens the file again, so none finds the table in DuckDB's memory.
    theirs = timed(summarize)
    print(f"  SUMMARIZE {theirs[0]:6.1f} s, {theirs[1]:6.1f} s of processor")
    works = {
        "profile": lambda: ws.profile(wide.TABLE),
        "findings": lambda: list_findings(ws.table_range(wide.TABLE)),
    }
    for name, work in works.items():
        wall, processor = timed(work)
        ratios = f"{wall / theirs[0]:.2f} and {processor / theirs[1]:.2f} of SUMMARIZE's"
        print(f"  {name:9} {wall:6.1f} s, {processor:6.1f} s of processor: {ratios}")


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    for mix, kinds in MIXES.items():
        with tempfile.TemporaryDirectory() as scratch:
            ws = Bench(sqlkit.init(Path(scratch), empty=True).root)
            wide.create(ws, COLUMNS, rows, kinds)
            print(f"{COLUMNS} columns of {mix}, {rows:,} rows", flush=True)
            measure(ws)


if __name__ == "__main__":
    main()
