"""A year of quotes through json and pandas into DuckDB. A file's objects are freed once they are a frame."""

import json
from pathlib import Path

from benchmarks import databases
from benchmarks.measuring import Work

SQL = databases.statements(__file__)


def create_table(warehouse: Path, file: Path) -> None:
    with databases.connect(file) as db:
        databases.attach(db, warehouse)
        db.execute(SQL["create"])


def reloading(folder: Path, file: Path, year: str) -> Work:
    import duckdb
    import pandas as pd

    def reload() -> None:
        responses = (json.loads(path.read_bytes()) for path in sorted(folder.iterdir()))
        quotes = pd.concat(pd.DataFrame(each["data"]) for each in responses if each["retCode"] == 1)
        quotes = quotes.drop_duplicates(["secID", "tradeDate"], keep="last")
        with duckdb.connect(file) as db:
            db.register("quotes", quotes).begin()
            db.execute(SQL["delete"], [year]).execute(SQL["insert"], [year]).commit()

    return reload
