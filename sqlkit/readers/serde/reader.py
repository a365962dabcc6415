"""Find a table's files, split them into lines, and read the lines with the table's SerDe."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.project.redaction import redacting, redacting_only
from sqlkit.readers.file_bytes import HIDDEN_PREFIXES, MB, read_bytes
from sqlkit.readers.serde.hive_values import NeedsNanoseconds
from sqlkit.readers.serde.json_lines import JsonSerDe
from sqlkit.readers.serde.read_warnings import ValueSource, WarningCounter
from sqlkit.readers.serde.text_lines import TextSerDe
from sqlkit.sql.tables import Column, Table, sensitive_columns, with_nanoseconds

_BLOCK_BYTES = MB
_COMPRESSED = (".bz2", ".deflate", ".lz4", ".lzo", ".snappy", ".zst", ".zip", ".xz")
_OTHER_FORMATS = {
    b"PAR1\x15": "a Parquet file",
    b"\x89LZO\x00": "an LZO file",
    b"ORC\n": "an ORC file",
    b"SEQ\x06": "a sequence file",
    b"RCF\x01": "an RC file",
    b"Obj\x01\x04": "an Avro file",
    b"PK\x03\x04": "a workbook or a zip file",
}


class _SerDe(Protocol):
    """A SerDe: it splits lines into records, and converts one column of those records at a time."""

    def records(self, lines: pa.Array, source: ValueSource) -> Any: ...

    def column(self, records: Any, position: int, column: Column, source: ValueSource) -> pa.Array: ...


class _WidenColumn(Exception):
    """The column that this names must be widened to nanoseconds, and the files read again."""


@dataclass(frozen=True)
class HiveRows:
    """The rows that were read from a table's files, with the warnings about them."""

    rows: pa.Table
    """Has the `file_columns` of `table`."""
    notes: list[str]
    table: Table
    """The requested table, with its timestamps widened to nanoseconds where the files have them."""
    bad_values: int
    counts: Mapping[Path, int]
    """The number of rows of each file, in the order of reading."""


def data_files(folder: Path) -> list[Path]:
    """Return a folder's files by name, without the hidden ones. A missing folder has no files."""
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith(HIDDEN_PREFIXES))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    for path in paths:
        if path.is_dir():
            raise InputError(f"{folder.name} holds the folder {path.name}, but Hive reads only files there.")
        if path.is_symlink() and folder.resolve() not in path.resolve().parents:
            raise InputError(f"{path.name} is a link that leads out of {folder.name}. Copy the file there.")
    return paths


def read(paths: Sequence[Path], table: Table, settings: Mapping[str, str], base: Path | None) -> HiveRows:
    files = [file for path in paths for file in (data_files(path) if path.is_dir() else [path])]
    while True:
        try:
            return _read(files, table, _choose_serde(table, settings), base)
        except _WidenColumn as widen:
            table = with_nanoseconds(table, widen.args)


def relative_name(base: Path, file: Path) -> str:
    return (file.relative_to(base) if file.is_relative_to(base) else file).as_posix()


def _choose_serde(table: Table, settings: Mapping[str, str]) -> _SerDe:
    if table.setting("timestamp.formats") and any(
        "timestamp" in c.formatted_type for c in table.file_columns
    ):
        raise InputError(
            f"{table.short_name}: timestamp.formats is not supported. Read such times as strings."
        )
    if table.stored_as == "json":
        return JsonSerDe(table)
    if table.stored_as != "textfile" or table.serde:
        how = f"has the SerDe {table.serde}" if table.serde else f"is stored as {table.stored_as}"
        raise InputError(
            f"{table.short_name} {how}, and only the files of delimited text tables and JSON tables can be "
            "read here. Load the file into such a table and insert from it, or use `sqlkit load`."
        )
    return TextSerDe(table, settings)


def _read(files: Sequence[Path], table: Table, serde: _SerDe, base: Path | None) -> HiveRows:
    columns, warnings = table.file_columns, WarningCounter()
    schema, type_names = pa.schema((c.name, c.type) for c in columns), [c.formatted_type for c in columns]
    batches, counts, sensitive = [], {}, sensitive_columns(table)
    for file in files:
        name = relative_name(base, file) if base else file.name
        counts[file] = 0
        for lines, numbers in _line_blocks(_read_content(file, table), table):
            source = ValueSource(warnings, name, numbers)
            with redacting(lambda: sensitive):
                records, arrays = serde.records(lines, source), []
            for n, column in enumerate(columns):
                try:
                    column_source = source.for_column(column.name, type_names[n], column.name in sensitive)
                    with redacting(lambda: sensitive), redacting_only(column.name):
                        arrays.append(serde.column(records, n, column, column_source))
                except NeedsNanoseconds as error:
                    raise _WidenColumn(column.name) from error
            batches.append(pa.record_batch(arrays, schema=schema))
            counts[file] += len(lines)
    return HiveRows(
        pa.Table.from_batches(batches, schema), warnings.notes(), table, warnings.bad_values, counts
    )


def _read_content(file: Path, table: Table) -> bytes:
    """Return a file's content as UTF-8, with a line feed after each line."""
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
        data = _recode(data, encoding, table)
    return data + b"\n" if data and not data.endswith(b"\n") else data


def _recode(data: bytes, encoding: str, table: Table) -> bytes:
    try:
        if "\n".encode(encoding) == b"\n":
            return data.decode(encoding, "replace").encode()
    except LookupError:
        pass
    raise InputError(
        f"{table.short_name}: its files cannot be read in the serialization.encoding {encoding}."
    )


def _line_blocks(data: bytes, table: Table) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Yield blocks of lines with their line numbers, without the header and footer that the table skips."""
    header, footer = (int(table.properties.get(f"skip.{end}.line.count", 0)) for end in ("header", "footer"))
    start, first, last = 0, 1, data.count(b"\n") - footer
    while start < len(data):
        end = data.index(b"\n", min(start + _BLOCK_BYTES, len(data) - 1))
        lines = pc.split_pattern(pa.array([data[start:end]], pa.binary()), b"\n").flatten()
        numbers = pa.arange(first, first + len(lines))
        start, first = end + 1, first + len(lines)
        kept = pc.and_(pc.greater(numbers, header), pc.less_equal(numbers, last))
        if table.stored_as == "json":
            kept = pc.and_(kept, pc.match_substring_regex(lines, r"\S"))
        yield (lines, numbers) if not kept.false_count else (lines.filter(kept), numbers.filter(kept))
