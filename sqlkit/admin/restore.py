"""Check a backup, wait until nobody is at work, and put it in the workspace's place."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from sqlkit.admin.backup import copy_workspace
from sqlkit.admin.backup_archive import unpack
from sqlkit.admin.stored_formats import require_not_newer, require_readable
from sqlkit.admin.warehouse_locks import closed, require_no_links, warehouse_names
from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project.backup_manifest import SETTINGS_FILE, STATE_FOLDER, is_link, workspace_entries
from sqlkit.project.locks import GATE_LOCK, RESTORE_LOCK, acquire_all, file_lock, is_run_lock
from sqlkit.project.restore_swap import await_restore, between_restores, draft_folder, swap_in_draft
from sqlkit.runs.ledger import Ledger

PATIENCE_SECONDS = 30.0
_TURN_SECONDS = 1.0


def restore(file: Path, root: Path, on_wait: Callable[[], None] = lambda: None) -> Path | None:
    """`file` may be a workspace's folder too. Gives the folder that has what was replaced."""
    if not file.exists():
        raise InputError(f"{file} is not there.")
    await_restore(root)
    with _workspace_or_new(root, file):
        require_no_links(root)
        require_not_newer(root)
        with (
            file_lock(root / STATE_FOLDER, RESTORE_LOCK),
            _drafted(file, root, on_wait) as new,
            _quiet(root, new, on_wait),
        ):
            with closing(Ledger(new / STATE_FOLDER)) as ledger:
                ledger.continue_from(*_counters(root))
            return swap_in_draft(root)


@contextmanager
def _workspace_or_new(root: Path, file: Path) -> Iterator[None]:
    """A folder that was no workspace is left as it was, unless it becomes one."""
    is_new = not (root / SETTINGS_FILE).exists() and not (root / STATE_FOLDER).exists()
    if is_new and root.exists() and any(path != file.resolve() for path in root.glob("[!.]*")):
        raise InputError(f"{root} is neither a workspace nor empty. Name one, or a new folder, with -w.")
    made = root / STATE_FOLDER if root.exists() else root
    try:
        yield
    except BaseException:
        if is_new and not (root / STATE_FOLDER / "restoring").exists():
            shutil.rmtree(made, ignore_errors=True)
        raise


@contextmanager
def _drafted(file: Path, root: Path, on_wait: Callable[[], None]) -> Iterator[Path]:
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
            raise type(error)(f"{file} cannot be restored. {str(error).replace(f'{new}/', '')}") from None
        _require_writable(root)
        yield new
    except OSError as error:
        raise Error(f"{file} was not restored: {error}. Nothing was changed.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _require_writable(root: Path) -> None:
    for folder in (root, *(root / name for name in workspace_entries(root) if not is_link(root, name))):
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise RefusedError(f"You may not write in {folder}. Nothing was changed.")


@contextmanager
def _quiet(root: Path, new: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    """All is let go between tries, since whoever is at work may need it to finish."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        with between_restores(root), ExitStack() as held:
            if not (busy := _hold_every_lock(root / STATE_FOLDER, held)):
                names = warehouse_names(root) | warehouse_names(new)
                if held.enter_context(closed(root, names, _TURN_SECONDS)):
                    yield
                    return
        if time.monotonic() > deadline:
            raise RefusedError(
                f"The workspace is busy with {busy or 'a query'}. Let that end, or cancel it, and restore "
                "again. Nothing was changed."
            )
        on_wait()
        time.sleep(_TURN_SECONDS / 4)


def _hold_every_lock(state_folder: Path, held: ExitStack) -> str | None:
    """Gives the name of one that someone else has."""
    names = {unquote(path.name) for path in state_folder.glob("locks/*")} - {GATE_LOCK, RESTORE_LOCK}
    of_runs = {name for name in names if is_run_lock(name)}
    # There is one for every run ever made. With the gate shut, one that is free stays so.
    for name in sorted(of_runs, reverse=True):
        with ExitStack() as briefly:
            if acquire_all(briefly, [file_lock(state_folder, name)], 0):
                return f"run {name.partition('.')[2]}"
    busy = acquire_all(
        held, [file_lock(state_folder, name) for name in sorted(names - of_runs)], _TURN_SECONDS
    )
    return f"the lock '{unquote(Path(busy.lock_file).name)}'" if busy else None


def _counters(root: Path) -> tuple[int, int, list[tuple[str, str]]]:
    if (root / STATE_FOLDER / "ledger.sqlite").exists():
        with suppress(Error), closing(Ledger(root / STATE_FOLDER)) as ledger:
            return ledger.counters()
    return 0, 0, []
