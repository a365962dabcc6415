"""Name, keep and finally drop the work tables and file copies that previews and undo depend on."""

import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from sqlkit.engines import Engine, connect
from sqlkit.engines.temporary_storage import drop_abandoned
from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project import Project
from sqlkit.runs import records
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run

LOCK_MARK = "_claim_"
"""Marks the work tables that are locks; see `publish.acquire_cluster_lock`."""
_OWNER = re.compile(r"\.w\w{8}_r(\d+)_")


def work_prefix(engine: Engine, ledger: Ledger, run: Run) -> str:
    """Return the prefix of a run's work tables. It differs between workspaces on a cluster, even copies."""
    return f"{engine.work_database}.w{ledger.workspace_id}_r{run.id}_{run.started.microsecond:05x}_"


def kept_folder(project: Project, run_id: int) -> Path:
    return project.state_folder / "kept" / str(run_id)


def expire_undo(ledger: Ledger, connection: str, table: str) -> None:
    """End the undo of a dropped table's runs, so that its old rows cannot reach a new table of that name."""
    with ledger.transaction():
        ledger.expire_checkpoints_of_table(connection, table)
        for run in ledger.writes_in_effect(connection, table):
            run.expires, run.pinned = None, False
            ledger.save(run)


def drop_expired(project: Project, ledger: Ledger, engine: Engine) -> None:
    """Drop the work tables and file copies that no run needs any more."""
    with engine.session():
        # List these before reading the ledger, so that a run which starts meanwhile loses nothing.
        tables, kept = engine.work_tables(), project.state_folder / "kept"
        folders = [folder.name for folder in kept.glob("*")]
        needed = _needed_runs(ledger, project.settings.limits.undo_reruns)
        unfinished = {str(run.id) for run in ledger.unfinished()}
        replayable = ledger.expire_checkpoints(project.settings.limits.replay_dates, list(map(int, needed)))
        # A workspace may keep many thousands of tables, so only the few that are left cost more than this.
        unneeded = [
            (name, owner[1])
            for name in tables
            if (owner := _OWNER.search(name))
            and owner[1] not in (unfinished if LOCK_MARK in name else needed)
            and name not in replayable
        ]
        if stale := [name for name, run_id in unneeded if _is_ours(name, int(run_id), engine, ledger)]:
            engine.drop(stale)
        if engine.connection == project.connection_name:
            drop_abandoned(project, engine, tables)
        for folder in set(folders) - needed:
            shutil.rmtree(kept / folder, ignore_errors=True)


def drop_expired_in_background(project: Project, ledger: Ledger, connection: str) -> None:
    """Clean a cluster's work database without waiting. Each run also cleans up when it ends."""

    def work() -> None:
        with suppress(Error):
            drop_expired(project, ledger, connect(project, connection, writing=True))

    if project.connection(connection).capabilities.remote:
        threading.Thread(target=work, name="sqlkit cleanup", daemon=False).start()


def _is_ours(table: str, run_id: int, engine: Engine, ledger: Ledger) -> bool:
    """Return whether a work table was created by that run of this ledger."""
    with suppress(InputError):
        return table.startswith(work_prefix(engine, ledger, ledger.get(run_id)))
    return False


def _needed_runs(ledger: Ledger, max_reruns: int) -> set[str]:
    """Return the ids of the runs whose rows must be kept, and mark the others as expired."""
    with ledger.transaction():
        expired = (run for run in ledger.expired_runs(records.now()) if not run.keeps_rows)
        for run in (*expired, *ledger.superseded_runs(max_reruns)):
            if not (run.active or run.state == "unknown" or run.pinned):
                run.expires = None
                ledger.save(run)
        return set(map(str, ledger.needed_runs()))


def pin(ledger: Ledger, run_id: int, pinned: bool) -> Run:
    """Keep the rows of a run and its parts past their expiry, or let them expire again."""
    with ledger.transaction():
        run = ledger.get(run_id)
        if run.state == "preview":
            raise RefusedError(f"Run {run.id} is a preview. Confirm it, and then pin it.")
        if run.active or run.state == "unknown":
            raise RefusedError(f"Run {run.id} has not ended yet.")
        if pinned and not run.keeps_rows:
            raise RefusedError(f"Run {run.id} keeps no rows, so there is nothing to pin.")
        for member in (run, *(part for part in ledger.parts(run.id) if part.keeps_rows)):
            member.pinned = pinned
            ledger.save(member)
    return run
