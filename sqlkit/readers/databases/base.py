"""Run queries on any source database, and convert their values exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, ValueStyle, null_where, refuse_first
from sqlkit.readers.values import convert, numbers, times
from sqlkit.sql import build
from sqlkit.sql.rewriting.render import render
from sqlkit.sql.types import is_number

ColumnKind = Literal["time", "float", "bits", "other"]
# The scale that MySQL reports for a column that declares none.
_NO_SCALE = 31
_TIME = r"^[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
_ZERO_DATE = r"^(0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)"


class AbsentSourceError(InputError):
    """The source has not been set up: it has no settings, or no file."""


@dataclass(frozen=True)
class SourceColumn:
    name: str
    kind: ColumnKind = "other"

    @property
    def column(self) -> exp.Column:
        # Qualified with the table's alias, since SQLite reads an unknown name in quotes as text.
        return build.column(self.name, "t")

    @property
    def output(self) -> exp.Expr:
        """The expression to select. Adding 0 stops MySQL from cutting a FLOAT or sending a BIT as bytes."""
        zero = {"float": "0e0", "bits": "0"}.get(self.kind)
        return self.column + exp.Literal(this=zero, is_string=False) if zero else self.column


class SourceDatabase:
    """An open source database. `open_database` returns it, and extract tasks query it."""

    def __init__(self, cursor: Any, dialect: str, kinds: dict[int, ColumnKind]) -> None:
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
        """Return all rows of a query with a small result."""
        self.start(query)
        return list(self._cursor.fetchall())

    def start(self, query: exp.Query) -> None:
        self._cursor.execute(render(query.copy(), self._dialect))

    def next_rows(self, limit: int) -> Sequence[tuple[Any, ...]]:
        """Return the next rows of the query that was started. A value is text, bytes, a number or None."""
        return list(self._cursor.fetchmany(limit))


def convert_exactly(
    cells: Sequence[Any], field: SourceColumn, kind: pa.DataType, null_zero_dates: bool = False
) -> pa.Array:
    """Convert a source column to the type `kind`. Raise `BadValue` for the first value that does not fit.

    Unlike with a file, no format is detected and no text is trimmed.
    """
    if pa.types.is_binary(kind):
        return pa.array([c if c is None or isinstance(c, bytes) else str(c).encode() for c in cells], kind)
    text = _to_text(cells)
    if field.kind == "float":
        # The shortest digits that give this FLOAT: 0.1, and not 0.10000000149.
        text = text.cast(pa.float64()).cast(pa.float32()).cast(pa.string())
    if field.kind == "time" or pa.types.is_temporal(kind):
        zero = pc.match_substring_regex(text, _ZERO_DATE)
        if not null_zero_dates:
            refuse_first(
                zero, text, "is a zero date.", 'To read those as NULL, set zero_dates = "null" in the task.'
            )
        text = null_where(zero, text)
    if pa.types.is_string(kind):
        return text
    if pa.types.is_temporal(kind):
        malformed = pc.invert(pc.match_substring_regex(text, _TIME))
        refuse_first(malformed, text, "is not a time like 2019-07-26 10:00:00.")
        return times.convert(pc.replace_substring(text, "T", " "), kind, ValueStyle(), None)
    if is_number(kind):
        return numbers.convert(text, kind, ValueStyle(), text.is_valid())
    return convert.to_type(text, kind, ValueStyle())


def _to_text(cells: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, cells))
    if kinds <= {int, type(None)}:
        return pa.array(cells, pa.int64()).cast(pa.string())
    if not kinds <= {str, type(None)}:
        cells = [_decode(index, cell) for index, cell in enumerate(cells)]
    return pa.array(cells, pa.string())


def _decode(index: int, cell: object) -> str | None:
    try:
        return cell.decode() if isinstance(cell, bytes) else None if cell is None else str(cell)
    except UnicodeDecodeError as error:
        raise BadValue(index, "these bytes are not UTF-8 text. Make the column binary.") from error
