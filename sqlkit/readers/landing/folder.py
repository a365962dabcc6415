"""An external table's folder, with an index of the dates in each file."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec
import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.readers.file_bytes import MB, THREADS
from sqlkit.readers.options import FileRows
from sqlkit.sql.tables import FILE_COLUMN, Table

_FORMAT = 2
_GROUP_BYTES = 2 * MB
Stamp = tuple[int, int, int, int]
_Stamps = dict[str, Stamp]


def file_stamp(facts: os.stat_result) -> Stamp:
    """It starts with a file's size. `cp -p`, tar and rsync can keep that and its time, but not the rest."""
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino


@dataclass(frozen=True)
class LandingFile:
    name: str
    size: int
    rows: int = 0
    """Rows at the level of the table's `sqlkit.file.date`; responses, if it has none."""
    first: date | None = None
    last: date | None = None
    years: frozenset[int] = frozenset()
    error: str | None = None

    @classmethod
    def of(
        cls, name: str, size: int, rows: int, spans: tuple[tuple[date, date], ...], error: str | None = None
    ) -> "LandingFile":
        days = [day for span in spans for day in span]
        years = frozenset(day.year for day in days)
        return cls(name, size, rows, min(days, default=None), max(days, default=None), years, error)


class _Entry(msgspec.Struct, array_like=True):
    stamp: Stamp
    rows: int = 0
    spans: tuple[tuple[date, date], ...] = ()
    """The first and last date in each year."""
    undated: bool = True
    error: str | None = None

    def touches(self, first: date | None, last: date | None) -> bool:
        return self.undated or any(a <= (last or a) and b >= (first or b) for a, b in self.spans)


class _Index(msgspec.Struct):
    format: int
    table: str
    files: dict[str, _Entry]


class Landing:
    def __init__(self, folder: Path, table: Table, index_path: Path) -> None:
        self.folder, self.table, self.index_path = folder, table, index_path
        self._date = table.properties.get("sqlkit.file.date", "")
        self._shape = _digest([[f"{c.name} {c.type}" for c in table.columns], self._date])

    def files(self) -> list[Path]:
        return [self.folder / name for name in self._stamps()]

    def signature(self) -> str:
        return _digest(self._stamps())

    def read(self, first: date | None = None, last: date | None = None) -> FileRows:
        """The responses of every file that may have rows from `first` to `last`."""
        from sqlkit.readers.landing import json_files

        stamps = self._stamps()
        index = self._load(stamps)
        wanted = {n: stamp for n, stamp in stamps.items() if n not in index or index[n].touches(first, last)}
        parts, names, unknown = [], [], set()
        for name, entry, rows, keys in self._scan(wanted, index):
            if entry.error:
                raise InputError(entry.error)
            if entry.touches(first, last):
                parts.append(rows)
                names += [_printable(name)] * len(rows)
                unknown |= keys
        kind = pa.struct(self.table.schema)
        columns = pa.chunked_array(_joined(parts), kind).flatten()
        schema = self.table.schema.append(pa.field(FILE_COLUMN, pa.string()))
        return FileRows(
            pa.Table.from_arrays([*columns, pa.array(names, pa.string())], schema=schema),
            json_files.unknown_notes(self.table.location or self.folder.name, self.table, unknown),
        )

    def describe(self) -> list[LandingFile]:
        stamps = self._stamps()
        index = self._load(stamps)
        for _ in self._scan({name: stamp for name, stamp in stamps.items() if name not in index}, index):
            pass
        entries = ((name, size, index[name]) for name, (size, *_) in stamps.items())
        return [LandingFile.of(name, size, e.rows, e.spans, e.error) for name, size, e in entries]

    def _stamps(self) -> _Stamps:
        """Each file's stamp, by name. Hive passes over names that start with . or _ too."""
        stamps = {}
        try:
            with os.scandir(self.folder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        if not entry.name.startswith((".", "_")) and entry.is_file():
                            stamps[entry.name] = file_stamp(entry.stat())
        except FileNotFoundError:
            pass
        except OSError as error:
            raise InputError(f"The folder {self.folder} cannot be read: {error.strerror}.") from None
        return dict(sorted(stamps.items()))

    def _scan(
        self, stamps: _Stamps, index: dict[str, _Entry]
    ) -> Iterator[tuple[str, _Entry, pa.Array, set[str]]]:
        """Read files in order, and add what is learnt to the index, even if the caller stops early."""
        before = dict(index)
        pool = ThreadPoolExecutor(THREADS)
        try:
            for found in pool.map(self._read_group, _groups(stamps)):
                index.update((name, entry) for name, entry, *_ in found)
                yield from found
        finally:
            pool.shutdown(cancel_futures=True)
            if index != before:
                self._save(index)

    def _read_group(self, stamps: _Stamps) -> list[tuple[str, _Entry, pa.Array, set[str]]]:
        from sqlkit.readers.landing import json_files

        path = json_files.field_path(self.table, self._date) if self._date else []
        try:
            parts, unknown = json_files.read([self.folder / name for name in stamps], self.table)
        except InputError as error:
            if len(stamps) > 1:
                return [found for name in stamps for found in self._read_group({name: stamps[name]})]
            return [(name, _Entry(stamp, error=str(error)), None, set()) for name, stamp in stamps.items()]
        return [
            (name, _Entry(stamp, *json_files.date_spans(rows, path)), rows, unknown)
            for (name, stamp), rows in zip(stamps.items(), parts, strict=True)
        ]

    def _load(self, stamps: _Stamps) -> dict[str, _Entry]:
        with suppress(OSError, ValueError, msgspec.DecodeError):
            index = msgspec.json.decode(self.index_path.read_bytes(), type=_Index)
            if (index.format, index.table) == (_FORMAT, self._shape):
                return {name: entry for name, entry in index.files.items() if stamps.get(name) == entry.stamp}
        return {}

    def _save(self, files: dict[str, _Entry]) -> None:
        files = {name: entry for name, entry in files.items() if name == _printable(name)}
        # Only a cache: a read-only or full disk must not fail a read.
        with suppress(OSError, UnicodeError):
            self.index_path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.index_path.parent) as scratch:
                new = Path(scratch, "index")
                new.write_bytes(msgspec.json.encode(_Index(_FORMAT, self._shape, files)))
                new.replace(self.index_path)


def _groups(stamps: _Stamps) -> Iterator[_Stamps]:
    group: _Stamps = {}
    size = 0
    for name, stamp in stamps.items():
        size += stamp[0] * (10 if name.endswith(".gz") else 1)
        group[name] = stamp
        if size >= _GROUP_BYTES:
            yield group
            group, size = {}, 0
    if group:
        yield group


def _joined(parts: list[pa.Array]) -> list[pa.Array]:
    """Thousands of tiny chunks would slow the engine down."""
    return (
        [pa.concat_arrays(parts[i : i + 256]) for i in range(0, len(parts), 256)]
        if len(parts) > 512
        else parts
    )


def _printable(name: str) -> str:
    """A name that another system wrote may not be Unicode."""
    return name.encode(errors="backslashreplace").decode()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
