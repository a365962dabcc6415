"""What a user asks of a diff."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sqlkit.diff.comparison import Comparison, compare
from sqlkit.diff.connections import Connections, Warehouse
from sqlkit.diff.plan import plan_diff
from sqlkit.diff.sides import Side, run_sides, table_side
from sqlkit.diff.tolerance import Tolerance
from sqlkit.errors import InputError
from sqlkit.runs.report import Report
from sqlkit.tasks.base import When


@dataclass(frozen=True)
class Request:
    table: str | None = None
    other: str | None = None
    partition: When | None = None
    other_partition: When | None = None
    other_connection: str | None = None
    first: When | None = None
    last: When | None = None
    run: int | None = None
    key: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    tolerance: Tolerance = Tolerance()  # noqa: RUF009

    def answer(
        self,
        here: Warehouse,
        on: Callable[[str], Warehouse],
        report: Callable[[int], Report],
        links: Connections,
    ) -> Comparison:
        """`on` opens the workspace on another connection."""
        if self.run is None:
            sides = self._table_sides(
                here, on(self.other_connection) if self.other_connection else here, links
            )
        elif self != Request(run=self.run, key=self.key, ignore=self.ignore, tolerance=self.tolerance):
            raise InputError("A run says what is compared; it takes no table, partition or other connection.")
        else:
            found = report(self.run)
            sides = run_sides(on(found.run.connection), found)
        return compare(plan_diff(*sides, links, self.key, self.ignore, self.tolerance), links)

    def _table_sides(self, here: Warehouse, there: Warehouse, links: Connections) -> tuple[Side, Side]:
        if not self.table:
            raise InputError("Say what to compare: a table, or a run.")
        if self.partition is None and self.other_partition is not None:
            raise InputError("The other partition needs a first one to be compared with.")
        if self.partition is not None and (self.first, self.last) != (None, None):
            raise InputError("Give either partitions or a range.")
        second = self.partition if self.other_partition is None else self.other_partition
        before = table_side(here, links, self.table, self.partition, self.first, self.last)
        after = table_side(there, links, self.other or before.table.name, second, self.first, self.last)
        if (here.connection, before.label) == (there.connection, after.label):
            raise InputError(f"Both sides are {before.label}. Name another table, partition or connection.")
        return before, after


def column_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """From a list, or from text with commas."""
    texts = [given] if isinstance(given, str) else given
    return tuple(name for text in texts for part in text.split(",") if (name := part.strip(" `")))
