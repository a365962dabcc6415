"""Sign off a range of a table, reopen it, and see whether its rows have changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
from sqlglot import exp

from sqlkit.checks.check import CheckResult, on
from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import Run, now
from sqlkit.runs.signoff import Reopening, SignOff
from sqlkit.sql import build
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task, read_tasks

DRIFT = "signed_rows_unchanged"
MAX_TEXT_LENGTH = 2_000


class SignoffManager:
    def __init__(self, table_range: TableRange, engine: Engine, ledger: Ledger) -> None:
        self._subject, self._engine, self._ledger = table_range, engine, ledger
        self._connection = table_range.project.connection_name
        self._table = table_range.project.stored_name(table_range.table.name)

    def signoffs(self) -> list[SignOff]:
        """Those that reach into the subject's range, the newest first."""
        first, last, rank = self._subject.first, self._subject.last, self._subject.rank
        return [
            each
            for each in self._ledger.signoffs(self._connection, self._table)
            if (first is None or rank(each.last) >= rank(first))
            and (last is None or rank(each.first) <= rank(last))
        ]

    def drift(self) -> dict[int, list[str]]:
        """For each sign-off that stands, the partitions of the range whose rows are not the signed ones."""
        table_range, found = self._subject, {}
        standing = [each for each in self.signoffs() if each.is_active]
        for columns in dict.fromkeys(tuple(each.columns) for each in standing):
            alike = [each for each in standing if tuple(each.columns) == columns]
            ends = sorted((end for each in alike for end in (each.first, each.last)), key=table_range.rank)
            first, last = self._within_range(ends[0], ends[-1])
            present = self._fingerprints(
                replace(table_range, first=first or None, last=last or None), columns
            )
            for signoff in alike:
                signed = signoff.fingerprints
                found[signoff.id] = [
                    partition
                    for partition in sorted(signed.keys() | present.keys(), key=table_range.rank)
                    if table_range.covers(partition)
                    and signoff.covers(partition)
                    and signed.get(partition) != present.get(partition)
                ]
        return found

    def drift_problems(self) -> list[CheckResult]:
        if not (drift := self.drift()):
            return []
        if not (changed := sorted({partition for found in drift.values() for partition in found})):
            return [CheckResult(DRIFT, "block", "The signed rows are as they were signed.", 0)]
        message = f"The rows{on(changed)} have changed since they were signed off."
        return [
            CheckResult(
                DRIFT, "block", message, len(changed), partitions=list(filter(None, changed)), weight=99
            )
        ]

    def fingerprints(self) -> dict[str, str]:
        return self._fingerprints(self._subject, self._subject.table.names)

    def sign(
        self,
        before: Mapping[str, str],
        problems: Sequence[CheckResult],
        waivers: Mapping[str, str],
        note: str,
    ) -> SignOff:
        """`before` are the fingerprints from before `problems` were looked for."""
        table_range, writes = self._subject, self._writes()
        table_range.project.require_operator()
        if not before:
            raise RefusedError(
                f"{table_range.table.short_name} has no rows in this range, so there is nothing to sign."
            )
        results = _results(problems, waivers)
        first, last = (
            table_range.first or min(before, key=table_range.rank),
            table_range.last or max(before, key=table_range.rank),
        )
        signoff = SignOff(
            self._connection,
            self._table,
            first,
            last,
            table_range.project.user,
            now(),
            table_range.table.names,
            dict(before),
            results,
            _text(note, "The note"),
            numeric=table_range.numeric,
        )
        unchanged = self.fingerprints() == before
        with self._ledger.transaction():
            # A run that starts after this sees the sign-off before it writes.
            for run in self._ledger.unfinished():
                if self._is_written_by(run) and not run.options.dry_run:
                    raise RefusedError(
                        f"Run {run.id} may be writing {table_range.table.short_name}. Sign when it has ended."
                    )
            if not unchanged or self._writes() != writes:
                raise RefusedError(
                    f"{table_range.table.short_name} changed while it was checked. Look again, and then sign."
                )
            for known in self.signoffs():
                if msgspec.structs.replace(signoff, id=known.id, time=known.time) == known:
                    return known
            self._ledger.save_signoff(signoff)
        return signoff

    def reopen(self, reason: str) -> list[SignOff]:
        """The sign-offs keep their record, and go on holding outside the range."""
        table_range, reopened = self._subject, []
        table_range.project.require_operator()
        if not (reason := _text(reason, "The reason")):
            raise InputError("Say why it is reopened.")
        with self._ledger.transaction():
            for signoff in (each for each in self.signoffs() if each.is_active):
                first, last = self._within_range(signoff.first, signoff.last)
                if not any(signoff.spans(each, first, last) for each in signoff.reopenings):
                    signoff.reopenings.append(Reopening(first, last, table_range.project.user, now(), reason))
                    self._ledger.save_signoff(signoff)
                    reopened.append(signoff)
        if not reopened:
            raise RefusedError(f"Nothing of {table_range.table.short_name} is signed off in this range.")
        return reopened

    def _within_range(self, first: str, last: str) -> tuple[str, str]:
        table_range, rank = self._subject, self._subject.rank
        return max(first, table_range.first or "", key=rank), min(last, table_range.last or last, key=rank)

    def _is_written_by(self, run: Run) -> bool:
        task = read_tasks(self._subject.project).get(current_task_name(self._subject.project, run))
        copies = task.copies if isinstance(task, Task) else []
        return run.connection == self._connection and self._table in (run.target, *copies)

    def _writes(self) -> int | None:
        return self._ledger.last_writes(self._connection).get(self._table)

    def _fingerprints(self, table_range: TableRange, names: Sequence[str]) -> dict[str, str]:
        """Over the columns that were signed: a new one changes nothing, and a lost one everything."""
        columns = [column for name in names if (column := table_range.table.find(name))]
        parts = map(build.named, (table_range.partition_label, self._engine.stable_row_hash(columns)), "ph")
        label = build.column("p")
        sums = [build.named(build.count(), "c"), build.named(exp.Sum(this=build.column("h")), "s")]
        query = build.select([label, *sums], build.select(parts, table_range.rows()), group_by=[label])
        return {
            row["p"]: f"{row['c']}:{row['s']}"
            for row in table_range.fetch(query).to_pylist()
            if row["p"] is not None
        }


def _results(problems: Sequence[CheckResult], waivers: Mapping[str, str]) -> list[CheckResult]:
    failing = {problem.check.lower(): problem for problem in problems if problem.count}
    reasons = {name.strip().lower(): _text(reason, "A waiver's reason") for name, reason in waivers.items()}
    if DRIFT in failing:
        raise RefusedError(f"{failing[DRIFT].message} Reopen them before you sign again.")
    for name, reason in reasons.items():
        if name not in failing:
            raise unknown_name("failing check", name, failing)
        if not reason:
            raise InputError(f"Say why {name} is waived.")
    if open_ones := [each for each in problems if each.blocks and each.check.lower() not in reasons]:
        listed = "".join(f"\n{each.check}: {each.message}" for each in open_ones)
        raise RefusedError(f"Blocking checks fail. Mend the rows, or waive each with a reason.{listed}")
    return [
        CheckResult(
            p.check,
            p.severity,
            p.message,
            p.count,
            list(p.partitions),
            waiver=reasons.get(p.check.lower(), "") * bool(p.count),
        )
        for p in problems
        if p.check != DRIFT
    ]


def _text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
    return text.strip()
