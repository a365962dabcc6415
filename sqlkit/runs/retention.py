"""Name, keep and finally drop the work tables and file copies that previews and undo depend on."""

import re
import shutil
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sqlkit.engines import Engine, connect
from sqlkit.engines.temporary_storage import drop_abandoned
from sqlkit.errors import Error, InputError, RefusedError
from sqlkit.project import Project
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run

LOCK_MARK = "_claim_"
"""Marks the work tables that are locks; see `publish.acquire_cluster_lock`."""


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
        tables, folders = engine.work_tables(), list(project.state_folder.glob("kept/*"))
        needed = _needed_runs(ledger, project.settings.limits.undo_reruns)
        unfinished = {str(run.id) for run in ledger.unfinished()}
        keepers = {name: unfinished if LOCK_MARK in name else needed for name in tables}
        replayable = ledger.expire_checkpoints(project.settings.limits.replay_dates, list(map(int, needed)))
        tables = [name for name in tables if name not in replayable]
        if stale := [name for name in tables if _owner(name, engine, ledger) not in (None, *keepers[name])]:
            engine.drop(stale)
        if engine.connection == project.connection_name:
            drop_abandoned(project, engine, tables)
        for folder in folders:
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)


def drop_expired_in_background(project: Project, ledger: Ledger, connection: str) -> None:
    """Clean a cluster's work database without waiting. Each run also cleans up when it ends."""

    def work() -> None:
        with suppress(Error):
            drop_expired(project, ledger, connect(project, connection, writing=True))

    if project.connection(connection).capabilities.remote:
        threading.Thread(target=work, name="sqlkit cleanup", daemon=False).start()


def _owner(table: str, engine: Engine, ledger: Ledger) -> str | None:
    """Return the id of the run that created a work table, if that run is in this ledger."""
    with suppress(InputError):
        match = re.search(r"\.w\w{8}_r(\d+)_", table)
        if match and table.startswith(work_prefix(engine, ledger, ledger.get(int(match[1])))):
            return match[1]
    return None


def _needed_runs(ledger: Ledger, max_reruns: int) -> set[str]:
    """Return the ids of the runs whose rows must be kept, and mark the others as expired."""
    needed: set[int | None] = set()
    reruns: Counter[tuple[str, str, str]] = Counter()
    with ledger.transaction():
        for run in sorted(ledger.runs_with_rows(), key=lambda run: -run.write_order):
            is_rerun = run.action == "run" and run.is_in_effect and not run.part_of
            range_key = (run.connection, run.name, repr(run.partitions(None)) + run.scope)
            reruns[range_key] += is_rerun
            superseded = is_rerun and reruns[range_key] > max_reruns and not run.pinned
            if run.active or run.state == "unknown" or (run.keeps_rows and not superseded):
                needed |= {run.id, run.undoes}
            else:
                run.expires = None
                ledger.save(run)
    return set(map(str, filter(None, needed)))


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
