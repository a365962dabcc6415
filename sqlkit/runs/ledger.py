"""Store the records of runs in SQLite, outside the warehouse, so that they can be read while it is busy."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from sqlkit.errors import Error, InputError
from sqlkit.project.locks import LEDGER_LOCK, file_lock
from sqlkit.project.stores import SqliteFile
from sqlkit.runs.records import Build, Failure, Run, SentStatement, Step
from sqlkit.runs.signoff import SignOff
from sqlkit.sql.files.sql_file import named_statements
from sqlkit.staging.checkpoints import Checkpoint

LEDGER_FORMAT = 5
_SQL = named_statements(Path(__file__).with_name("ledger.sql"))
_UPGRADES = ("create", "file_by_table", "with_checkpoints", "with_retention_indexes")
_NO_LIMIT = -1
_WITHDRAWN = "withdrawn"


class Ledger:
    """The workspace's runs, steps, builds, sign-offs and cached fingerprints. Threads can share one.

    A run writes to it through its `Journal`; the API, the pages and freshness/ read it. Its SQL is in
    ledger.sql.
    """

    def __init__(self, state_folder: Path) -> None:
        upgrades = {version: _SQL[name] for version, name in enumerate(_UPGRADES, 2)}
        self._file = SqliteFile("The ledger", state_folder / "ledger.sqlite", LEDGER_FORMAT, upgrades)
        self._mutex = threading.RLock()
        # A user without write access can still browse a workspace that has no ledger yet.
        nearest_folder = state_folder if state_folder.exists() else state_folder.parent
        in_memory = not self._file.path.exists() and not os.access(nearest_folder, os.W_OK)
        if not in_memory:
            state_folder.mkdir(exist_ok=True)
        # Switching to WAL does not wait for other connections, so an upgrade needs a lock.
        self._db = self._file.connect(in_memory, None if in_memory else file_lock(state_folder, LEDGER_LOCK))

    @property
    def workspace_id(self) -> str:
        return self._rows("workspace")[0][0]

    @property
    def writes(self) -> int:
        """A counter that grows before and after every write, so a cache keyed by it is never stale."""
        return self._rows("workspace")[0][1]

    @property
    def revision(self) -> tuple[object, ...]:
        """A value that changes with every write, and with every record that affects a partition's state."""
        return tuple(self._rows("revision")[0])

    def last_writes(self, connection: str) -> dict[str, int]:
        """Return the value that `writes` had when each table was last written."""
        return dict(self._rows("last_writes", (connection,)))

    def count_write(self, connection: str, tables: Iterable[str]) -> int:
        with self.transaction():
            self._rows("count_write")
            self._db.executemany(_SQL["note_write"], [(connection, table) for table in tables])
            return self.writes

    def counters(self) -> tuple[int, int, list[tuple[str, str]]]:
        """Return the last run's id, `writes`, and every (connection, table) that was ever written."""
        return self._rows("last_run")[0][0], self.writes, self._rows("written")

    def continue_from(self, last_run: int, writes: int, written: Sequence[tuple[str, str]]) -> None:
        """Continue the `counters` of the replaced ledger, so that no id or cache key is used twice."""
        with self.transaction():
            last_run = max(last_run, self.counters()[0])
            self._rows("forget_last_run")
            self._rows("set_last_run", (last_run,))
            self._rows("pass_writes", (writes,))
            self._execute_many("note_write", [*written, *self._rows("written")])

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._locked():
            if self._db.in_transaction:
                yield
                return
            self._rows("begin")
            with self._db:
                yield

    def add(self, make: Callable[[int], Run]) -> Run:
        """Record the run that `make` builds from a new id. Nobody sees it before `make` returns."""
        with self.transaction():
            run = make(self._db.execute(_SQL["add_run"]).lastrowid or 0)
            self.save(run)
        return run

    def save(self, run: Run, step: Step | None = None, statements: Sequence[SentStatement] = ()) -> None:
        with self.transaction():
            self._rows("save_run", (_encode(run), run.id))
            if step:
                self._rows("save_step", (run.id, step.number, _encode(step)))
            self._db.executemany(
                _SQL["add_statement"], [(run.id, s.phase, s.sql, s.seconds) for s in statements]
            )

    def get(self, run_id: int) -> Run:
        if 0 < run_id < 2**63 and (runs := self._runs("run", (run_id,))):
            return runs[0]
        raise InputError(f"There is no run {run_id}; `sqlkit runs` lists them.")

    def newest(
        self, limit: int | None = None, target: str | None = None, connection: str | None = None
    ) -> list[Run]:
        max_rows = _NO_LIMIT if limit is None else limit
        return self._runs("newest_runs", {"target": target, "connection": connection, "limit": max_rows})

    def unfinished(self) -> list[Run]:
        """Return the runs that are active, or whose outcome is unknown."""
        return self._runs("unfinished_runs")

    def active(self) -> list[Run]:
        return [run for run in self.unfinished() if run.active]

    def runs_with_rows(self, after: int, through: int) -> list[Run]:
        """Return the runs in a range of `write_order` that may still own kept rows."""
        return self._runs("runs_with_rows", {"after": after, "through": through})

    def expired_runs(self, time: datetime) -> list[Run]:
        return self._runs("expired_runs", (time.isoformat(),))

    def superseded_runs(self, reruns: int) -> list[Run]:
        """Return the runs that keep rows, though this many later ones have changed the same range."""
        return self._runs("superseded_runs", {"reruns": reruns})

    def needed_runs(self) -> set[int]:
        """Return the ids of the runs that keep rows or have not ended, and of the runs that those undo."""
        return {run_id for (run_id,) in self._rows("needed_runs")}

    def writes_in_effect(
        self, connection: str, target: str | None = None, after: int = 0, limit: int = _NO_LIMIT
    ) -> list[Run]:
        """Return the runs that wrote and are neither undos nor undone, the latest write first."""
        return self._runs(
            "writes_in_effect", {"connection": connection, "target": target, "after": after, "limit": limit}
        )

    def parts(self, run_id: int) -> list[Run]:
        """Return the runs that a parent run has started, in order."""
        return self._runs("parts", (run_id,))

    def builds(
        self, connection: str, target: str, partitions: Collection[str] | None = None
    ) -> list[tuple[str, Build]]:
        """Return the builds of a stored table, the newest first, each with its task's name at that time."""
        if partitions is None:
            rows = self._rows("builds", (connection, target))
        else:
            listed = msgspec.json.encode(list(partitions)).decode()
            rows = self._rows("builds_of_partitions", (connection, target, listed))
        return [(task, msgspec.json.decode(record, type=Build)) for task, record in rows]

    def add_builds(self, connection: str, target: str, task: str, builds: Iterable[Build]) -> None:
        self._execute_many("add_build", [(connection, target, task, _encode(build)) for build in builds])

    def checkpoints(self, connection: str, table: str) -> list[Checkpoint]:
        """Return the checkpoints in effect for a stored table, in the order in which they were made."""
        rows = self._rows("checkpoints", (connection, table))
        decoded = ((msgspec.json.decode(record, type=Checkpoint), expired) for record, expired in rows)
        return [checkpoint.without_rows() if expired else checkpoint for checkpoint, expired in decoded]

    def add_checkpoints(self, run: Run, checkpoints: Sequence[Checkpoint]) -> None:
        """Add checkpoints in the place of those of the same dates, which an undo brings back."""
        for each in checkpoints:
            place = {"connection": run.connection, "name": each.table, "task": each.task, "run": run.id}
            self._rows("replace_checkpoints", {**place, "date": None if each.resets else each.date})
            tables = " ".join(sorted(each.work_tables))
            fields = {"date": each.date, "time": each.time, "tables": tables, "record": _encode(each)}
            self._rows("add_checkpoint", place | fields)

    def remove_checkpoints(self, run_id: int) -> None:
        for statement in ("remove_checkpoints", "restore_checkpoints"):
            self._rows(statement, (run_id,))

    def expire_checkpoints(self, dates: int, needed_runs: Collection[int]) -> set[str]:
        """Give up the rows of all but each task's last `dates`, and return the work tables that remain.

        Checkpoints that one of `needed_runs` made or replaced keep theirs, and do not count.
        """
        values = {"dates": dates, "needed": msgspec.json.encode(list(needed_runs)).decode()}
        with self.transaction():
            for statement in ("forget_replaced_checkpoints", "expire_checkpoints"):
                self._rows(statement, values)
            return {name for (names,) in self._rows("checkpoint_tables") for name in names.split()}

    def expire_checkpoints_of_table(self, connection: str, table: str) -> None:
        self._rows("expire_checkpoints_of_table", (connection, table))

    def failures(self, connection: str, target: str) -> list[tuple[str, str, Failure | None]]:
        """Return (task, partition, failure), the oldest first. None means that it has succeeded since."""
        return [
            (task, partition, msgspec.json.decode(record, type=Failure) if record else None)
            for task, partition, record in self._rows("failures", (connection, target))
        ]

    def record_failures(self, run: Run, failed: Mapping[str, Failure], passed: Iterable[str]) -> None:
        place = {"connection": run.connection, "target": run.target, "task": run.name}
        self._execute_many("clear_failure", [{**place, "name": partition} for partition in passed])
        self._execute_many("add_failure", [(*place.values(), p, _encode(f)) for p, f in failed.items()])

    def cached_fingerprints(self, connection: str, table: str, shape: str) -> dict[str, tuple[str, str]]:
        """Return the version stamp and the fingerprint that each partition or file had when last read."""
        return {
            name: (stamp, value) for name, stamp, value in self._rows("contents", (connection, table, shape))
        }

    def cache_fingerprints(
        self, connection: str, table: str, shape: str, fingerprints: Mapping[str, tuple[str, str]]
    ) -> None:
        # This is only a cache, so a ledger that cannot be written is no reason to fail.
        with suppress(Error):
            self._execute_many(
                "cache_fingerprints",
                [(connection, table, shape, n, *pair) for n, pair in fingerprints.items()],
            )

    def forget_fingerprints(self, connection: str, table: str, partitions: Iterable[str | None]) -> None:
        """Drop the cached fingerprints of these partitions. None means every partition."""
        self._execute_many(
            "forget_fingerprints",
            [{"connection": connection, "source": table, "name": p} for p in partitions],
        )

    def withdrawn(self, connection: str, table: str) -> Collection[str]:
        """Return the partitions that an undo removed, and that have not been written since."""
        return self.cached_fingerprints(connection, table, _WITHDRAWN).keys()

    def record_withdrawn(self, connection: str, table: str, partitions: Iterable[str]) -> None:
        self.cache_fingerprints(connection, table, _WITHDRAWN, dict.fromkeys(partitions, ("", "")))

    def signoffs(self, connection: str, table: str | None = None) -> list[SignOff]:
        """Return the sign-offs of a stored table, or of all tables, the newest first."""
        rows = self._rows("signoffs", {"connection": connection, "name": table})
        return [msgspec.json.decode(record, type=SignOff) for (record,) in rows]

    def save_signoff(self, signoff: SignOff) -> None:
        with self.transaction():
            place = (signoff.connection, signoff.table)
            signoff.id = signoff.id or self._db.execute(_SQL["add_signoff"], place).lastrowid or 0
            self._rows("save_signoff", (_encode(signoff), signoff.id))

    def steps(self, run_id: int) -> list[Step]:
        return [msgspec.json.decode(record, type=Step) for (record,) in self._rows("steps", (run_id,))]

    def published_steps(self, run_id: int) -> list[Step]:
        return [step for step in self.steps(run_id) if step.state == "published"]

    def statements(self, run_id: int) -> list[SentStatement]:
        return [SentStatement(*row) for row in self._rows("statements", (run_id,))]

    def request_cancel(self, run_id: int) -> None:
        self._rows("request_cancel", (run_id,))

    def clear_cancel(self, run_id: int) -> None:
        self._rows("clear_cancel", (run_id,))

    def cancel_requested(self, run_id: int) -> bool:
        return bool(self._rows("cancel_requested", (run_id,))[0][0])

    def _runs(self, name: str, values: Any = ()) -> list[Run]:
        return [msgspec.json.decode(record, type=Run) for (record,) in self._rows(name, values)]

    def _execute_many(self, name: str, rows: Sequence[Any]) -> None:
        if rows:
            with self.transaction():
                self._db.executemany(_SQL[name], rows)

    def _rows(self, name: str, values: Any = ()) -> list[Any]:
        with self._locked():
            return self._db.execute(_SQL[name], values).fetchall()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._file.reporting_errors(), self._mutex:
            yield


def _encode(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()
