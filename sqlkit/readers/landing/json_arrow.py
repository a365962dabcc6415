"""Large JSON as Arrow structs, without a Python object for each value."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from sqlkit.project.redaction import with_redaction
from sqlkit.readers.cells import BadValue, Style
from sqlkit.readers.file_bytes import MB, THREADS
from sqlkit.readers.formats.json_rows import DECODER
from sqlkit.readers.headers import Names
from sqlkit.readers.values import convert

BATCH_BYTES = 4 * MB
Json = bytes | msgspec.Raw


class _Irregular(Exception):
    """Arrow's reading cannot be used; the exact reader must decide."""


def read(texts: Sequence[Json], kind: pa.DataType, style: Style, path: str = "") -> pa.Array:
    """Each of `texts`, which is valid JSON, as a struct of type `kind`."""

    def part(span: slice) -> pa.Array:
        try:
            if len(texts[span.start]) > BATCH_BYTES:
                return _cut_up(texts[span.start], kind, style, path)
            return _batch(texts[span], kind, style, path)
        except BadValue as bad:
            bad.index += span.start
            raise

    spans = list(_batches(texts))
    if len(spans) == 1:
        return part(spans[0])
    with ThreadPoolExecutor(THREADS) as pool:
        return pa.chunked_array(list(pool.map(with_redaction(part), spans)), kind).combine_chunks()


def _batches(texts: Sequence[Json]) -> Iterator[slice]:
    start = size = 0
    for number, text in enumerate(texts):
        size += len(text)
        if size > BATCH_BYTES and number > start:
            yield slice(start, number)
            start, size = number, len(text)
    if texts:
        yield slice(start, len(texts))


def _cut_up(text: Json, kind: pa.DataType, style: Style, path: str) -> pa.Array:
    """One huge object: its lists of structs are read in batches, which keeps memory down."""
    names, lists = Names(kind.names), {}
    try:
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        known = [name for name in map(names.find, members) if name]
        for key in list(members):
            inner = (
                kind.field(name).type if (name := names.find(key)) and known.count(name) == 1 else pa.null()
            )
            if (
                name
                and pa.types.is_list(inner)
                and pa.types.is_struct(inner.value_type)
                and len(members[key]) > 4
            ):
                items = msgspec.json.decode(members.pop(key), type=list[msgspec.Raw])
                with convert.under(name), convert.within([0, len(items)]):
                    rows = read(items, inner.value_type, style, f"{path}.{name}")
                lists[name] = pa.ListArray.from_arrays([0, len(rows)], rows, inner)
    except msgspec.DecodeError:
        return _batch([text], kind, style, path)
    rest = _batch([msgspec.json.encode(members)], kind, style, path)
    return pa.StructArray.from_arrays(
        [lists.get(name, rest.field(name)) for name in kind.names], fields=list(kind)
    )


def _batch(texts: Sequence[Json], kind: pa.DataType, style: Style, path: str) -> pa.Array:
    data = b"\n".join(texts)
    # Arrow takes only objects. It tries the table's keys, then the file's.
    for unexpected in ("error", "infer") if all(memoryview(text)[0] == ord("{") for text in texts) else ():
        wire = _wire(kind, _sample(texts[0], kind) if unexpected == "infer" else None)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, _Irregular, BadValue):
            parsed = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(
                    explicit_schema=pa.schema(wire),
                    newlines_in_values=True,
                    unexpected_field_behavior=unexpected,
                ),
            )
            return _fit(parsed.to_struct_array().combine_chunks(), kind, style, path)
    return convert.to_type([DECODER.decode(bytes(text).decode()) for text in texts], kind, style, path)


def _sample(text: Json, kind: pa.DataType) -> Any:
    """The keys of an object and of the first item in each of its lists."""
    with suppress(msgspec.DecodeError):
        if pa.types.is_list(kind):
            return next(
                (_sample(t, kind.value_type) for t in msgspec.json.decode(text, type=list[msgspec.Raw])), None
            )
        if pa.types.is_struct(kind):
            names = Names(kind.names)
            members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            return {
                name: (key, _sample(raw, kind.field(name).type))
                for key, raw in members.items()
                if (name := names.find(key))
            }
        return memoryview(text)[0] == ord('"')
    return None


def _wire(kind: pa.DataType, sample: Any) -> pa.DataType:
    """The type for Arrow to parse: keys as the file spells them, and text where we do the reading."""
    if pa.types.is_struct(kind):
        spelt = [(f.type, *(sample or {}).get(f.name, (f.name, None))) for f in kind]
        return pa.struct((key, _wire(inner, below)) for inner, key, below in spelt)
    if pa.types.is_list(kind):
        return pa.list_(_wire(kind.value_type, sample))
    native = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return kind if native and not sample else pa.string()


def _fit(array: pa.Array, kind: pa.DataType, style: Style, path: str) -> pa.Array:
    if pa.types.is_struct(kind):
        # Arrow puts the keys that it was not told of last.
        names, extra = Names(kind.names), array.type.names[kind.num_fields :]
        if any(map(names.find, extra)):
            raise _Irregular
        style.unknown.update(f"{path}.{key}".lstrip(".") for key in extra)
        children = [_fit(array.field(i), f.type, style, f"{path}.{f.name}") for i, f in enumerate(kind)]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
    if pa.types.is_list(kind):
        items = _fit(array.values, kind.value_type, style, path)
        return pa.ListArray.from_arrays(array.offsets, items, kind, mask=array.is_null())
    if pa.types.is_floating(array.type) and not pc.all(pc.is_finite(array), min_count=0).as_py():
        raise _Irregular
    return convert.to_type(array, kind, style, path)
