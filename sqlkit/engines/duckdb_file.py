"""Share a DuckDB file between processes, although only one at a time can have it open."""

import glob
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import duckdb
import msgspec
from filelock import FileLock
from sqlglot import exp

from sqlkit.engines.fair_lock import FairLock
from sqlkit.project.locks import DUCKDB_FILE_LOCKS, file_lock, wait_for
from sqlkit.project.restore_swap import await_restore
from sqlkit.project.stores import require_known_format
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import named_statements

WAREHOUSE_FORMAT = 2
FILE_NAME = "sqlkit_warehouse.duckdb"
STATEMENTS = named_statements(Path(__file__).with_name("duckdb.sql"))
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# The rest is for Python, for files that are being read, and for what DuckDB does not count.
_ENGINE_MEMORY_SHARE = 0.4


class TableVersions:
    """A token for each table, which is dropped when the table is written.

    The tokens are cached with the file's stamp at closing. Another stamp at the next opening means that some
    other program has written the file, or that sqlkit has crashed, so none of them holds.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cache = path.parents[2] / "cache" / f"versions.{path.parent.name}.json"
        self._tokens: dict[str, str] = {}
        self._saved = b""

    def of(self, table: str) -> str:
        return self._tokens.setdefault(table, secrets.token_hex(8))

    def forget(self, table: str) -> None:
        self._tokens.pop(table, None)

    def load(self) -> None:
        self._tokens, self._saved = {}, b""
        with suppress(OSError, msgspec.DecodeError):
            self._saved = self._cache.read_bytes()
            stamp, tokens = msgspec.json.decode(self._saved, type=tuple[str, dict[str, str]])
            self._tokens = tokens if stamp == self._stamp() else {}

    def save(self) -> None:
        with suppress(OSError):
            if (self._tokens or self._saved) and (
                content := msgspec.json.encode((self._stamp(), self._tokens))
            ) != self._saved:
                self._cache.parent.mkdir(exist_ok=True)
                self._cache.write_bytes(content)

    def _stamp(self) -> str:
        log = self._path.with_name(f"{self._path.name}.wal")
        files = [path.stat() for path in (self._path, log) if path.exists()]
        return repr(
            [duckdb.__version__, *((f.st_ino, f.st_size, f.st_mtime_ns, f.st_ctime_ns) for f in files)]
        )


class SharedFile:
    """One process's handle on a DuckDB file. The file is open only while some thread has a cursor."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._mutex = threading.Lock()
        self._users = 0
        queue_lock, self._owner_lock = duckdb_file_locks(path.parent)
        self._queue_lock = FairLock(queue_lock)
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._thread = threading.local()
        self._modified_at_close: int | None = None
        self.versions = TableVersions(path)
        self.memory_gb: float | None = None
        """The memory limit of the whole process. It applies from the next time that the file is opened."""

    def require_not_newer(self) -> None:
        """Refuse a file in a newer format. Skip the check if it would wait, or if we were the last user."""
        if not self._users and _modified_time(self._path) not in (None, self._modified_at_close):
            with suppress(_BusyError, duckdb.Error), self.cursor(_give_up):
                pass

    @contextmanager
    def cursor(self, while_waiting: Callable[[], None]) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a cursor on the file. `while_waiting` is polled, and may raise to give up."""
        depth = getattr(self._thread, "depth", 0)
        cursor = self._join(while_waiting) if depth else self._queue_and_join(while_waiting)
        self._thread.depth = depth + 1
        try:
            with closing(cursor):
                yield cursor
        finally:
            self._thread.depth = depth
            self._leave()

    def _queue_and_join(self, while_waiting: Callable[[], None]) -> duckdb.DuckDBPyConnection:
        # A process that waits for the file holds the queue lock, so the owner cannot keep the file for ever.
        with self._queue_lock.acquire(while_waiting):
            return self._join(while_waiting)

    def _join(self, while_waiting: Callable[[], None]) -> duckdb.DuckDBPyConnection:
        with self._mutex:
            if self._connection is None:
                wait_for(self._owner_lock, while_waiting)
                try:
                    self._connection = self._open()
                except BaseException:
                    self._owner_lock.release()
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
                    self._modified_at_close = _modified_time(self._path)
                    self.versions.save()
                finally:
                    self._owner_lock.release()

    def _open(self) -> duckdb.DuckDBPyConnection:
        # We may have been waiting for a restore that was then killed.
        await_restore(self._path.parents[3])
        connection = _instance(self._path, os.getpid(), self.memory_gb)
        self.versions.load()
        try:
            connection.execute(exp.Attach(this=build.literal(str(self._path))).sql("duckdb"))
            with connection.cursor().execute(STATEMENTS["use"]) as cursor:
                try:
                    [(version,)] = cursor.execute(STATEMENTS["format"]).fetchall()
                    require_known_format("The embedded warehouse", version, WAREHOUSE_FORMAT)
                    if version < WAREHOUSE_FORMAT:
                        cursor.execute(STATEMENTS["upgrade"])
                except duckdb.CatalogException:
                    cursor.execute(STATEMENTS["create_meta"])
        except BaseException:
            _discard(connection)
            raise
        return connection

    def _detach(self, connection: duckdb.DuckDBPyConnection) -> None:
        reusable = False
        try:
            # If detaching fails, closing releases the file too, even after a fatal error.
            with suppress(duckdb.Error):
                connection.execute(STATEMENTS["detach"])
                # An instance that has spilled deletes that folder when it closes. So it must close now,
                # while this process still holds the lock.
                reusable = not _spill_folder(self._path).exists()
        finally:
            if not reusable:
                _discard(connection)


class _BusyError(Exception):
    pass


def _give_up() -> None:
    raise _BusyError


def _modified_time(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def duckdb_file_locks(folder: Path) -> list[FileLock]:
    """Return a warehouse folder's queue lock, and the lock of the process that has its file open."""
    return [file_lock(folder, name) for name in DUCKDB_FILE_LOCKS]


@lru_cache(maxsize=2)
def _instance(path: Path, process: int, memory_gb: float | None) -> duckdb.DuckDBPyConnection:
    """Return a DuckDB instance that can access only this file's folder.

    It is cached, since starting one takes far longer than attaching the file. A forked `process` needs its
    own instance, because it inherits no threads.
    """
    options = {"temp_directory": str(_spill_folder(path))}
    if memory_gb:
        options["memory_limit"] = f"{memory_gb * _ENGINE_MEMORY_SHARE * 1000:.0f}MB"
    connection = duckdb.connect(config={**_OFFLINE, "python_enable_replacements": False, **options})
    # A file is read by a pattern, and DuckDB checks both that and the path.
    connection.execute(STATEMENTS["allow"], [[str(path.parent), glob.escape(str(path.parent))]])
    return connection.execute(STATEMENTS["configure"])


def _discard(connection: duckdb.DuckDBPyConnection) -> None:
    _instance.cache_clear()
    connection.close()


def _spill_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.tmp")


_files: dict[Path, SharedFile] = {}


def shared_file(path: Path) -> SharedFile:
    return _files.get(path) or _files.setdefault(path, SharedFile(path))
