"""Sign off a range of a table, reopen it, and detect whether its rows have changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
from sqlglot import exp

from sqlkit.checks.check import CheckResult, on_partitions
from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, now
from sqlkit.runs.signoff import Reopening, SignOff
from sqlkit.sql import build
from sqlkit.sql.periods import guess_period, is_open_end
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task, read_tasks

DRIFT_CHECK = "signed_rows_unchanged"
MAX_TEXT_LENGTH = 2_000


class SignoffManager:
    """Reads and writes the sign-offs of one range of a table. The API and the QA page call it.

    It only records them in the ledger. `runs.signoff_guard` is what keeps writes out of a signed range.
    """

    def __init__(self, table_range: TableRange, engine: Engine, ledger: Ledger) -> None:
        self._range, self._engine, self._ledger = table_range, engine, ledger
        self._project = table_range.project
        self._connection = self._project.connection_name
        self._table = self._project.stored_name(table_range.table.name)

    def signoffs(self) -> list[SignOff]:
        """Return the sign-offs that overlap the range, the newest first."""
        first, last, rank = self._range.first, self._range.last, self._range.rank
        return [
            signoff
            for signoff in self._ledger.signoffs(self._connection, self._table)
            if (first is None or rank(signoff.last) >= rank(first))
            and (last is None or rank(signoff.first) <= rank(last))
        ]

    def drift(self) -> dict[int, list[str]]:
        """Return, by the id of each active sign-off, the range's partitions whose rows have changed."""
        active = [signoff for signoff in self.signoffs() if signoff.is_active]
        changed, rank = {}, self._range.rank
        # Sign-offs of the same columns share one scan.
        for columns in dict.fromkeys(tuple(signoff.columns) for signoff in active):
            group = [signoff for signoff in active if tuple(signoff.columns) == columns]
            ends = sorted((end for signoff in group for end in (signoff.first, signoff.last)), key=rank)
            first, last = self._clip(ends[0], ends[-1])
            current = self._fingerprints(
                replace(self._range, first=first or None, last=last or None), columns
            )
            for signoff in group:
                changed[signoff.id] = [
                    partition
                    for partition in sorted(signoff.fingerprints.keys() | current.keys(), key=rank)
                    if self._range.covers(partition)
                    and signoff.covers(partition)
                    and signoff.fingerprints.get(partition) != current.get(partition)
                ]
        return changed

    def check_drift(self) -> list[CheckResult]:
        """Return the drift as one result, or as none if nothing is signed off."""
        if not (drift := self.drift()):
            return []
        if not (changed := sorted({partition for partitions in drift.values() for partition in partitions})):
            return [CheckResult(DRIFT_CHECK, "block", "The signed rows are as they were signed.")]
        message = f"The rows{on_partitions(changed)} have changed since they were signed off."
        partitions = list(filter(None, changed))
        return [CheckResult(DRIFT_CHECK, "block", message, len(changed), partitions, weight=99)]

    def fingerprints(self) -> dict[str, str]:
        return self._fingerprints(self._range, self._range.table.names)

    def sign(
        self, before: Mapping[str, str], results: Sequence[CheckResult], waivers: Mapping[str, str], note: str
    ) -> SignOff:
        """Record a sign-off. `before` are the fingerprints from before the checks were run.

        It is idempotent: if an equal sign-off exists, that one is returned.
        """
        table_range, last_write = self._range, self._last_write()
        name = table_range.table.short_name
        self._project.require_operator()
        if not before:
            raise RefusedError(f"{name} has no rows in this range, so there is nothing to sign.")
        signed = self._without_open_partitions(before)
        signoff = SignOff(
            self._connection,
            self._table,
            first=table_range.first or min(signed, key=table_range.rank),
            last=table_range.last or max(signed, key=table_range.rank),
            user=self._project.user,
            time=now(),
            columns=table_range.table.names,
            fingerprints=signed,
            results=_apply_waivers(results, waivers),
            note=_validate_text(note, "The note"),
            numeric=table_range.numeric,
            by_hour=table_range.period_columns.has_hour,
        )
        unchanged = self.fingerprints() == before
        with self._ledger.transaction():
            # A run that starts after this sees the sign-off before it writes.
            for run in self._ledger.unfinished():
                if self._is_written_by(run) and not run.options.dry_run:
                    raise RefusedError(f"Run {run.id} may be writing {name}. Sign when it has ended.")
            if not unchanged or self._last_write() != last_write:
                raise RefusedError(f"{name} changed while it was checked. Check it again, and then sign.")
            for existing in self.signoffs():
                if msgspec.structs.replace(signoff, id=existing.id, time=existing.time) == existing:
                    return existing
            self._ledger.save_signoff(signoff)
        return signoff

    def reopen(self, reason: str) -> list[SignOff]:
        """Open the range to writes. Its sign-offs stay on record, and still apply outside the range."""
        self._project.require_operator()
        if not (reason := _validate_text(reason, "The reason")):
            raise InputError("Say why it is reopened.")
        reopened = []
        with self._ledger.transaction():
            for signoff in (signoff for signoff in self.signoffs() if signoff.is_active):
                first, last = self._clip(signoff.first, signoff.last)
                if not any(signoff.spans(reopening, first, last) for reopening in signoff.reopenings):
                    signoff.reopenings.append(Reopening(first, last, self._project.user, now(), reason))
                    self._ledger.save_signoff(signoff)
                    reopened.append(signoff)
        if not reopened:
            raise RefusedError(f"Nothing of {self._range.table.short_name} is signed off in this range.")
        return reopened

    def _without_open_partitions(self, fingerprints: Mapping[str, str]) -> dict[str, str]:
        """Leave out an open partition unless it was named. A range up to it would close every future day."""
        dated = {label: value for label, value in fingerprints.items() if not is_open_end(label)}
        has_dates = self._range.period or guess_period(list(dated))
        return dated if dated and has_dates and not self._range.last else dict(fingerprints)

    def _clip(self, first: str, last: str) -> tuple[str, str]:
        """Narrow `first` and `last` to this manager's range."""
        rank = self._range.rank
        return max(first, self._range.first or "", key=rank), min(last, self._range.last or last, key=rank)

    def _is_written_by(self, run: Run) -> bool:
        task = read_tasks(self._project).get(current_task_name(self._project, run))
        copies = task.copies if isinstance(task, Task) else []
        return run.connection == self._connection and self._table in (*run.targets, *copies)

    def _last_write(self) -> int | None:
        return self._ledger.last_writes(self._connection).get(self._table)

    def _fingerprints(self, table_range: TableRange, names: Sequence[str]) -> dict[str, str]:
        """Hash these columns in each partition. A new column changes no hash, and a dropped one all."""
        columns = [column for name in names if (column := table_range.table.find(name))]
        row_hash = self._engine.stable_row_hash(columns)
        hashed = [build.named(table_range.partition_label, "p"), build.named(row_hash, "h")]
        label = build.column("p")
        sums = [build.named(build.count(), "c"), build.named(exp.Sum(this=build.column("h")), "s")]
        query = build.select([label, *sums], build.select(hashed, table_range.rows()), group_by=[label])
        rows = table_range.fetch(query).to_pylist()
        return {row["p"]: f"{row['c']}:{row['s']}" for row in rows if row["p"] is not None}


def _apply_waivers(results: Sequence[CheckResult], waivers: Mapping[str, str]) -> list[CheckResult]:
    """Return the results as a sign-off stores them. Refuse if a blocking failure has no waiver."""
    failed = {result.check.lower(): result for result in results if result.count}
    reasons = {
        name.strip().lower(): _validate_text(text, "A waiver's reason") for name, text in waivers.items()
    }
    if DRIFT_CHECK in failed:
        raise RefusedError(f"{failed[DRIFT_CHECK].message} Reopen them before you sign again.")
    for name, reason in reasons.items():
        if name not in failed:
            raise unknown_name("failing check", name, failed)
        if not reason:
            raise InputError(f"Say why {name} is waived.")
    if unwaived := [result for result in results if result.blocks and result.check.lower() not in reasons]:
        lines = "".join(f"\n{result.check}: {result.message}" for result in unwaived)
        raise RefusedError(f"Blocking checks fail. Fix the rows, or waive each with a reason.{lines}")
    stored = []
    for r in (result for result in results if result.check != DRIFT_CHECK):
        waiver = reasons.get(r.check.lower(), "") if r.count else ""
        stored.append(CheckResult(r.check, r.severity, r.message, r.count, r.partitions, waiver=waiver))
    return stored


def _validate_text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
    return text.strip()
