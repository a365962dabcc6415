"""Give a database's values their columns' types. Unlike in a file, nothing is respelt, trimmed or guessed."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.readers.cells import BadValue, Style, blanked, refuse
from sqlkit.readers.databases.base import SourceColumn
from sqlkit.readers.values import convert, numbers, times

_TIME = r"^[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
_ZERO_DATE = r"^(0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)"


def convert(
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
