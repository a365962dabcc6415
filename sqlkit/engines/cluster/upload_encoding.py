"""Encode local rows as text that can travel inside a statement, since a cluster shares no disk with sqlkit.

Each row is one piece of base64, so none of its characters can be taken for SQL.
"""

import base64
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from sqlkit.errors import InputError

_BYTES_AT_ONCE = 2_000_000
_HIVE_NULL = "\\N"
_HIVE_LEVELS = 8
_HIVE_SPECIAL = re.compile(r"[\x01-\x08\\]")


def batches(lines: Iterable[str], max_characters: int) -> Iterator[str]:
    """Yield the lines in base64, joined by commas, in batches that fit a statement."""
    batch: list[str] = []
    size = 0
    for number, line in enumerate(lines, 1):
        encoded = base64.b64encode(line.encode()).decode()
        if len(encoded) > max_characters:
            raise InputError(
                f"Row {number:,} takes {len(encoded):,} characters; the limit here is {max_characters:,}."
            )
        if size + len(encoded) > max_characters:
            yield ",".join(batch)
            batch, size = [], 0
        batch.append(encoded)
        size += len(encoded) + 1
    if batch:
        yield ",".join(batch)


def iter_rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(max(1, _BYTES_AT_ONCE * table.num_rows // max(table.nbytes, 1))):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def json_line(row: tuple[Any, ...], kind: pa.StructType, structs_as_lists: bool) -> str:
    """Return a row as JSON of the type `all_text(kind)`."""

    def to_json(value: Any, kind: pa.DataType) -> Any:
        if value is None or not pa.types.is_nested(kind):
            return None if value is None else _text(value)
        if pa.types.is_map(kind):
            return {_text(key): to_json(item, kind.item_type) for key, item in value}
        if pa.types.is_list(kind):
            return [to_json(item, kind.value_type) for item in value]
        values = value.values() if isinstance(value, dict) else value
        fields = [to_json(item, field.type) for item, field in zip(values, kind, strict=True)]
        return fields if structs_as_lists else {f"c{number}": item for number, item in enumerate(fields)}

    return json.dumps(to_json(row, kind), ensure_ascii=False, separators=(",", ":"))


def all_text(kind: pa.DataType) -> pa.DataType:
    """Return the same nested type with strings for all values, and with the fields named c0, c1 and so on."""
    return _map_leaves(kind, lambda leaf: pa.string(), number_fields=True)


def with_doubles(kind: pa.DataType) -> pa.DataType:
    """Return the same type with a double for every float."""
    return _map_leaves(kind, lambda leaf: pa.float64() if pa.types.is_float32(leaf) else leaf)


def _map_leaves(
    kind: pa.DataType, convert: Callable[[pa.DataType], pa.DataType], number_fields: bool = False
) -> pa.DataType:
    inner = partial(_map_leaves, convert=convert, number_fields=number_fields)
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_type), inner(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(inner(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct(
            (f"c{n}" if number_fields else field.name, inner(field.type)) for n, field in enumerate(kind)
        )
    return convert(kind)


def hive_cell(value: Any, kind: pa.DataType, level: int = 1) -> str:
    """Format a value as a Hive text table holds it, with the default delimiters and backslash escapes."""
    if value is None:
        return _HIVE_NULL
    if not isinstance(value, list | dict):
        return _HIVE_SPECIAL.sub(lambda match: f"\\{match[0]}", _text(value))
    if level + pa.types.is_map(kind) >= _HIVE_LEVELS:
        raise InputError(f"it is nested deeper than the {_HIVE_LEVELS - 1} levels that can be sent to Hive")
    if pa.types.is_map(kind):
        pairs = (
            (hive_cell(key, kind.key_type), hive_cell(item, kind.item_type, level + 2)) for key, item in value
        )
        parts = [chr(level + 2).join(pair) for pair in pairs]
    elif pa.types.is_list(kind):
        parts = [hive_cell(item, kind.value_type, level + 1) for item in value]
    else:
        # An extra delimiter distinguishes a struct of one NULL from a NULL struct.
        parts = [*(hive_cell(value[field.name], field.type, level + 1) for field in kind), ""]
    if parts in ([""], [_HIVE_NULL]):
        raise InputError("it holds, inside another value, an array of just one NULL or empty item")
    return chr(level + 1).join(parts)


def leaves(kind: pa.DataType) -> list[pa.DataType]:
    """Return the simple types inside a type."""
    if not pa.types.is_nested(kind):
        return [kind]
    return [leaf for number in range(kind.num_fields) for leaf in leaves(kind.field(number).type)]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else json.dumps(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)
