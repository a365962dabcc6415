"""A full extract of employees, and days of changes. Each change is a real one, and a key has one a day."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from benchmarks import databases, ours

SQL = databases.statements(__file__)
TASK = "employee_zipper"
FULL_EXTRACT = date(2019, 1, 1)


@dataclass(frozen=True)
class Staff:
    seed: int
    employees: int
    merged_days: int
    """Days of changes that the zipper holds already. A hundredth of the employees changes each day."""
    waiting_days: int = 40

    @property
    def changes(self) -> int:
        return max(1, self.employees // 100)

    @property
    def versions(self) -> int:
        return self.employees + self.merged_days * self.changes

    def waiting(self, number: int) -> str:
        """Return a day that is delivered but not merged. The first has the number 0."""
        if number >= self.waiting_days:
            raise ValueError(f"Only {self.waiting_days} days wait to be merged; use fewer repeats.")
        return day(self.merged_days + 1 + number)


def day(number: int) -> str:
    return f"{FULL_EXTRACT + timedelta(number):%Y%m%d}"


def workspace(root: Path, staff: Staff) -> None:
    import sqlkit

    ours.create(root)
    sizes = {"employees": staff.employees, "changes": staff.changes}
    days = staff.merged_days + staff.waiting_days
    with databases.connect(
        ours.warehouse(root), seed=staff.seed, first=FULL_EXTRACT, days=days, **sizes
    ) as db:
        db.execute(SQL["deliveries"])
    sqlkit.open(root).run(TASK, start=day(0), end=day(staff.merged_days))
