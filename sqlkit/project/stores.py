"""Open sqlkit's own SQLite and JSON files, and refuse those that a newer sqlkit has written."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from sqlkit.errors import Error, InputError, RefusedError

T = TypeVar("T")
_BUSY_SECONDS = 60


def require_known_format(what: str, found: int, known: int) -> None:
    if found > known:
        raise RefusedError(
            f"{what} is in format {found}, from a newer sqlkit; this one reads format {known}. "
            "Upgrade sqlkit. Nothing was changed."
        )


@dataclass(frozen=True)
class SqliteFile:
    """One of sqlkit's SQLite files: the ledger, or the record of schedules, versions or queries."""

    title: str
    """The name that messages start with, such as "The ledger"."""
    path: Path
    format: int
    """The format that this release writes. The file has its own in `user_version`."""
    upgrades: Mapping[int, str]
    """For each format, the script that brings an older or empty file to it."""

    def connect(
        self, in_memory: bool = False, upgrade_lock: AbstractContextManager[object] | None = None
    ) -> sqlite3.Connection:
        """Open the file in autocommit mode, and create or upgrade its tables if needed."""
        place = ":memory:" if in_memory else self.path
        with self.reporting_errors():
            database = sqlite3.connect(
                place, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                if self._read_format(database) < self.format:
                    with upgrade_lock or nullcontext():
                        self._upgrade(database)
            except BaseException:
                database.close()
                raise
        return database

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turn SQLite's errors into one that names this file."""
        try:
            yield
        except sqlite3.Error as error:
            raise Error(f"{self.title}, {self.path}, cannot be used: {error}.") from error

    def _read_format(self, database: sqlite3.Connection) -> int:
        [(version,)] = database.execute("pragma user_version").fetchall()
        require_known_format(self.title, version, self.format)
        return version

    def _upgrade(self, database: sqlite3.Connection) -> None:
        # Another process may have upgraded the file while this one waited for the lock.
        current = self._read_format(database)
        for version, script in sorted(self.upgrades.items()):
            if current < version:
                database.executescript(script)


class _JsonHeader(msgspec.Struct):
    format: int


def read_json_file(path: Path, shape: type[T], known_format: int, description: str) -> T | None:
    """Decode a JSON file that has a `format` field. Return None if there is no such file."""
    try:
        content = path.read_bytes()
        require_known_format(str(path), msgspec.json.decode(content, type=_JsonHeader).format, known_format)
        return msgspec.json.decode(content, type=shape)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}, {description}, is damaged: {error}.") from error
