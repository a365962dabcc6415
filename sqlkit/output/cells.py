"""A column's values as the texts of cells. Collections and unions are spelt as Hive prints them."""

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from sqlkit.output.exports import as_text
from sqlkit.sql.types import is_union

_Speller = Callable[[Any], str]


def cell_texts(column: pa.Array | pa.ChunkedArray, spaced: bool = False) -> list[str | None]:
    """None for NULL. `spaced` puts a space after the commas and colons of collections."""
    marks = (", ", ": ") if spaced else (",", ":")
    spell = _inside(column.type, *marks) if pa.types.is_nested(column.type) else _plain(column.type)
    return [None if value is None else spell(value) for value in column.to_pylist()]


def _plain(kind: pa.DataType) -> _Speller:
    if pa.types.is_float32(kind):
        return lambda value: as_text(float(pa.scalar(value, kind).cast(pa.string()).as_py()))
    if pa.types.is_timestamp(kind):
        return lambda value: re.sub(r"(\.\d*[1-9])0+$", r"\1", as_text(value))
    return as_text


def _inside(kind: pa.DataType, comma: str, colon: str) -> _Speller:
    spell = _member(kind, comma, colon)
    return lambda value: "null" if value is None else spell(value)


def _member(kind: pa.DataType, comma: str, colon: str) -> _Speller:
    if pa.types.is_map(kind):
        key, item = _inside(kind.key_type, comma, colon), _inside(kind.item_type, comma, colon)
        return lambda pairs: "{" + comma.join(key(k) + colon + item(v) for k, v in pairs) + "}"
    inner = [_inside(kind.field(n).type, comma, colon) for n in range(kind.num_fields)]
    if is_union(kind):
        return lambda fields: _union(list(fields.values()), inner, colon)
    if pa.types.is_struct(kind):
        heads = [_quoted(name.lower()) + colon for name in kind.names]
        return lambda fields: (
            "{" + comma.join(h + s(v) for h, s, v in zip(heads, inner, fields.values(), strict=True)) + "}"
        )
    if inner:
        return lambda items: "[" + comma.join(map(inner[0], items)) + "]"
    plain = _plain(kind)
    if pa.types.is_decimal(kind):
        return lambda value: plain(value).rstrip("0").rstrip(".") if kind.scale else plain(value)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return plain
    return lambda value: _quoted(plain(value))


def _union(fields: list[Any], spellers: list[_Speller], colon: str) -> str:
    tag = fields[0]
    return (
        f"{{{tag}{colon}{spellers[tag + 1](fields[tag + 1])}}}" if tag in range(len(fields) - 1) else "null"
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
