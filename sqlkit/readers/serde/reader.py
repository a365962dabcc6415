"""From files to lines, and from lines to rows by the table's SerDe."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.project.redaction import redacting, redacting_only
from sqlkit.readers.file_bytes import MB, read_bytes
from sqlkit.readers.serde.data_files import HiveRows, data_files
from sqlkit.readers.serde.hive_values import NeedsNanoseconds
from sqlkit.readers.serde.json_lines import JsonReader
from sqlkit.readers.serde.read_warnings import Place, Tally
from sqlkit.readers.serde.text_lines import TextReader
from sqlkit.sql.tables import Column, Table, sensitive_columns, with_nanoseconds

_BLOCK = MB
_COMPRESSED = (".bz2", ".deflate", ".lz4", ".lzo", ".snappy", ".zst", ".zip", ".xz")
_OTHER_FORMATS = {
    b"PAR1\x15": "a Parquet file",
    b"ORC\n": "an ORC file",
    b"SEQ\x06": "a sequence file",
    b"RCF\x01": "an RC file",
    b"Obj\x01\x04": "an Avro file",
    b"PK\x03\x04": "a workbook or a zip file",
}


class _Reader(Protocol):
    def records(self, lines: pa.Array, place: Place) -> Any: ...

    def column(self, records: Any, position: int, column: Column, place: Place) -> pa.Array: ...


class _Widen(Exception):
    """Names a column that must hold nanoseconds."""


def read(paths: Sequence[Path], table: Table, settings: Mapping[str, str], base: Path | None) -> HiveRows:
    files = [file for path in paths for file in (data_files(path) if path.is_dir() else [path])]
    while True:
        try:
            return _read(files, table, _reader(table, settings), base)
        except _Widen as widen:
            table = with_nanoseconds(table, widen.args)


def name_from(base: Path, file: Path) -> str:
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()


def _reader(table: Table, settings: Mapping[str, str]) -> _Reader:
    if table.setting("timestamp.formats") and any(
        "timestamp" in c.formatted_type for c in table.file_columns
    ):
        raise InputError(
            f"{table.short_name}: timestamp.formats is not supported. Read such times as strings."
        )
    if table.stored_as == "json":
        return JsonReader(table)
    if table.stored_as != "textfile" or table.serde:
        how = f"has the SerDe {table.serde}" if table.serde else f"is stored as {table.stored_as}"
        raise InputError(
            f"{table.short_name} {how}, and only the files of delimited text tables and JSON tables can be "
            "read here. Load the file into such a table and insert from it, or use `sqlkit load`."
        )
    return TextReader(table, settings)


def _read(files: Sequence[Path], table: Table, reader: _Reader, base: Path | None) -> HiveRows:
    columns, tally = table.file_columns, Tally()
    schema, spellings = pa.schema((c.name, c.type) for c in columns), [c.formatted_type for c in columns]
    batches, counts, sensitive = [], {}, sensitive_columns(table)
    for file in files:
        name = name_from(base, file) if base else file.name
        counts[file] = 0
        for lines, numbers in _lines(_content(file, table), table):
            place = Place(tally, name, numbers)
            with redacting(lambda: sensitive):
                records, arrays = reader.records(lines, place), []
            for n, column in enumerate(columns):
                try:
                    within = place.in_column(column.name, spellings[n], column.name in sensitive)
                    with redacting(lambda: sensitive), redacting_only(column.name):
                        arrays.append(reader.column(records, n, column, within))
                except NeedsNanoseconds:
                    raise _Widen(column.name) from None
            batches.append(pa.record_batch(arrays, schema=schema))
            counts[file] += len(lines)
    return HiveRows(pa.Table.from_batches(batches, schema), tally.notes(), table, tally.bad_values, counts)


def _content(file: Path, table: Table) -> bytes:
    """As UTF-8, with a line feed after each line."""
    if file.suffix in _COMPRESSED:
        raise InputError(
            f"{file.name} is compressed in a way that cannot be read here. Unpack it, or gzip it."
        )
    data = read_bytes(file)
    if other := next((what for start, what in _OTHER_FORMATS.items() if data.startswith(start)), None):
        raise InputError(f"{file.name} is {other}, but {table.short_name} holds text. Use `sqlkit load`.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in data[:100]:
        raise InputError(f"{file.name} is UTF-16 text, which Hive would garble. Save it as UTF-8.")
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if table.stored_as != "json" and (encoding := table.setting("serialization.encoding")):
        data = _recoded(data, encoding, table)
    return data + b"\n" if data and not data.endswith(b"\n") else data


def _recoded(data: bytes, encoding: str, table: Table) -> bytes:
    try:
        if "\n".encode(encoding) == b"\n":
            return data.decode(encoding, "replace").encode()
    except LookupError:
        pass
    raise InputError(
        f"{table.short_name}: its files cannot be read in the serialization.encoding {encoding}."
    )


def _lines(data: bytes, table: Table) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Blocks of lines, with their numbers."""
    header, footer = (int(table.properties.get(f"skip.{end}.line.count", 0)) for end in ("header", "footer"))
    start, first, last = 0, 1, data.count(b"\n") - footer
    while start < len(data):
        end = data.index(b"\n", min(start + _BLOCK, len(data) - 1))
        lines = pc.split_pattern(pa.array([data[start:end]], pa.binary()), b"\n").flatten()
        numbers = pa.arange(first, first + len(lines))
        start, first = end + 1, first + len(lines)
        kept = pc.and_(pc.greater(numbers, header), pc.less_equal(numbers, last))
        if table.stored_as == "json":
            kept = pc.and_(kept, pc.match_substring_regex(lines, r"\S"))
        yield (lines, numbers) if not kept.false_count else (lines.filter(kept), numbers.filter(kept))
