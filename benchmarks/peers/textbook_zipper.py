"""The usual hand-written merge, on DuckDB."""

from pathlib import Path

from benchmarks import databases
from benchmarks.measuring import Work

SQL = databases.statements(__file__)


def copy_tables(warehouse: Path, file: Path) -> None:
    with databases.connect(file) as db:
        databases.attach(db, warehouse)
        db.execute(SQL["copy"])


def merging(file: Path, day: str) -> Work:
    # The first bound value makes DuckDB import pandas.
    databases.connect(day=day).close()

    def merge() -> None:
        with databases.connect(file, day=day) as db:
            db.execute(SQL["merge"])

    return merge
