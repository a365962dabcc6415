"""Locks between processes. The system frees them when their holder dies."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

PAUSE_SECONDS = 0.2
"""How long a waiter takes to notice that it is cancelled."""


def file_lock(state_folder: Path, name: str) -> FileLock:
    return FileLock(state_folder / "locks" / quote(name, safe=""), thread_local=False)


def try_lock(lock: FileLock, seconds: float = 0) -> bool:
    try:
        lock.acquire(timeout=seconds, poll_interval=0.005)
    except Timeout:
        return False
    return True


def wait_for(lock: FileLock, while_waiting: Callable[[], None]) -> None:
    """Acquire `lock`, unless `while_waiting` raises first."""
    while not try_lock(lock, PAUSE_SECONDS):
        while_waiting()


def hold_all(held: ExitStack, locks: Iterable[FileLock], seconds: float) -> FileLock | None:
    """Acquire them in order, until `held` is closed. Gives the first that was not free in time."""
    deadline = time.monotonic() + seconds
    for lock in locks:
        if not try_lock(lock, max(deadline - time.monotonic(), 0)):
            return lock
        held.callback(lock.release)
    return None
