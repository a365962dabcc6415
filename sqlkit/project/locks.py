"""File locks between processes, and the name of every lock. The system frees a lock when its holder dies.

The names are file names in .sqlkit/locks/. They must not change: two releases of sqlkit may run together.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

PAUSE_SECONDS = 0.2
"""How long a waiting thread takes to notice that it is cancelled."""

GATE_LOCK = "gate"
"""Held while a run is added to the ledger, and while a restore replaces the ledger."""
VERSIONS_LOCK = "versions"
"""Held while the file of tasks' versions and drafts is created."""
LEDGER_LOCK = "ledger"
"""Held while the ledger is created or upgraded."""
BACKUP_LOCK = "backup"
RESTORE_LOCK = "restore"
IMPORT_LOCK = "import"
"""Held while files of tables/, tasks/ or checks/ are written."""
DEMO_LOCK = "demo"
SAVED_QUERIES_LOCK = "saved queries"
DUCKDB_FILE_LOCKS = ("sqlkit_warehouse.turnstile", "sqlkit_warehouse.owner")
"""Held by the process that is next to open a DuckDB file, and by the one that has it open.

They are in the warehouse's own locks/ folder.
"""


def run_lock_name(run_id: int) -> str:
    """Name the lock that is held for as long as a process works on a run."""
    return f"run.{run_id}"


def backfill_lock_name(run_id: int) -> str:
    """Name the lock that a backfill of several tasks holds in place of a table's."""
    return f"backfill.{run_id}"


def is_run_lock(name: str) -> bool:
    """Return whether a lock belongs to one run or backfill. The run's id then follows the dot."""
    return name.startswith(("run.", "backfill."))


def table_lock_name(connection: str, table: str) -> str:
    """Name the lock that every writer of a stored table holds."""
    return f"table.{connection}.{table}"


def ddl_lock_name(connection: str, table: str) -> str:
    """Name the lock that a script holds while it creates a table."""
    return f"making.{connection}.{table}"


def script_lock_name(script_id: str) -> str:
    """Name the lock that a script holds for as long as it has temporary tables."""
    return f"script.{script_id}"


def metastore_lock_name(connection: str) -> str:
    """Name the lock that a script holds while it changes the `LocalMetastore`."""
    return f"made.{connection}"


def annotations_lock_name(connection: str) -> str:
    """Name the lock that is held while a column's role or an expected finding is saved."""
    return f"qa.{connection}"


def scheduler_lock_name(connection: str) -> str:
    """Name the lock of the process that fires a connection's schedules."""
    return f"schedules.{connection}"


def file_lock(state_folder: Path, name: str) -> FileLock:
    return FileLock(state_folder / "locks" / quote(name, safe=""), thread_local=False)


def try_lock(lock: FileLock, seconds: float = 0) -> bool:
    try:
        lock.acquire(timeout=seconds, poll_interval=0.005)
    except Timeout:
        return False
    return True


def wait_for(lock: FileLock, while_waiting: Callable[[], None]) -> None:
    """Acquire `lock`. `while_waiting` is polled, and may raise to give up."""
    while not try_lock(lock, PAUSE_SECONDS):
        while_waiting()


def acquire_all(stack: ExitStack, locks: Iterable[FileLock], seconds: float) -> FileLock | None:
    """Acquire the locks in order, until `stack` is closed. Return the first that was not free in time."""
    deadline = time.monotonic() + seconds
    for lock in locks:
        if not try_lock(lock, max(deadline - time.monotonic(), 0)):
            return lock
        stack.callback(lock.release)
    return None
