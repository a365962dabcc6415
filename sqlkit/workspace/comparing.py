"""The verbs that compare tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

from sqlkit.errors import InputError
from sqlkit.project.redaction import redacting_all
from sqlkit.workspace.base import Base

if TYPE_CHECKING:
    from sqlkit.diff.comparison import Comparison
    from sqlkit.diff.connections import Connections
    from sqlkit.diff.request import Request
    from sqlkit.diff.result import TableDiff
    from sqlkit.tasks.base import When


class Comparing(Base):
    def diff(
        self,
        table: str | None = None,
        other: str | None = None,
        *,
        partition: When | None = None,
        other_partition: When | None = None,
        other_connection: str | None = None,
        start: When | None = None,
        end: When | None = None,
        run: int | None = None,
        key: str | Iterable[str] | None = None,
        ignore: str | Iterable[str] = (),
        tolerance: str | float | Decimal = 0,
        limit: int = 100,
    ) -> TableDiff:
        """What differs from `table` to the other side, or from before a run to after it.

        The other side is like the first in whatever is not given. `limit` caps the rows, never the counts.
        """
        from sqlkit.diff.comparison import MOST_ROWS
        from sqlkit.diff.connections import Connections
        from sqlkit.diff.request import Request, column_names
        from sqlkit.diff.tolerance import Tolerance

        if not 0 <= limit <= MOST_ROWS:
            raise InputError(f"A diff lists from 0 to {MOST_ROWS:,} rows, not {limit:,}.")
        how = None if key is None else column_names(key), column_names(ignore), Tolerance.read(tolerance)
        request = Request(table, other, partition, other_partition, other_connection, start, end, run, *how)
        links = Connections()
        comparison = self.compared(request, links)
        return replace(comparison.found, rows=comparison.rows(links, limit))

    def compared(self, request: Request, links: Connections) -> Comparison:
        """For the page, which asks for rows later. It is not part of the public API."""
        with redacting_all(self.project()):
            return request.answer(self, lambda name: Base(self.root, name), self.report, links)
