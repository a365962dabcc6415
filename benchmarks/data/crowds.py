"""A prepared zipper with each employee copied, which is far quicker than building one of that size."""

from pathlib import Path

from benchmarks import databases, ours
from benchmarks.data import employees

SQL = databases.statements(__file__)


def multiply(root: Path, staff: employees.Staff, times: int) -> None:
    """The first unmerged day keeps its size. The second grows like the rest of the table."""
    values = {"employees": staff.employees, "times": times, "day": staff.waiting(1)}
    with databases.connect(ours.warehouse(root), **values) as db:
        db.execute(SQL["copies"])
