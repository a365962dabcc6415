"""Take turns with other processes on a DuckDB file, which only one of them can have open."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import duckdb
from filelock import FileLock
from sqlglot import exp

from sqlkit.engines.fair_lock import FairLock
from sqlkit.project.locks import DUCKDB_FILE_LOCKS, file_lock, wait_for
from sqlkit.project.restore_swap import await_restore
from sqlkit.project.stores import require_known_format
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import named_statements

WAREHOUSE_FORMAT = 1
FILE_NAME = "sqlkit_warehouse.duckdb"
STATEMENTS = named_statements(Path(__file__).with_name("duckdb.sql"))
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# The rest is for Python, for files that are being read, and for what DuckDB does not count.
_ENGINES_SHARE = 0.4


class SharedFile:
    """One counted handle per process, open only while a thread uses it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._mutex = threading.Lock()
        self._users = 0
        turnstile, self._owner = duckdb_file_locks(path.parent)
        self._line = FairLock(turnstile)
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._thread = threading.local()
        self._left_at: int | None = None
        self.memory_gb: float | None = None
        """For the whole process. It applies from the next time that the file is opened."""

    def require_not_newer(self) -> None:
        """Look before anything else is changed, unless that means waiting, or we were its last user."""
        if not self._users and _modified(self._path) not in (None, self._left_at):
            with suppress(_BusyError, duckdb.Error), self.cursor(_give_up):
                pass

    @contextmanager
    def cursor(self, while_waiting: Callable[[], None]) -> Iterator[duckdb.DuckDBPyConnection]:
        depth = getattr(self._thread, "depth", 0)
        cursor = self._join(while_waiting) if depth else self._queue(while_waiting)
        self._thread.depth = depth + 1
        try:
            with closing(cursor):
                yield cursor
        finally:
            self._thread.depth = depth
            self._leave()

    def _queue(self, while_waiting: Callable[[], None]) -> duckdb.DuckDBPyConnection:
        # Whoever waits for the file holds the turnstile, so its owner cannot keep it busy for ever.
        with self._line.passing(while_waiting):
            return self._join(while_waiting)

    def _join(self, while_waiting: Callable[[], None]) -> duckdb.DuckDBPyConnection:
        with self._mutex:
            if self._connection is None:
                wait_for(self._owner, while_waiting)
                try:
                    self._connection = self._open()
                except BaseException:
                    self._owner.release()
                    raise
            cursor = self._connection.cursor().execute(STATEMENTS["use"])
            self._users += 1
            return cursor

    def _leave(self) -> None:
        with self._mutex:
            self._users -= 1
            if self._users == 0 and self._connection is not None:
                connection, self._connection = self._connection, None
                try:
                    self._detach(connection)
                    self._left_at = _modified(self._path)
                finally:
                    self._owner.release()

    def _open(self) -> duckdb.DuckDBPyConnection:
        # We may have been waiting for a restore that was then killed.
        await_restore(self._path.parents[3])
        connection = _instance(self._path, os.getpid(), self.memory_gb)
        try:
            connection.execute(exp.Attach(this=build.literal(str(self._path))).sql("duckdb"))
            with connection.cursor().execute(STATEMENTS["use"]) as cursor:
                try:
                    [(found,)] = cursor.execute(STATEMENTS["format"]).fetchall()
                    require_known_format("The embedded warehouse", found, WAREHOUSE_FORMAT)
                except duckdb.CatalogException:
                    cursor.execute(STATEMENTS["create_meta"])
        except BaseException:
            _discard(connection)
            raise
        return connection

    def _detach(self, connection: duckdb.DuckDBPyConnection) -> None:
        reusable = False
        try:
            # Closing lets go of the file as well, even after a fatal error.
            with suppress(duckdb.Error):
                connection.execute(STATEMENTS["detach"])
                # An instance that has spilled clears that folder when it ends, so it must end in its turn.
                reusable = not _spill_folder(self._path).exists()
        finally:
            if not reusable:
                _discard(connection)


class _BusyError(Exception):
    pass


def _give_up() -> None:
    raise _BusyError


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def duckdb_file_locks(folder: Path) -> list[FileLock]:
    """The turnstile of a warehouse's folder, and the lock of whoever has its file open."""
    return [file_lock(folder, name) for name in DUCKDB_FILE_LOCKS]


@lru_cache(maxsize=2)
def _instance(path: Path, process: int, memory_gb: float | None) -> duckdb.DuckDBPyConnection:
    """A DuckDB that can reach this file alone. Starting one takes far longer than attaching the file.

    A forked `process` needs its own, as it inherits no threads.
    """
    spilling = {"temp_directory": str(_spill_folder(path))}
    if memory_gb:
        spilling["memory_limit"] = f"{memory_gb * _ENGINES_SHARE * 1000:.0f}MB"
    connection = duckdb.connect(config={**_OFFLINE, "python_enable_replacements": False, **spilling})
    connection.execute(STATEMENTS["allow"], [[str(path.parent)]])
    return connection.execute(STATEMENTS["configure"])


def _discard(connection: duckdb.DuckDBPyConnection) -> None:
    _instance.cache_clear()
    connection.close()


def _spill_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.tmp")


_files: dict[Path, SharedFile] = {}


def shared_file(path: Path) -> SharedFile:
    return _files.setdefault(path, SharedFile(path))
