"""A CSV file of about 100 bytes a row, with numbers, times, quoted text and NULLs."""

from pathlib import Path

from benchmarks import databases

SQL = databases.statements(__file__)
NAME = "sales.csv"


def rows(seed: int, count: int) -> str:
    return f"set variable seed = {int(seed)}; set variable count = {int(count)}; {SQL['rows']}"


def write(folder: Path, seed: int, count: int) -> None:
    with databases.connect() as db:
        db.sql(rows(seed, count)).write_csv(str(folder / NAME))


def workspace(root: Path) -> None:
    import sqlkit

    sqlkit.init(root, blank=True)
    (root / "tables" / "sales.sql").write_text(SQL["table"], encoding="utf-8")
