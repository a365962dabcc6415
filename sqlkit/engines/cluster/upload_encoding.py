"""Local rows as text that can travel inside a statement, for a cluster that shares no disk with us.

Each row is one line of base64, so no character of it can be taken for SQL.
"""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from sqlkit.errors import InputError

_BYTES_AT_ONCE = 2_000_000
_HIVE_NULL = "\\N"
_HIVE_LEVELS = 8
_HIVE_MARKS = re.compile(r"[\x01-\x08\\]")


def batches(lines: Iterable[str], most_characters: int) -> Iterator[str]:
    batch: list[str] = []
    size = 0
    for number, line in enumerate(lines, 1):
        packed = base64.b64encode(line.encode()).decode()
        if len(packed) > most_characters:
            raise InputError(
                f"Row {number:,} takes {len(packed):,} characters; the limit here is {most_characters:,}."
            )
        if size + len(packed) > most_characters:
            yield ",".join(batch)
            batch, size = [], 0
        batch.append(packed)
        size += len(packed) + 1
    if batch:
        yield ",".join(batch)


def rows_of(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(max(1, _BYTES_AT_ONCE * table.num_rows // max(table.nbytes, 1))):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def json_line(row: tuple[Any, ...], kind: pa.StructType, structs_as_lists: bool) -> str:
    """A row as JSON of the type `all_text(kind)`."""

    def plain(value: Any, kind: pa.DataType) -> Any:
        if value is None or not pa.types.is_nested(kind):
            return None if value is None else _text(value)
        if pa.types.is_map(kind):
            return {_text(key): plain(item, kind.item_type) for key, item in value}
        if pa.types.is_list(kind):
            return [plain(item, kind.value_type) for item in value]
        values = value.values() if isinstance(value, dict) else value
        fields = [plain(item, field.type) for item, field in zip(values, kind, strict=True)]
        return fields if structs_as_lists else {f"c{number}": item for number, item in enumerate(fields)}

    return json.dumps(plain(row, kind), ensure_ascii=False, separators=(",", ":"))


def all_text(kind: pa.DataType) -> pa.DataType:
    """The same shape, with text for every value. A cast then gives each its type."""
    if pa.types.is_map(kind):
        return pa.map_(pa.string(), all_text(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(all_text(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((f"c{number}", all_text(field.type)) for number, field in enumerate(kind))
    return pa.string()


def with_doubles(kind: pa.DataType) -> pa.DataType:
    """The same type, with a double for every float."""
    if pa.types.is_map(kind):
        return pa.map_(with_doubles(kind.key_type), with_doubles(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(with_doubles(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, with_doubles(field.type)) for field in kind)
    return pa.float64() if pa.types.is_float32(kind) else kind


def hive_cell(value: Any, kind: pa.DataType, level: int = 1) -> str:
    """A value as a Hive text table with the usual delimiters holds it, escaped by backslashes."""
    if value is None:
        return _HIVE_NULL
    if not isinstance(value, list | dict):
        return _HIVE_MARKS.sub(lambda mark: f"\\{mark[0]}", _text(value))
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
        # An extra delimiter tells a struct of one NULL from a NULL struct.
        parts = [*(hive_cell(value[field.name], field.type, level + 1) for field in kind), ""]
    if parts in ([""], [_HIVE_NULL]):
        raise InputError("it holds, inside another value, an array of just one NULL or empty item")
    return chr(level + 1).join(parts)


def leaves(kind: pa.DataType) -> list[pa.DataType]:
    """The simple types within a type."""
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
