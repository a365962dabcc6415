"""The record of runs. It is SQLite, apart from the warehouse, so it answers while the engine is busy."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from sqlkit.errors import Error, InputError
from sqlkit.project.locks import LEDGER_LOCK, file_lock
from sqlkit.project.stores import SqliteFile
from sqlkit.runs.records import Build, Failure, Run, SentStatement, Step
from sqlkit.runs.signoff import SignOff
from sqlkit.sql.files.sql_file import named_statements

LEDGER_FORMAT = 3
_SQL = named_statements(Path(__file__).with_name("ledger.sql"))
_NO_LIMIT = -1
_WITHDRAWN = "withdrawn"


class Ledger:
    """Safe to share between threads."""

    def __init__(self, state_folder: Path) -> None:
        upgrades = {2: _SQL["create"], 3: _SQL["file_by_table"]}
        self._file = SqliteFile("The ledger", state_folder / "ledger.sqlite", LEDGER_FORMAT, upgrades)
        self._mutex = threading.RLock()
        # Whoever may only read a workspace that has never run anything can still browse.
        home = state_folder if state_folder.exists() else state_folder.parent
        in_memory = not self._file.path.exists() and not os.access(home, os.W_OK)
        if not in_memory:
            state_folder.mkdir(exist_ok=True)
        # Switching to WAL does not wait for other connections, so an upgrade needs a lock.
        self._db = self._file.connect(in_memory, None if in_memory else file_lock(state_folder, LEDGER_LOCK))

    @property
    def workspace_id(self) -> str:
        return self._rows("workspace")[0][0]

    @property
    def writes(self) -> int:
        """Grows before and after every write, so a cache that is keyed by it is never stale."""
        return self._rows("workspace")[0][1]

    @property
    def revision(self) -> tuple[object, ...]:
        """Moves with every write, and with every record that bears on a partition's state."""
        return tuple(self._rows("revision")[0])

    def last_writes(self, connection: str) -> dict[str, int]:
        """For each table, `writes` as it stood when that table was last written."""
        return dict(self._rows("last_writes", (connection,)))

    def count_write(self, connection: str, tables: Iterable[str]) -> int:
        with self.transaction():
            self._rows("count_write")
            self._db.executemany(_SQL["note_write"], [(connection, table) for table in tables])
            return self.writes

    def counters(self) -> tuple[int, int, list[tuple[str, str]]]:
        """The last run's id, `writes`, and the connections and tables that were ever written."""
        return self._rows("last_run")[0][0], self.writes, self._rows("written")

    def continue_from(self, last_run: int, writes: int, written: Sequence[tuple[str, str]]) -> None:
        """Count on from a ledger that this one replaces, so that no id or cache key is used twice."""
        with self.transaction():
            last_run = max(last_run, self.counters()[0])
            self._rows("forget_last_run")
            self._rows("set_last_run", (last_run,))
            self._rows("pass_writes", (writes,))
            self._each("note_write", [*written, *self._rows("written")])

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._guarded():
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
        if 0 < run_id < 2**63 and (found := self._runs("run", (run_id,))):
            return found[0]
        raise InputError(f"There is no run {run_id}; `sqlkit runs` lists them.")

    def newest(
        self, limit: int | None = None, target: str | None = None, connection: str | None = None
    ) -> list[Run]:
        most = _NO_LIMIT if limit is None else limit
        return self._runs("newest_runs", {"target": target, "connection": connection, "limit": most})

    def unfinished(self) -> list[Run]:
        return self._runs("unfinished_runs")

    def active(self) -> list[Run]:
        return [run for run in self.unfinished() if run.active]

    def runs_with_rows(self) -> list[Run]:
        """The runs that may still own staged or kept rows."""
        return self._runs("runs_with_rows")

    def writes_in_effect(
        self, connection: str, target: str | None = None, after: int = 0, limit: int = _NO_LIMIT
    ) -> list[Run]:
        """Runs that wrote and are neither undos nor undone, the latest write first."""
        return self._runs(
            "writes_in_effect", {"connection": connection, "target": target, "after": after, "limit": limit}
        )

    def parts(self, run_id: int) -> list[Run]:
        """The runs that a backfill has started, in order."""
        return self._runs("parts", (run_id,))

    def builds(self, connection: str, target: str) -> list[tuple[str, Build]]:
        """Those of a stored table, the newest first, each with the name that its task had."""
        rows = self._rows("builds", (connection, target))
        return [(task, msgspec.json.decode(record, type=Build)) for task, record in rows]

    def add_builds(self, run: Run, builds: Iterable[Build]) -> None:
        self._each("add_build", [(run.connection, run.target, run.name, _encode(b)) for b in builds])

    def failures(self, connection: str, target: str) -> list[tuple[str, str, Failure | None]]:
        """A task's name, a partition, and its failure or None for a pass after one; the oldest first."""
        return [
            (task, partition, msgspec.json.decode(record, type=Failure) if record else None)
            for task, partition, record in self._rows("failures", (connection, target))
        ]

    def note_failures(self, run: Run, failed: Mapping[str, Failure], passed: Iterable[str]) -> None:
        place = {"connection": run.connection, "target": run.target, "task": run.name}
        self._each("clear_failure", [{**place, "name": partition} for partition in passed])
        self._each("add_failure", [(*place.values(), p, _encode(f)) for p, f in failed.items()])

    def cached_fingerprints(self, connection: str, table: str, shape: str) -> dict[str, tuple[str, str]]:
        """The stamp and the fingerprint that each partition or file was last seen with."""
        return {
            name: (stamp, value) for name, stamp, value in self._rows("contents", (connection, table, shape))
        }

    def cache_fingerprints(
        self, connection: str, table: str, shape: str, seen: Mapping[str, tuple[str, str]]
    ) -> None:
        # Only to save time, so a ledger that cannot be written is no reason to fail.
        with suppress(Error):
            self._each(
                "cache_fingerprints", [(connection, table, shape, n, *pair) for n, pair in seen.items()]
            )

    def forget_fingerprints(self, connection: str, table: str, partitions: Iterable[str | None]) -> None:
        """None stands for every partition."""
        self._each(
            "forget_fingerprints",
            [{"connection": connection, "source": table, "name": p} for p in partitions],
        )

    def withdrawn(self, connection: str, table: str) -> Collection[str]:
        """The partitions that an undo took out, until they are written again."""
        return self.cached_fingerprints(connection, table, _WITHDRAWN).keys()

    def note_withdrawn(self, connection: str, table: str, partitions: Iterable[str]) -> None:
        self.cache_fingerprints(connection, table, _WITHDRAWN, dict.fromkeys(partitions, ("", "")))

    def signoffs(self, connection: str, table: str | None = None) -> list[SignOff]:
        """Of a stored table, or of all; the newest first."""
        rows = self._rows("signoffs", {"connection": connection, "name": table})
        return [msgspec.json.decode(record, type=SignOff) for (record,) in rows]

    def save_signoff(self, signoff: SignOff) -> None:
        with self.transaction():
            place = (signoff.connection, signoff.table)
            signoff.id = signoff.id or self._db.execute(_SQL["add_signoff"], place).lastrowid or 0
            self._rows("save_signoff", (_encode(signoff), signoff.id))

    def steps(self, run_id: int) -> list[Step]:
        return [msgspec.json.decode(record, type=Step) for (record,) in self._rows("steps", (run_id,))]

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

    def _each(self, name: str, rows: Sequence[Any]) -> None:
        if rows:
            with self.transaction():
                self._db.executemany(_SQL[name], rows)

    def _rows(self, name: str, values: Any = ()) -> list[Any]:
        with self._guarded():
            return self._db.execute(_SQL[name], values).fetchall()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._file.reporting_errors(), self._mutex:
            yield


def _encode(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()
