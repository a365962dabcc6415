"""Format a column's values as text for a grid or a terminal. Nested values look as Hive prints them."""

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from sqlkit.output.exports import as_text
from sqlkit.sql.types import is_union

_Formatter = Callable[[Any], str]


def cell_texts(column: pa.Array | pa.ChunkedArray, spaced: bool = False) -> list[str | None]:
    """Return the text of each value, or None for NULL. `spaced` adds a space after commas and colons."""
    punctuation = (", ", ": ") if spaced else (",", ":")
    formatter = (
        _nullable_formatter(column.type, *punctuation)
        if pa.types.is_nested(column.type)
        else _scalar_formatter(column.type)
    )
    return [None if value is None else formatter(value) for value in column.to_pylist()]


def _scalar_formatter(kind: pa.DataType) -> _Formatter:
    if pa.types.is_float32(kind):
        return lambda value: as_text(float(pa.scalar(value, kind).cast(pa.string()).as_py()))
    if pa.types.is_timestamp(kind):
        return lambda value: re.sub(r"(\.\d*[1-9])0+$", r"\1", as_text(value))
    return as_text


def _nullable_formatter(kind: pa.DataType, comma: str, colon: str) -> _Formatter:
    formatter = _nested_formatter(kind, comma, colon)
    return lambda value: "null" if value is None else formatter(value)


def _nested_formatter(kind: pa.DataType, comma: str, colon: str) -> _Formatter:
    """Return the formatter for a nested value or for a part of one, in which text is quoted."""
    if pa.types.is_map(kind):
        key, item = (
            _nullable_formatter(kind.key_type, comma, colon),
            _nullable_formatter(kind.item_type, comma, colon),
        )
        return lambda pairs: "{" + comma.join(key(k) + colon + item(v) for k, v in pairs) + "}"
    inner = [_nullable_formatter(kind.field(n).type, comma, colon) for n in range(kind.num_fields)]
    if is_union(kind):
        return lambda fields: _format_union(list(fields.values()), inner, colon)
    if pa.types.is_struct(kind):
        heads = [_quote(name.lower()) + colon for name in kind.names]
        return lambda fields: (
            "{" + comma.join(h + s(v) for h, s, v in zip(heads, inner, fields.values(), strict=True)) + "}"
        )
    if inner:
        return lambda items: "[" + comma.join(map(inner[0], items)) + "]"
    plain = _scalar_formatter(kind)
    if pa.types.is_decimal(kind):
        return lambda value: plain(value).rstrip("0").rstrip(".") if kind.scale else plain(value)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return plain
    return lambda value: _quote(plain(value))


def _format_union(fields: list[Any], formatters: list[_Formatter], colon: str) -> str:
    tag = fields[0]
    return (
        f"{{{tag}{colon}{formatters[tag + 1](fields[tag + 1])}}}" if tag in range(len(fields) - 1) else "null"
    )


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
