"""Restore a backup: check it, wait until the workspace is idle, and swap it in."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from sqlkit.admin.backup import copy_workspace
from sqlkit.admin.backup_archive import unpack
from sqlkit.admin.backup_guards import (
    lock_warehouses,
    require_no_links,
    require_not_newer,
    require_readable,
    warehouse_names,
)
from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project.backup_manifest import SETTINGS_FILE, STATE_FOLDER, is_link, workspace_entries
from sqlkit.project.locks import GATE_LOCK, RESTORE_LOCK, acquire_all, file_lock, is_run_lock
from sqlkit.project.restore_swap import await_restore, between_restores, draft_folder, swap_in_draft
from sqlkit.runs.ledger import Ledger

PATIENCE_SECONDS = 30.0
_LOCK_SECONDS = 1.0


def restore(file: Path, root: Path, on_wait: Callable[[], None] = lambda: None) -> Path | None:
    """Restore a backup file, or a workspace folder. Return the folder that has the replaced files, if any."""
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    await_restore(root)
    with _workspace_or_new(root, file):
        require_no_links(root)
        require_not_newer(root)
        with (
            file_lock(root / STATE_FOLDER, RESTORE_LOCK),
            _unpack_draft(file, root, on_wait) as new,
            _lock_workspace(root, new, on_wait),
        ):
            with closing(Ledger(new / STATE_FOLDER)) as ledger:
                ledger.continue_from(*_ledger_counters(root))
            return swap_in_draft(root)


@contextmanager
def _workspace_or_new(root: Path, file: Path) -> Iterator[None]:
    """Refuse a folder that is neither a workspace nor empty. Clean up a new one if the restore fails."""
    is_new = not (root / SETTINGS_FILE).exists() and not (root / STATE_FOLDER).exists()
    if is_new and root.exists() and any(path != file.resolve() for path in root.glob("[!.]*")):
        raise InputError(f"{root} is neither a workspace nor empty. Name one, or a new folder, with -w.")
    created = root / STATE_FOLDER if root.exists() else root
    try:
        yield
    except BaseException:
        if is_new and not (root / STATE_FOLDER / "restoring").exists():
            shutil.rmtree(created, ignore_errors=True)
        raise


@contextmanager
def _unpack_draft(file: Path, root: Path, on_wait: Callable[[], None]) -> Iterator[Path]:
    """Unpack and check the backup in a draft folder, and yield that folder."""
    draft = draft_folder(root)
    shutil.rmtree(draft, ignore_errors=True)
    try:
        (new := draft / "new").mkdir(parents=True)
        if file.is_dir():
            copy_workspace(file.resolve(), new, on_wait)
        else:
            unpack(file, new)
        try:
            require_readable(new)
        except Error as error:
            raise type(error)(f"{file} cannot be restored. {str(error).replace(f'{new}/', '')}") from error
        _require_writable(root)
        yield new
    except OSError as error:
        raise Error(f"{file} was not restored: {error}. Nothing was changed.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _require_writable(root: Path) -> None:
    for folder in (root, *(root / name for name in workspace_entries(root) if not is_link(root, name))):
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise RefusedError(f"You may not write in {folder}. Nothing was changed.")


@contextmanager
def _lock_workspace(root: Path, new: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold every lock of the workspace, or refuse after `PATIENCE_SECONDS`.

    All locks are released between attempts, since a process that is at work may need one to finish.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with between_restores(root), ExitStack() as locks:
            if not (busy := _hold_every_lock(root / STATE_FOLDER, locks)):
                names = warehouse_names(root) | warehouse_names(new)
                if locks.enter_context(lock_warehouses(root, names, _LOCK_SECONDS)):
                    yield
                    return
        if time.monotonic() > deadline:
            raise RefusedError(
                f"The workspace is busy with {busy or 'a query'}. Let that end, or cancel it, and restore "
                "again. Nothing was changed."
            )
        on_wait()
        time.sleep(_LOCK_SECONDS / 4)


def _hold_every_lock(state_folder: Path, locks: ExitStack) -> str | None:
    """Acquire the workspace's locks. If another process holds one, return its description for a message."""
    names = {unquote(path.name) for path in state_folder.glob("locks/*")} - {GATE_LOCK, RESTORE_LOCK}
    run_locks = {name for name in names if is_run_lock(name)}
    # Every past run has a lock file, too many to hold. While we hold the gate lock, a free one stays free.
    for name in sorted(run_locks, reverse=True):
        with ExitStack() as probe:
            if acquire_all(probe, [file_lock(state_folder, name)], 0):
                return f"run {name.partition('.')[2]}"
    busy = acquire_all(
        locks, [file_lock(state_folder, name) for name in sorted(names - run_locks)], _LOCK_SECONDS
    )
    return f"the lock '{unquote(Path(busy.lock_file).name)}'" if busy else None


def _ledger_counters(root: Path) -> tuple[int, int, list[tuple[str, str]]]:
    """Return the counters of the ledger that is replaced, so that no run id is used twice."""
    if (root / STATE_FOLDER / "ledger.sqlite").exists():
        with suppress(Error), closing(Ledger(root / STATE_FOLDER)) as ledger:
            return ledger.counters()
    return 0, 0, []
