"""What an extract asks of a source database."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, Style, blanked, refuse
from sqlkit.readers.values import convert, numbers, times
from sqlkit.sql import build
from sqlkit.sql.rewriting.render import render

Kind = Literal["time", "float", "bits", "other"]
# What MySQL gives as the decimals of a column that declares none.
_NO_SCALE = 31
_TIME = r"^[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
_ZERO_DATE = r"^(0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)"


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


def convert_exactly(
    cells: Sequence[Any], field: SourceColumn, kind: pa.DataType, null_zero_dates: bool = False
) -> pa.Array:
    """Raises BadValue for the first one that the type cannot hold."""
    if pa.types.is_binary(kind):
        return pa.array([c if c is None or isinstance(c, bytes) else str(c).encode() for c in cells], kind)
    text = _text(cells)
    if field.kind == "float":
        # The shortest digits that give this FLOAT: 0.1, and not 0.10000000149.
        text = text.cast(pa.float64()).cast(pa.float32()).cast(pa.string())
    if field.kind == "time" or pa.types.is_temporal(kind):
        zero = pc.match_substring_regex(text, _ZERO_DATE)
        if not null_zero_dates:
            refuse(
                zero, text, "is a zero date.", 'To read those as NULL, set zero_dates = "null" in the task.'
            )
        text = blanked(zero, text)
    if pa.types.is_string(kind):
        return text
    if pa.types.is_temporal(kind):
        unlike = pc.invert(pc.match_substring_regex(text, _TIME))
        refuse(unlike, text, "is not a time like 2019-07-26 10:00:00.")
        return times.convert(pc.replace_substring(text, "T", " "), kind, Style(), None)
    if convert.is_number(kind):
        return numbers.convert(text, kind, Style(), text.is_valid())
    return convert.to_type(text, kind, Style())


def _text(cells: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, cells))
    if kinds <= {int, type(None)}:
        return pa.array(cells, pa.int64()).cast(pa.string())
    if not kinds <= {str, type(None)}:
        cells = [_spell(index, cell) for index, cell in enumerate(cells)]
    return pa.array(cells, pa.string())


def _spell(index: int, cell: object) -> str | None:
    try:
        return cell.decode() if isinstance(cell, bytes) else None if cell is None else str(cell)
    except UnicodeDecodeError:
        raise BadValue(index, "these bytes are not UTF-8 text. Make the column binary.") from None
