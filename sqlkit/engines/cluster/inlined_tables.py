"""Work tables that are never created, so that a read-only connection can count what a run would change."""

from collections.abc import Sequence

from sqlglot import exp

from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays
from sqlkit.sql.tables import Column

# Each use of a table repeats its query, so a chain of them doubles at every step.
_MAX_NODES = 100_000


class InlinedTables:
    """The query of each work table, which is put in its place wherever it is read."""

    def __init__(self, connection: str, work_database: str) -> None:
        self._connection, self._work_database = connection, work_database
        self._queries: dict[str, Overlay] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._queries

    def add(self, name: str, query: exp.Query) -> None:
        self._queries[name] = Overlay(self.expand(query))

    def add_empty(self, name: str, columns: Sequence[Column]) -> None:
        one = exp.select(build.named(build.literal(1), "one"))
        self.add(name, build.select([build.typed(exp.null(), c) for c in columns], one, exp.false()))

    def expand(self, query: exp.Query) -> exp.Query:
        query = apply_overlays(query, self._queries)
        if sum(1 for _ in query.walk()) > _MAX_NODES:
            raise self.refusal("its queries would be too long. Try fewer dates")
        return query

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(
            f"This cannot be previewed on the read-only connection {self._connection}: {reason}. "
            f'A full preview needs the table and "{self._work_database}.*" under writable, in sqlkit.toml.'
        )
