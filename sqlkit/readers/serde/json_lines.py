"""Lines of a JSON table, as HCatalog's JsonSerDe reads them. Where that fails on a value, it is NULL."""

import json
from decimal import Decimal
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.readers.cells import quote_value
from sqlkit.readers.serde import hive_values, nesting
from sqlkit.readers.serde.read_warnings import Place, ReadWarning
from sqlkit.sql.tables import Column, Table

_LENIENT = "ignore.malformed.json"
_Record = dict[str, Any]


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")


# Numbers come as bytes, which keeps their digits and tells them from strings.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=_no_constant)


class JsonReader:
    def __init__(self, table: Table) -> None:
        self._lenient = table.setting(_LENIENT).lower() == "true"
        for name in table.serde_properties.keys() - {_LENIENT, "serialization.format", "paths"}:
            raise InputError(f"{table.short_name}: JSON files cannot be read with the SerDe property {name}.")
        for column in table.file_columns:
            if any(part.this == exp.DType.UNION for part in column.hive_type.find_all(exp.DataType)):
                raise InputError(f"{table.short_name}: a JSON table cannot hold the union in {column.name}.")

    def records(self, lines: pa.Array, place: Place) -> list[_Record]:
        records, broken = [], []
        for index, line in enumerate(lines.to_pylist()):
            try:
                records.append(_record(line))
                broken.append(False)
            except (ValueError, RecursionError) as error:
                if not self._lenient:
                    raise InputError(
                        f"{place.file}, line {place.lines[index]}: {quote_value(line.decode(errors='replace'))} "
                        f"{_cause(error)}. A JSON table has one whole object on each line."
                    ) from None
                records.append({})
                broken.append(True)
        place.note(ReadWarning.BAD_LINE, pa.array(broken, pa.bool_()), lines)
        return records

    def column(self, records: list[_Record], position: int, column: Column, place: Place) -> pa.Array:
        return _read(_field(records, column.name, position), column.hive_type, column.type, place)


def _record(line: bytes) -> _Record:
    if type(value := _DECODER.decode(line.decode())) is not dict:
        raise ValueError("it is no object")
    return _folded(value)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON at character {error.colno}"
    if isinstance(error, UnicodeError):
        return "is not UTF-8 text"
    return "is nested too deeply" if isinstance(error, RecursionError) else f"cannot be read: {error}"


def _folded(record: _Record) -> _Record:
    return record if "".join(record).islower() else {key.lower(): value for key, value in record.items()}


def _field(records: list[_Record], name: str, position: int) -> list[Any]:
    """Hive also knows a field by its position."""
    name, numbered = name.lower(), f"_col{position}"
    return [record[name] if name in record else record.get(numbered) for record in records]


def _read(values: list[Any], declared: exp.DataType, kind: pa.DataType, place: Place) -> pa.Array:
    if not pa.types.is_nested(kind):
        return _primitive(_only(values, (str, bytes, bool), place), declared, kind, place)
    inner, values = declared.expressions, _only(values, (list if pa.types.is_list(kind) else dict,), place)
    if pa.types.is_struct(kind):
        records = [_folded(value) if value else {} for value in values]
        fields = [_read(_field(records, f.name, n), inner[n].kind, f.type, place) for n, f in enumerate(kind)]
        absent = pa.array([value is None for value in values], pa.bool_())
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=absent)
    shapes = pa.array([None if v is None else [None] * len(v) for v in values], pa.list_(pa.null()))
    place, parts = place.within(shapes), [part for value in values if value for part in value]
    if pa.types.is_list(kind):
        return nesting.lists_like(shapes, _read(parts, inner[0], kind.value_type, place), kind)
    keys = hive_values.convert(_texts(parts), inner[0], kind.key_type, place.of_keys())
    items = [item for value in values if value for item in value.values()]
    return nesting.maps_like(shapes, keys, _read(items, inner[1], kind.item_type, place), kind)


def _only(values: list[Any], types: tuple[type, ...], place: Place) -> list[Any]:
    """Values of another shape become NULL."""
    if set(map(type, values)) <= {*types, type(None)}:
        return values
    bad = [value is not None and type(value) not in types for value in values]
    nested: dict[type, bytes] = {list: b"[...]", dict: b"{...}"}
    sketches = [nested.get(type(value)) or _spelt(value) for value in values]
    place.note(ReadWarning.BAD, pa.array(bad), pa.array(sketches, pa.binary()))
    return [None if is_bad else value for value, is_bad in zip(values, bad, strict=True)]


def _spelt(value: str | bytes | bool | None) -> bytes | None:
    if isinstance(value, str):
        return value.encode(errors="replace")
    return (b"true" if value else b"false") if isinstance(value, bool) else value


def _texts(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.binary())
    except (pa.ArrowTypeError, UnicodeError):
        return pa.array(map(_spelt, values), pa.binary())


def _primitive(values: list[Any], declared: exp.DataType, kind: pa.DataType, place: Place) -> pa.Array:
    if pa.types.is_integer(kind):
        values = [_without_exponent(v) if type(v) is bytes and not v.isdigit() else v for v in values]
    texts = _texts(values)
    if pa.types.is_binary(kind):
        return texts
    if pa.types.is_boolean(kind):
        words = [text and text.lower() for text in texts.to_pylist()]
        place.note(
            ReadWarning.FALSE, pa.array([w not in (None, b"true", b"false") for w in words], kind), texts
        )
        return pa.array([None if word is None else word == b"true" for word in words], kind)
    read = hive_values.convert(texts, declared, kind, place)
    if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and str in set(map(type, values)):
        quoted = [
            type(v) is str and is_read for v, is_read in zip(values, read.is_valid().to_pylist(), strict=True)
        ]
        place.note(ReadWarning.QUOTED, pa.array(quoted), texts)
    return read


def _without_exponent(number: bytes) -> bytes:
    exponent = number.lower().partition(b"e")[2]
    return format(Decimal(number.decode()), "f").encode() if 0 < len(exponent) <= 3 else number
