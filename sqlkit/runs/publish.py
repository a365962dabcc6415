"""Publish a staged step, verify what its targets hold afterwards, and lock them against other workspaces."""

import filecmp
import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import EngineError, RefusedError
from sqlkit.runs.records import Step, reverse_steps
from sqlkit.runs.retention import LOCK_MARK
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Column, Table, short_name
from sqlkit.staging.changes import Change, Version, view_mark
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints, fingerprints, has_other_rows, is_absent
from sqlkit.staging.known_facts import KnownFacts

_POLL_SECONDS = 1.0
_MAX_POLLS = 30
LOCK_TIMEOUT_SECONDS = 60.0
# Readers skip hidden files, so they never see a half-written one.
_INCOMING = ".sqlkit-incoming"


class Publisher:
    """Writes a step's rows, files and views, and compares the targets with their old and new content.

    `Execution` calls it. It records nothing in the ledger.
    """

    def __init__(self, engine: Engine, root: Path, facts: KnownFacts, target: str | None = None) -> None:
        """`target` is the table whose write permission also covers its helper tables."""
        self._engine, self._root, self._facts, self._target = engine, root, facts, target
        self._copy_fingerprints: dict[str, str] = {}

    def write(self, step: Step) -> None:
        if step.changes:
            self._engine.replace([change.replacement() for change in step.changes])
        for file in step.files:
            self._write_file(self._root / file.path, file.new)
        for view in step.views:
            self._engine.replace_view(view.name, view.query)

    def unchanged_tables(self, step: Step) -> list[str]:
        """Return the step's tables that, by their versions, nobody has written since they were copied."""
        unchanged = [change for change in step.changes if self._facts.is_unchanged(change.name)]
        for change in unchanged:
            if change.rest and (whole := self._facts.whole_after(change)):
                new = self._facts.side(change, "new") or NO_ROWS
                self._copy_fingerprints[change.rest] = add_fingerprints([whole], [new])
        return [change.name for change in unchanged]

    def expects_whole(self, change: Change) -> bool:
        """Return whether `verify` compares the change's whole table with `KnownFacts.whole_after`."""
        rest, new = self._copy_fingerprints.get(change.rest or ""), self._facts.side(change, "new")
        return bool(rest and new) and add_fingerprints([rest or "", new or ""]) == self._facts.whole_after(
            change
        )

    def find_mismatches(
        self, version: Version, steps: Sequence[Step], proven: Collection[str] = ()
    ) -> list[str]:
        """Return the tables, files and views that do not hold exactly their old, or their new, content.

        The tables in `proven` are known to, and are not read.
        """
        changes = [change for step in steps for change in step.changes if change.name not in proven]
        if reshaped := [change.table.short_name for change in changes if not self._columns_fit(change)]:
            return [f"the columns of {name}" for name in dict.fromkeys(reshaped)]
        tables = self._tables_with_other_rows(version, changes)
        files = [
            f.path
            for step in steps
            for f in step.files
            if not self._file_matches(f.path, getattr(f, version))
        ]
        views = [
            short_name(view.name)
            for step in steps
            for view in step.views
            if view_mark(self._engine.view_text(view.name)) != view_mark(getattr(view, version))
        ]
        return list(dict.fromkeys([*tables, *files, *views]))

    def verify(self, step: Step, interrupted: bool) -> Version | Literal["restored", "disturbed"]:
        """Return what the step's targets hold after a write.

        A partial write is rolled back ('restored'), unless someone else has written too ('disturbed').
        """
        transactions = self._engine.capabilities.transactions
        if interrupted and step.changes and not transactions:
            self._wait_until_stable(step)
        for file in step.files:
            (self._root / file.path).with_name(_INCOMING).unlink(missing_ok=True)
        # A transaction that has committed needs no reading back.
        committed = [change.name for change in step.changes if transactions and not interrupted]
        if committed and not self.find_mismatches("new", [step], committed):
            return "new"
        # The columns were compared just before the write.
        if not (interrupted or step.files or step.views or self._tables_with_other_rows("new", step.changes)):
            return "new"
        for version in ("new", "old"):
            if not self.find_mismatches(version, [step]):
                return version
        for change in step.changes:
            known = [change.expected_rows("old"), change.expected_rows("new")]
            # A transaction cannot leave a mixture of old and new rows, so someone else made it.
            if transactions or has_other_rows(self._engine, change.table, change.current_rows(), known):
                return "disturbed"
        if step.views or not all(
            self._file_matches(f.path, f.old) or self._file_matches(f.path, f.new) for f in step.files
        ):
            return "disturbed"
        try:
            self.write(reverse_steps(step.number, [step]))
        except EngineError as error:
            raise EngineError(
                f"The write was cut short, and rows may be missing. Putting the old ones back failed too: "
                f"{str(error).rstrip('.')}. They are safe in {', '.join(step.old_copies)}."
            ) from error
        return "disturbed" if self.find_mismatches("old", [step]) else "restored"

    def _tables_with_other_rows(self, version: Version, changes: Sequence[Change]) -> list[str]:
        """Compare fingerprints, in one statement. Work tables whose fingerprints are known are not read."""
        changes = [change for change in changes if not self._is_rightly_absent(version, change)]
        unread: dict[tuple[str, int], tuple[Table, exp.Query]] = {}
        known: dict[tuple[str, int], str] = {}
        for number, change in enumerate(changes):
            unread["stored", number] = change.table, change.current_rows()
            if side := self._facts.side(change, version):
                known["slice", number] = side
            else:
                unread["slice", number] = (
                    change.table,
                    change.slice.rows(change.table, getattr(change, version)),
                )
            if change.rest and (rest := self._copy_fingerprints.get(change.rest)):
                known["rest", number] = rest
            elif change.rest:
                unread["rest", number] = change.table, Slice().rows(change.table, change.rest)
        known |= zip(unread, fingerprints(self._engine, list(unread.values())), strict=True)
        self._copy_fingerprints |= {c.rest: known["rest", n] for n, c in enumerate(changes) if c.rest}
        return [
            change.table.short_name
            for n, change in enumerate(changes)
            if known["stored", n] != add_fingerprints([known["slice", n], known.get(("rest", n), NO_ROWS)])
        ]

    def _is_rightly_absent(self, version: Version, change: Change) -> bool:
        absent = change.absent_before if version == "old" else change.absent_after
        is_expected = bool(absent) and set(absent) >= set(change.slice.partitions or ())
        return is_expected and is_absent(self._engine, change.table, change.slice)

    def _columns_fit(self, change: Change) -> bool:
        """Return whether the kept rows can be compared with the stored ones, and can replace them exactly."""
        engine = self._engine
        table = replace(change.table, kept_for=self._target if change.bookkeeping else None)
        if engine.capabilities.own_metastore:
            return set(map(str.lower, engine.describe(table.name).names)) == set(map(str.lower, table.names))
        with suppress(RefusedError):
            engine.prepare(table, written=True)
            return True
        try:
            engine.prepare(table)
        except RefusedError:
            return False
        # A column that was added since does not matter, if it is NULL throughout the slice.
        stored = engine.describe(table.name)
        if not (extra := [name for name in stored.names if not table.find(name)]):
            return False
        filled = build.any_of([column.is_(exp.null()).not_() for column in build.columns(extra)])
        rows = build.select([build.literal(1)], change.slice.rows(stored), filled)
        return not engine.query(rows.limit(1)).num_rows

    def _wait_until_stable(self, step: Step) -> None:
        """Wait until the targets stop changing. A statement can outlive its connection or a cancel."""
        # The interrupted statement may be the write, or the rollback that followed it.
        for rows in (step.changes[0].new, step.changes[0].old):
            self._engine.stop_writing(rows)
        targets, before = [(change.table, change.current_rows()) for change in step.changes], None
        for _ in range(_MAX_POLLS):
            if before == (before := fingerprints(self._engine, targets)):
                return
            time.sleep(_POLL_SECONDS)
        raise EngineError("The table is still being written.")

    def _file_matches(self, path: str, copy: str | None) -> bool:
        target = self._root / path
        if copy is None or not target.exists():
            return copy is None and not target.exists()
        return same_content(target, self._root / copy)

    def _write_file(self, target: Path, copy: str | None) -> None:
        if copy is None:
            target.unlink(missing_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        hidden = target.with_name(_INCOMING)
        shutil.copyfile(self._root / copy, hidden)
        with hidden.open("r+b") as written:
            os.fsync(written.fileno())
        hidden.replace(target)


def same_content(one: Path, other: Path) -> bool:
    # filecmp remembers answers by size and time, which a quick rewrite can leave unchanged.
    filecmp.clear_cache()
    return filecmp.cmp(one, other, shallow=False)


def cluster_lock_names(prefix: str, tables: Iterable[str]) -> dict[str, str]:
    """Return the name of each table's lock, in locking order. `prefix` starts the run's work tables."""
    digests = {table: hashlib.sha256(table.encode()).hexdigest()[:12] for table in sorted(tables)}
    return {table: f"{prefix.rstrip('_')}{LOCK_MARK}{digest}" for table, digest in digests.items()}


def acquire_cluster_lock(engine: Engine, table: str, lock_name: str) -> None:
    """Keep other workspaces from publishing to `table`. The lock is an empty table in the work database.

    It is created before other locks are looked for, so if two runs arrive together, at least one sees the
    other. Dropping it releases the lock.
    """
    deadline, suffix = time.monotonic() + LOCK_TIMEOUT_SECONDS, lock_name[lock_name.rindex(LOCK_MARK) :]
    while True:
        engine.create(Table(lock_name, (Column("claim", pa.string()),), comment=f"sqlkit is writing {table}"))
        others = sorted(name for name in engine.work_tables() if name.endswith(suffix) and name != lock_name)
        if not others:
            return
        if time.monotonic() > deadline:
            raise RefusedError(
                f"Another workspace is writing {short_name(table)}, or crashed while it did. Try again "
                f"later, or run `sqlkit runs` there to recover. If it is gone for good, drop {others[0]}."
            )
        if others[0] < lock_name:
            engine.drop([lock_name])
        time.sleep(_POLL_SECONDS)
