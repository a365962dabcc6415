"""What an extract asks of a source database."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.rewriting.render import render

Kind = Literal["time", "float", "bits", "other"]
# What MySQL gives as the decimals of a column that declares none.
_NO_SCALE = 31


class AbsentSourceError(InputError):
    """The source has not been set up: it has no settings, or no file."""


@dataclass(frozen=True)
class SourceColumn:
    name: str
    kind: Kind = "other"

    @property
    def column(self) -> exp.Column:
        # With its table, since SQLite reads an unknown name in quotes as text.
        return build.column(self.name, "t")

    @property
    def output(self) -> exp.Expr:
        """MySQL sends a FLOAT cut to six digits, and a BIT as bytes."""
        zero = {"float": "0e0", "bits": "0"}.get(self.kind)
        return self.column + exp.Literal(this=zero, is_string=False) if zero else self.column


class SourceDatabase:
    def __init__(self, cursor: Any, dialect: str, kinds: dict[int, Kind]) -> None:
        self._cursor, self._dialect, self._kinds = cursor, dialect, kinds

    def fields(self, table: exp.Table) -> list[SourceColumn]:
        self.fetch(build.select([exp.Star()], table).limit(0))
        fields = []
        for name, code, _, _, _, scale, _ in self._cursor.description:
            kind = self._kinds.get(code, "other")
            # A FLOAT(M, D) is sent with its D decimals, as the source's own users see it.
            fields.append(SourceColumn(name, "other" if kind == "float" and scale < _NO_SCALE else kind))
        return fields

    def fetch(self, query: exp.Query) -> Sequence[tuple[Any, ...]]:
        """All rows of a small result."""
        self.start(query)
        return list(self._cursor.fetchall())

    def start(self, query: exp.Query) -> None:
        self._cursor.execute(render(query.copy(), self._dialect))

    def next_rows(self, most: int) -> Sequence[tuple[Any, ...]]:
        """The next rows of the query that was started. A value is text, bytes, a number or None."""
        return list(self._cursor.fetchmany(most))
