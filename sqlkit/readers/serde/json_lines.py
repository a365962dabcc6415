"""Read the lines of a JSON table as HCatalog's JsonSerDe does. A value that it fails on becomes NULL."""

import json
from decimal import Decimal
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.cells import quote_value
from sqlkit.readers.serde import hive_values
from sqlkit.readers.serde.read_warnings import ReadWarning, ValueSource
from sqlkit.sql.tables import Column, Table

_LENIENT = "ignore.malformed.json"
# The OpenX SerDe's settings, with the values under which it reads as the others do.
_DEFAULTS = {"case.insensitive": "true", "dots.in.keys": "false"}
_Record = dict[str, Any]


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


# Numbers come as bytes, which keeps their digits and distinguishes them from strings.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=_reject_constant)


class JsonSerDe:
    def __init__(self, table: Table) -> None:
        self._lenient = table.setting(_LENIENT).lower() == "true"
        changed = {
            name for name, value in table.serde_properties.items() if _DEFAULTS.get(name) != value.lower()
        }
        for name in changed - {_LENIENT, "serialization.format", "paths"}:
            raise InputError(f"{table.short_name}: JSON files cannot be read with the SerDe property {name}.")
        for column in table.file_columns:
            if any(part.this == exp.DType.UNION for part in column.hive_type.find_all(exp.DataType)):
                raise InputError(f"{table.short_name}: a JSON table cannot hold the union in {column.name}.")

    def records(self, lines: pa.Array, source: ValueSource) -> list[_Record]:
        records, broken = [], []
        for index, line in enumerate(lines.to_pylist()):
            try:
                records.append(_parse_record(line))
                broken.append(False)
            except (ValueError, RecursionError) as error:
                if not self._lenient:
                    text = quote_value(line.decode(errors="replace"))
                    problem = f"{text} {_explain(error)}. A JSON table has one whole object on each line."
                    raise source.error(index, problem) from error
                records.append({})
                broken.append(True)
        source.warn(ReadWarning.BAD_LINE, pa.array(broken, pa.bool_()), lines)
        return records

    def column(self, records: list[_Record], position: int, column: Column, source: ValueSource) -> pa.Array:
        return _convert(_field(records, column.name, position), column.hive_type, column.type, source)


def _parse_record(line: bytes) -> _Record:
    if type(value := _DECODER.decode(line.decode())) is not dict:
        raise ValueError("it is not an object")
    return _lower_keys(value)


def _explain(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON at character {error.colno}"
    if isinstance(error, UnicodeError):
        return "is not UTF-8 text"
    return "is nested too deeply" if isinstance(error, RecursionError) else f"cannot be read: {error}"


def _lower_keys(record: _Record) -> _Record:
    return record if "".join(record).islower() else {key.lower(): value for key, value in record.items()}


def _field(records: list[_Record], name: str, position: int) -> list[Any]:
    """Return one field of each record. Hive also finds a field by its position, as `_col0`."""
    name, numbered = name.lower(), f"_col{position}"
    return [record[name] if name in record else record.get(numbered) for record in records]


def _convert(values: list[Any], declared: exp.DataType, kind: pa.DataType, source: ValueSource) -> pa.Array:
    if not pa.types.is_nested(kind):
        return _convert_primitive(_keep_types(values, (str, bytes, bool), source), declared, kind, source)
    inner, values = (
        declared.expressions,
        _keep_types(values, (list if pa.types.is_list(kind) else dict,), source),
    )
    if pa.types.is_struct(kind):
        records = [_lower_keys(value) if value else {} for value in values]
        fields = [
            _convert(_field(records, f.name, n), inner[n].kind, f.type, source) for n, f in enumerate(kind)
        ]
        absent = pa.array([value is None for value in values], pa.bool_())
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=absent)
    shapes = pa.array([None if v is None else [None] * len(v) for v in values], pa.list_(pa.null()))
    source, parts = source.for_items(shapes), [part for value in values if value for part in value]
    if pa.types.is_list(kind):
        return hive_values.lists_like(shapes, _convert(parts, inner[0], kind.value_type, source), kind)
    keys = hive_values.convert(_to_binary_array(parts), inner[0], kind.key_type, source.for_keys())
    items = [item for value in values if value for item in value.values()]
    return hive_values.maps_like(shapes, keys, _convert(items, inner[1], kind.item_type, source), kind)


def _keep_types(values: list[Any], types: tuple[type, ...], source: ValueSource) -> list[Any]:
    """Replace the values of other Python types with NULL, and warn of them."""
    if set(map(type, values)) <= {*types, type(None)}:
        return values
    bad = [value is not None and type(value) not in types for value in values]
    nested: dict[type, bytes] = {list: b"[...]", dict: b"{...}"}
    examples = [nested.get(type(value)) or _to_bytes(value) for value in values]
    source.warn(ReadWarning.BAD, pa.array(bad), pa.array(examples, pa.binary()))
    return [None if is_bad else value for value, is_bad in zip(values, bad, strict=True)]


def _to_bytes(value: str | bytes | bool | None) -> bytes | None:
    if isinstance(value, str):
        return value.encode(errors="replace")
    return (b"true" if value else b"false") if isinstance(value, bool) else value


def _to_binary_array(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.binary())
    except (pa.ArrowTypeError, UnicodeError):
        return pa.array(map(_to_bytes, values), pa.binary())


def _convert_primitive(
    values: list[Any], declared: exp.DataType, kind: pa.DataType, source: ValueSource
) -> pa.Array:
    if pa.types.is_integer(kind):
        values = [_without_exponent(v) if type(v) is bytes and not v.isdigit() else v for v in values]
    texts = _to_binary_array(values)
    if pa.types.is_binary(kind):
        return texts
    if pa.types.is_boolean(kind):
        words = [text and text.lower() for text in texts.to_pylist()]
        source.warn(
            ReadWarning.FALSE, pa.array([w not in (None, b"true", b"false") for w in words], kind), texts
        )
        return pa.array([None if word is None else word == b"true" for word in words], kind)
    read = hive_values.convert(texts, declared, kind, source)
    if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and str in set(map(type, values)):
        quoted = [
            type(v) is str and is_read for v, is_read in zip(values, read.is_valid().to_pylist(), strict=True)
        ]
        source.warn(ReadWarning.QUOTED, pa.array(quoted), texts)
    return read


def _without_exponent(number: bytes) -> bytes:
    exponent = number.lower().partition(b"e")[2]
    return format(Decimal(number.decode()), "f").encode() if 0 < len(exponent) <= 3 else number
