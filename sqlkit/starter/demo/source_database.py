"""The SQLite file that stands in for the databases which the demo's extracts read."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, time, timedelta
from pathlib import Path

from sqlkit.sql.files.sql_file import named_statements
from sqlkit.starter.demo.employees import LAST_DAY, EmployeeRow
from sqlkit.starter.demo.swipes import Swipe

SOURCE_FOLDER = "sources"
_DAYS_AHEAD = 3
_REVIEWS_A_DAY = 4


def write_source_database(root: Path, swipes: Sequence[Swipe], employees: Sequence[EmployeeRow]) -> Path:
    """Write the file into the SOURCE_FOLDER of the workspace `root`, where sqlkit.toml expects it."""
    statements = named_statements(Path(__file__).with_suffix(".sql"))
    path = root / SOURCE_FOLDER / "demo.sqlite"
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(statements["create"])
        database.executemany(statements["add_swipe"], map(_storable, swipes))
        database.executemany(statements["add_employee"], (row[:-1] for row in _present_staff(employees)))
    return path


def _storable(row: Iterable[object]) -> list[object]:
    return [str(value) if isinstance(value, datetime) else value for value in row]


def _present_staff(rows: Sequence[EmployeeRow]) -> Iterator[EmployeeRow]:
    """Each employee's latest row. A few have changed since the last delivery, to leave days to extract."""
    latest = {row.emp_id: row for row in sorted(rows, key=lambda row: row.modifytime)}
    for number, row in enumerate(sorted(latest.values(), reverse=True)):
        days, position = divmod(number, _REVIEWS_A_DAY)
        reviewed = datetime.combine(LAST_DAY + timedelta(days=days + 1), time(10 + position))
        yield row._replace(emp_score=75.0 + position, modifytime=str(reviewed)) if days < _DAYS_AHEAD else row
