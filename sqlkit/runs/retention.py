"""Where a run's staged and kept rows live, and for how long they allow an undo."""

import re
import shutil
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Project
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run

CLAIM = "_claim_"


def work_prefix(engine: Engine, ledger: Ledger, run: Run) -> str:
    """The start of a run's work tables. Workspaces may share a cluster, and one may be another's copy."""
    return f"{engine.work_database}.w{ledger.workspace_id}_r{run.id}_{run.started.microsecond:05x}_"


def kept_folder(project: Project, run_id: int) -> Path:
    return project.state_folder / "kept" / str(run_id)


def require_undoable(run: Run, ledger: Ledger, along: Collection[int] = ()) -> None:
    """`along` are the runs that are undone with it."""
    if run.active or run.state == "unknown":
        raise RefusedError(f"Run {run.id} has not ended yet.")
    if run.action == "undo":
        raise RefusedError(f"Run {run.id} is itself an undo. To get those rows back, run or load them again.")
    if run.undone_by:
        raise RefusedError(f"Run {run.id} was already undone, by run {run.undone_by}.")
    if not run.write_order:
        raise RefusedError(f"Run {run.id} wrote nothing, so there is nothing to undo.")
    if not run.keeps_rows:
        raise RefusedError(f"Run {run.id} is too old to undo: its old rows are no longer kept.")
    if run.part_of and ledger.get(run.part_of).active:
        raise RefusedError(f"Run {run.id} is part of run {run.part_of}, which has not ended yet.")
    standing = ledger.writes_in_effect(run.connection, run.target, run.write_order) if run.cumulative else []
    if later := [each for each in standing if each.id not in along]:
        raise RefusedError(f"Run {later[0].id} builds on run {run.id}. Undo run {later[0].id} first.")


def expire_undo(ledger: Ledger, connection: str, table: str) -> None:
    """The table is dropped, and its old rows must not turn up in a new one of its name."""
    with ledger.transaction():
        for run in ledger.writes_in_effect(connection, table):
            run.expires, run.pinned = None, False
            ledger.save(run)


def sweep(project: Project, ledger: Ledger, engine: Engine) -> None:
    """Drop the work tables and file copies that no run needs any more."""
    with engine.session():
        # Listed before the ledger is read, so that a run which starts meanwhile loses nothing.
        tables, folders = engine.work_tables(), list(project.state_folder.glob("kept/*"))
        needed = _needed_runs(ledger, project.settings.limits.undo_reruns)
        at_work = {str(run.id) for run in ledger.unfinished()}
        users = {name: at_work if CLAIM in name else needed for name in tables}
        if stale := [name for name in tables if _owner(name, engine, ledger) not in (None, *users[name])]:
            engine.drop(stale)
        for folder in folders:
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)


def _owner(table: str, engine: Engine, ledger: Ledger) -> str | None:
    """The id of the run that made a work table, if it is one of this ledger's."""
    with suppress(InputError):
        match = re.search(r"\.w\w{8}_r(\d+)_", table)
        if match and table.startswith(work_prefix(engine, ledger, ledger.get(int(match[1])))):
            return match[1]
    return None


def _needed_runs(ledger: Ledger, most_reruns: int) -> set[str]:
    needed: set[int | None] = set()
    reruns: Counter[tuple[str, str, str]] = Counter()
    with ledger.transaction():
        for run in sorted(ledger.runs_with_rows(), key=lambda run: -run.write_order):
            is_rerun = run.action == "run" and run.is_in_effect and not run.part_of
            reruns[same := (run.connection, run.name, repr(run.partitions(None)) + run.scope)] += is_rerun
            crowded_out = is_rerun and reruns[same] > most_reruns and not run.pinned
            if run.active or run.state == "unknown" or (run.keeps_rows and not crowded_out):
                needed |= {run.id, run.undoes}
            else:
                run.expires = None
                ledger.save(run)
    return set(map(str, needed))


def pin(ledger: Ledger, run_id: int, pinned: bool) -> Run:
    with ledger.transaction():
        run = ledger.get(run_id)
        if run.state == "preview":
            raise RefusedError(f"Run {run.id} is a preview. Confirm it, and then pin it.")
        if run.active or run.state == "unknown":
            raise RefusedError(f"Run {run.id} has not ended yet.")
        if pinned and not run.keeps_rows:
            raise RefusedError(f"Run {run.id} keeps no rows, so there is nothing to pin.")
        for each in (run, *(part for part in ledger.parts(run.id) if part.keeps_rows)):
            each.pinned = pinned
            ledger.save(each)
    return run
