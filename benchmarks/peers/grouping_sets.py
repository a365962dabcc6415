"""The sales metrics as one GROUPING SETS query, on DuckDB."""

from pathlib import Path

from benchmarks import databases
from benchmarks.measuring import Work

SQL = databases.statements(__file__)


def summing(file: Path, first: str, last: str) -> Work:
    # The first bound value makes DuckDB import pandas.
    databases.connect(first=first).close()

    def add_up() -> None:
        with databases.connect(file, first=first, last=last) as db:
            db.execute(SQL["sums"])

    return add_up
