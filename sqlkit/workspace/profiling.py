"""The verbs that describe a table's rows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from sqlkit.workspace.base import Base

if TYPE_CHECKING:
    from sqlkit.qa.table_range import TableRange
    from sqlkit.tasks.base import When


class Profiling(Base):
    def profile(
        self, table: str, *, start: When | None = None, end: When | None = None
    ) -> list[dict[str, Any]]:
        """Each column's shares, distinct count, range, histogram or top values, and flags."""
        from sqlkit.qa.profile import profile

        # DuckDB forgets what it has read when the file is let go.
        with self.engine().session():
            return [column.record() for column in profile(self.subject(table, start, end)).columns]

    def subject(self, table: str, start: When | None = None, end: When | None = None) -> TableRange:
        """A table, or a task's target, to be looked at. It is not part of the public API."""
        from sqlkit.qa.table_lookup import described
        from sqlkit.qa.table_range import find_table_range

        describe = partial(described, project := self.project(), self.engine())
        return find_table_range(project, table, self._fetch_unmasked, describe).between(start, end)
