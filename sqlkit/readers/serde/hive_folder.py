"""The folders of an external table whose files are read by Hive's SerDe."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.readers.file_bytes import HIDDEN_PREFIXES
from sqlkit.readers.landing.folder import LandingFile, file_stamp
from sqlkit.readers.options import FileRows, ReadOptions
from sqlkit.readers.serde import hive_values, reader
from sqlkit.readers.serde.read_warnings import ValueSource, WarningCounter
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import FILE_COLUMN, Table

_ANY_YEAR = frozenset(range(date.min.year, date.max.year + 1))


class HiveFolder:
    """An external table's folders. It has the methods of `Landing`, but does not know its files' dates."""

    def __init__(self, folder: Path, table: Table, partitions: Mapping[Partition, Path]) -> None:
        self.folder, self.table, self._partitions = folder, table, partitions

    def signature(self) -> str:
        stamps = []
        for partition, file in self._files():
            with suppress(FileNotFoundError):
                stamps.append((partition, self._name(file), file_stamp(file.stat())))
        return hashlib.sha256(ascii(stamps).encode()).hexdigest()[:32]

    def describe(self) -> list[LandingFile]:
        return [
            LandingFile(self._name(file), file.stat().st_size, 0, date.min, date.max, _ANY_YEAR)
            for _, file in self._files()
        ]

    def read(self, first: date | None = None, last: date | None = None) -> FileRows:
        files = self._files()
        result = reader.read([file for _, file in files], self.table, {}, self.folder)
        numbers = [pa.repeat(pa.scalar(n, pa.int32()), result.counts[f]) for n, (_, f) in enumerate(files)]
        rows, origins = result.rows, pa.chunked_array(numbers, pa.int32())
        for position, column in enumerate(map(self.table.column, self.table.partition_by)):
            texts = pa.array([partition[position] for partition, _ in files], pa.binary())
            unreported = ValueSource(WarningCounter(), "", pa.repeat(0, len(files)))
            values = hive_values.convert(texts, column.hive_type, column.type, unreported)
            rows = rows.append_column(column.name, values.take(origins))
        names = [self._name(file).encode(errors="backslashreplace") for _, file in files]
        rows = rows.append_column(FILE_COLUMN, pa.array(names, pa.string()).take(origins))
        return FileRows(rows, [f"{self.table.short_name}: {note}" for note in result.notes])

    def _files(self) -> list[tuple[Partition, Path]]:
        return [
            (values, file)
            for values, folder in self._partitions.items()
            for file in reader.data_files(folder)
        ]

    def _name(self, file: Path) -> str:
        return reader.relative_name(self.folder, file)


def check(path: Path, table: Table, options: ReadOptions) -> FileRows:
    """Return the rows of a file that `sqlkit load` adds. Unlike LOAD DATA, this refuses bad values."""
    if table.partition_by:
        raise InputError(
            f"{table.short_name} has a folder for each partition. Put the file in the right one."
        )
    if path.name.startswith(HIDDEN_PREFIXES):
        raise InputError("Hive ignores names that start with . or _. Rename it.", file=path.name)
    if options != ReadOptions(header=options.header):
        raise InputError(
            f"{table.short_name} keeps files as they are, so no option for reading them applies."
        )
    result = reader.read([path], table, {}, None)
    if result.bad_values:
        raise InputError(
            f"{path.name} does not fit the ROW FORMAT of {table.short_name}, which keeps files as they are. "
            f"In that format: {' '.join(result.notes[:3])}"
        )
    return FileRows(result.rows, result.notes)
