"""Convert a column from any file format to an Arrow type. Nested values are converted part by part."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.project.redaction import redact_value
from sqlkit.readers.cells import (
    JSON_DECODER,
    BadValue,
    DuplicateKeyObject,
    StoredNumber,
    ValueStyle,
    first_true,
    merge_key_values,
    null_where,
    quote_value,
    refuse_first,
)
from sqlkit.readers.headers import NameMatcher
from sqlkit.readers.values import numbers, times
from sqlkit.sql.text_rule import item_separator
from sqlkit.sql.types import is_number, is_union, type_name

_TRUE, _FALSE = ["true", "t", "yes", "y", "1", "是"], ["false", "f", "no", "n", "0", "否"]
_NULL_TEXTS = ["", "NULL", "null", "\\N"]
# Windows and web pages put these around the dates and numbers that are copied from them.
_INVISIBLE = r"[\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{feff}]"


def to_type(values: Any, kind: pa.DataType, style: ValueStyle, path: str = "", depth: int = 0) -> pa.Array:
    """Convert an Arrow array or a list to the type `kind`, or raise `BadValue`.

    `path` names the column in notes, and `depth` is the level of nesting.
    """
    if isinstance(values, pa.Array) and values.type == kind:
        return values
    if pa.types.is_nested(kind):
        return _to_nested(
            values if isinstance(values, list) else values.to_pylist(), kind, style, path, depth
        )
    style.path = path
    text, numeric = to_text(values, kind, style)
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return text.cast(kind)
    text = trim(text)
    if pa.types.is_temporal(kind):
        return times.convert(text, kind, style, numeric)
    if is_number(kind):
        return numbers.convert(text, kind, style, numeric)
    lower = pc.utf8_lower(text)
    refuse_first(
        pc.and_not(text.is_valid(), pc.is_in(lower, pa.array(_TRUE + _FALSE))), text, "is not true or false."
    )
    return null_where(text.is_null(), pc.is_in(lower, pa.array(_TRUE)))


def trim(text: pa.Array) -> pa.Array:
    """Remove invisible characters and surrounding spaces. Empty text and `_NULL_TEXTS` become NULL."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring_regex(text, _INVISIBLE, "")
    text = pc.utf8_trim_whitespace(text)
    return null_where(pc.is_in(text, pa.array(_NULL_TEXTS)), text)


def text_values(values: Any) -> pa.Array:
    """Return a column's text values, with NULL for each value that the file stores as another type."""
    if isinstance(values, list):
        return pa.array([v if type(v) is str and v.isprintable() else None for v in values], pa.string())
    return values if pa.types.is_string(values.type) else pa.nulls(len(values), pa.string())


def to_text(values: Any, kind: pa.DataType, style: ValueStyle) -> tuple[pa.Array, pa.Array | None]:
    """Return scalar values as text, and a mask of those that the file stores as numbers."""
    if isinstance(values, pa.Array):
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_timestamp(values.type) and values.type.tz:
            if style.zone:
                values = values.cast(pa.timestamp(values.type.unit, str(style.zone)))
            style.notes.append(f"times marked {values.type.tz} keep their clock time, without the offset.")
            values = pc.local_timestamp(values)
        if not pa.types.is_floating(values.type) or pa.types.is_floating(kind):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                text = values.cast(pa.string())
                if pa.types.is_timestamp(values.type):
                    text = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
                return text, text.is_valid() if is_number(values.type) else None
        if pa.types.is_float32(values.type):
            # Widening 0.1 directly would give 0.10000000149.
            values = values.cast(pa.string()).cast(pa.float64())
        values = values.to_pylist()
    kinds = set(map(type, values)) - {type(None)}
    numeric = (
        None
        if kinds <= {str}
        else pa.array([type(v) in (StoredNumber, int, float, Decimal) for v in values], pa.bool_())
    )
    if not kinds <= {str, StoredNumber}:
        values = [_format_value(index, value, kind, style) for index, value in enumerate(values)]
    try:
        return pa.array(values, pa.string()), numeric
    except UnicodeError as error:
        index = next(
            i for i, text in enumerate(values) if text and text.encode(errors="replace").decode() != text
        )
        raise BadValue(index, f"{quote_value(values[index])} holds half of a Unicode character.") from error


def _format_value(index: int, value: object, kind: pa.DataType, style: ValueStyle) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not pa.types.is_floating(kind):
        if value != value:
            return None
        if abs(value) >= (1e15 if style.workbook else 2**53):
            digits = redact_value(f"{value:.0f}")
            raise BadValue(
                index, f"{digits} is stored as a float and may have lost digits. Store the column as text."
            )
        # Excel keeps 15 digits; any further digits are floating-point noise.
        return format(Decimal(f"{value:.15g}" if style.workbook else repr(value).removesuffix(".0")), "f")
    if isinstance(value, list | dict | tuple | bytes):
        raise BadValue(index, f"{quote_value(value)} does not fit the type {type_name(kind)}.")
    return str(value)


def _to_nested(values: list[Any], kind: pa.DataType, style: ValueStyle, path: str, depth: int) -> pa.Array:
    in_json = any(type(value) is str and _is_json(value, kind) for value in values)
    values = [
        _parse_collection(i, v, kind, style, depth) if type(v) is str else v for i, v in enumerate(values)
    ]
    style = replace(style, splits=False) if in_json else style
    shapes = (list,) if pa.types.is_list(kind) else (dict, list) if pa.types.is_map(kind) else (dict,)
    for index, value in enumerate(values):
        if isinstance(value, DuplicateKeyObject):
            raise BadValue(index, f"the key {quote_value(value.key)} has two values.")
        if value is not None and not isinstance(value, shapes):
            raise BadValue(
                index, f"{quote_value(value)} is not {'a list' if shapes == (list,) else 'an object'}."
            )
    mask = pa.array([value is None for value in values], pa.bool_())
    if is_union(kind) and (filled := first_true(pc.invert(mask))) is not None:
        raise BadValue(filled, "a uniontype is read only as Hive writes it. Use LOAD DATA in `sqlkit sql`.")
    if pa.types.is_struct(kind):
        return _to_struct([value or {} for value in values], kind, mask, style, path, depth)
    offsets = [0, *accumulate(len(value or ()) for value in values)]
    items = [item for value in values for item in (value.items() if isinstance(value, dict) else value or ())]
    with inside_lists(offsets):
        if pa.types.is_list(kind):
            inner = to_type(items, kind.value_type, style, path, depth + 1)
            return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), inner, kind, mask=mask)
        for index, item in enumerate(items):
            if not isinstance(item, tuple):
                raise BadValue(index, f"{quote_value(item)} is not a key with a value.")
        keys = to_type([key for key, _ in items], kind.key_type, style, path, depth + 2)
        refuse_first(keys.is_null(), keys, "cannot be a map's key.")
        entries = set()
        for index, key in enumerate(keys.to_pylist()):
            if (entry := (bisect_right(offsets, index), str(key))) in entries:
                raise BadValue(index, f"the key {quote_value(key)} has two values.")
            entries.add(entry)
        inner = to_type([item for _, item in items], kind.item_type, style, path, depth + 2)
        return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, inner, kind, mask=mask)


def _to_struct(
    rows: list[dict[str, Any]], kind: pa.DataType, mask: pa.Array, style: ValueStyle, path: str, depth: int
) -> pa.Array:
    names, columns = NameMatcher(kind.names), dict[str, list[Any]]()
    for key in sorted(set[str]().union(*rows)):
        if not (name := names.find(key)):
            style.unknown_keys.add(f"{path}.{key}".lstrip("."))
            continue
        columns[name] = merge_key_values([row.get(key) for row in rows], columns.get(name, []), name)
    children = []
    for field in kind:
        with inside_field(field.name):
            values = columns.get(field.name) or pa.nulls(len(rows), field.type)
            children.append(to_type(values, field.type, style, f"{path}.{field.name}", depth + 1))
    return pa.StructArray.from_arrays(children, fields=list(kind), mask=mask)


def _is_json(text: str, kind: pa.DataType) -> bool:
    return text.lstrip().startswith("[" if pa.types.is_list(kind) else "{")


def _parse_collection(index: int, text: str, kind: pa.DataType, style: ValueStyle, depth: int) -> Any:
    """Parse a collection that is written as JSON, or with the delimiters of the table's ROW FORMAT."""
    if _is_json(text, kind):
        try:
            return JSON_DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            raise BadValue(index, f"{quote_value(text)} is not valid JSON.") from error
    if not style.splits:
        return text or None
    text_format = style.text_format
    parts = (
        [
            None if part == text_format.null else part
            for part in text.split(item_separator(text_format, depth))
        ]
        if text
        else []
    )
    if pa.types.is_list(kind):
        return parts
    if pa.types.is_struct(kind):
        if len(parts) > kind.num_fields:
            raise BadValue(index, f"{quote_value(text)} has more parts than {', '.join(kind.names)}.")
        return dict(zip(kind.names, parts, strict=False)) or None
    pairs = [(part or "").partition(item_separator(text_format, depth + 1)) for part in parts]
    return [
        (key, value if separator and value != text_format.null else None) for key, separator, value in pairs
    ]


@contextmanager
def inside_lists(offsets: Sequence[int]) -> Iterator[None]:
    """Make a `BadValue` for an item point to the item's list, and to its position in that list."""
    try:
        yield
    except BadValue as bad:
        row = bisect_right(offsets, bad.index) - 1
        bad.index, bad.path = row, (bad.index - offsets[row], *bad.path)
        raise


@contextmanager
def inside_field(key: str) -> Iterator[None]:
    """Add a struct's field name to the path of a `BadValue`."""
    try:
        yield
    except BadValue as bad:
        bad.path = (key, *bad.path)
        raise
