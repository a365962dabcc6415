"""Keep one run's record in the ledger up to date, and write the message that sums it up."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from sqlkit.checks.check import NOT_REPEATABLE
from sqlkit.output.text import join_with_and
from sqlkit.project import Settings
from sqlkit.project.redaction import redact_causes
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import (
    PROBLEMS,
    SUCCEEDED,
    UNWRITTEN,
    Failure,
    Run,
    RunState,
    SentStatement,
    Step,
    now,
)
from sqlkit.runs.signoff import SIGNED_OFF
from sqlkit.sql.rewriting.render import abridge
from sqlkit.sql.slices import possible_labels
from sqlkit.sql.tables import short_name
from sqlkit.staging.changes import Outcome, Status

_PROGRESS_SECONDS = 0.2
_log = logging.getLogger("sqlkit")


class Journal:
    """Records one run's progress, steps and result. The `Ledger` only stores; the rules are here.

    The `Worker` opens it, and `Execution` reports every stage of a step to it.
    """

    def __init__(self, ledger: Ledger, run: Run, settings: Settings) -> None:
        self.ledger, self.run, self.settings = ledger, run, settings
        self.steps = ledger.steps(run.id)
        self._statements: list[SentStatement] = []
        self._saved_at = 0.0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Show `name` as the run's activity during the block, and add the block's time to its timings."""
        self.run.phase = name
        self.show_progress()
        start = time.perf_counter()
        try:
            yield
        finally:
            self.run.timings[name] = self.run.timings.get(name, 0) + time.perf_counter() - start
            self.run.phase = ""

    def record_statement(self, sql: str, seconds: float) -> None:
        if self.run.phase:
            self._statements.append(SentStatement(self.run.phase, abridge(sql), seconds))

    def advance(self, partitions: int = 1) -> None:
        self.run.done += partitions
        self.show_progress()

    def show_progress(self) -> None:
        if time.monotonic() - self._saved_at > _PROGRESS_SECONDS:
            self.save()

    def new_step(self) -> Step:
        return Step(len(self.steps) + 1)

    def save(self, step: Step | None = None) -> None:
        if step and step.number > len(self.steps):
            self.steps.append(step)
        self.ledger.save(self.run, step, self._statements)
        self._statements, self._saved_at = [], time.monotonic()

    def leave_out(self, partitions: Sequence[str], status: Status, reason: str) -> None:
        """Record an outcome for partitions that were not staged."""
        step = self.new_step()
        step.outcomes = [Outcome(partition, status, reason) for partition in partitions]
        self.save(step)

    def record_intent(self, step: Step) -> None:
        """Record that the step is about to be published. This must be committed before the write."""
        step.state = "publishing"
        with self.ledger.transaction():
            self._count_write(step)
            self.save(step)

    def mark_published(self, step: Step) -> None:
        step.state = "published"
        with self.ledger.transaction():
            self.run.write_order = self._count_write(step)
            self.record_builds(step, SUCCEEDED)
            self.ledger.add_checkpoints(self.run, step.checkpoints)
            if self.run.undoes:
                self.ledger.remove_checkpoints(self.run.undoes)
                for change in step.changes:
                    self.ledger.record_withdrawn(
                        self.run.connection, change.name, possible_labels(change.absent_after)
                    )
                undone = self._mark_undone(self.run.undoes, self.run.id)
                if undone.part_of and not any(
                    part.is_in_effect for part in self.ledger.parts(undone.part_of)
                ):
                    self._mark_undone(undone.part_of, self.run.part_of or self.run.id)
            self.save(step)

    def record_builds(self, step: Step, statuses: Sequence[str]) -> None:
        """Store the step's builds for the partitions that have one of these statuses."""
        if self.run.options.draft:
            return
        partitions = {outcome.partition for outcome in step.outcomes if outcome.status in statuses}
        builds = (build for build in step.builds if build.partition in partitions)
        self.ledger.add_builds(self.run.connection, self.run.target, self.run.name, builds)

    def mark_unwritten(self, step: Step, status: Status, reason: str, disturbed: bool = False) -> None:
        step.outcomes = [
            Outcome(o.partition, status, reason) if o.status == "changed" else o for o in step.outcomes
        ]
        step.state = "disturbed" if disturbed else "no write"
        with self.ledger.transaction():
            self._count_write(step)
            self.save(step)

    def finish(self, state: RunState, cause: str = "") -> None:
        """End the run. `done` becomes `failed` if any partition has a problem."""
        run = self.run
        for step in self.steps:
            if step.state == "staged" and state != "preview":
                self.mark_unwritten(step, "skipped", cause)
        effective = [step for step in self.steps if step.writes or (step.by_date and run.undoes)]
        effective = [step for step in effective if step.state in ("staged", "published", "shadow")]
        diffs = [
            d for step in effective for change in step.changes if change.is_user_data for d in change.diffs
        ]
        diffs += [diff for step in effective if step.views for diff in step.compared]
        run.added, run.changed, run.removed = (
            sum(getattr(d, n) for d in diffs) for n in ("added", "changed", "removed")
        )
        run.outcomes = dict(Counter(outcome.status for step in self.steps for outcome in step.outcomes))
        has_problems = any(status in run.outcomes for status in PROBLEMS)
        run.state = "failed" if state == "done" and has_problems else state
        run.finished, run.phase, run.expires = now(), "", None
        if effective and (state == "preview" or run.action == "shadow"):
            hours = self.settings.limits.preview_hours
            run.expires = None if run.options.counts_only else now() + timedelta(hours=hours)
        elif (effective and not run.undoes) or any(step.state == "disturbed" for step in self.steps):
            run.expires = now() + timedelta(days=self.settings.limits.undo_days)
        run.cause = cause or self._first_problem() or self._not_repeatable_warning()
        run.message = " ".join(filter(None, [run.cause, self._summary(effective, bool(cause))]))
        with self.ledger.transaction():
            if run.action == "run":
                self._record_failures()
            self.save()

    def discard(self) -> None:
        self.finish("discarded", "The preview was discarded.")

    def log_failure(self, error: Exception) -> None:
        """Log a traceback with its causes at DEBUG. Call this under `redacting`, which masks the causes."""
        if _log.isEnabledFor(logging.DEBUG):
            redact_causes(error)
            _log.debug("Run %s failed", self.run.id, exc_info=error)

    def _mark_undone(self, run_id: int, by: int) -> Run:
        undone = self.ledger.get(run_id)
        undone.undone_by, undone.expires = by, undone.expires if undone.pinned else None
        self.ledger.save(undone)
        return undone

    def _record_failures(self) -> None:
        if self.run.options.draft:
            return
        inputs = {build.partition: build.inputs for step in self.steps for build in step.builds}
        outcomes = [outcome for step in self.steps for outcome in step.outcomes]
        if self.run.options.dry_run:
            outcomes = [outcome for outcome in outcomes if outcome.status in UNWRITTEN]
        # A partition that was refused only because it is signed off has not failed.
        signoff_messages = {f.message for step in self.steps for f in step.findings if f.check == SIGNED_OFF}
        failed = {
            o.partition: Failure(self.run.id, o.reason, inputs.get(o.partition))
            for o in outcomes
            if o.status in ("blocked", "failed") and o.reason not in signoff_messages
        }
        self.ledger.record_failures(
            self.run, failed, [o.partition for o in outcomes if o.status in SUCCEEDED]
        )

    def _count_write(self, step: Step) -> int:
        """Invalidate what is cached about the step's tables, and return the new write counter."""
        tables = {*self.run.targets, *(change.name for change in step.changes)}
        for change in step.changes:
            written = possible_labels(change.slice.partitions or ())
            self.ledger.forget_fingerprints(
                self.run.connection, change.name, [*written, ""] if written else [None]
            )
        return self.ledger.count_write(self.run.connection, tables)

    def _first_problem(self) -> str:
        problems = [o for step in self.steps for o in step.outcomes if o.status in ("blocked", "failed")]
        if not problems:
            return ""
        first = problems[0]
        more = f" and {len(problems) - 1:,} more" if len(problems) > 1 else ""
        subject = f"{first.status.capitalize()} {first.partition}".strip()
        return f"{subject}{more}: {first.reason}"

    def _not_repeatable_warning(self) -> str:
        findings = (finding for step in self.steps for finding in step.findings)
        return next((finding.message for finding in findings if finding.check == NOT_REPEATABLE), "")

    def _summary(self, effective: Sequence[Step], has_cause: bool) -> str:
        run = self.run
        target = run.short_target
        if run.other_targets:
            target = _name_tables([c.name for step in effective for c in step.changes] or run.targets)
        if any(step.state in ("publishing", "disturbed") for step in self.steps):
            return ""
        if not effective and (has_cause or any(status in run.outcomes for status in PROBLEMS)):
            return "Nothing was written."
        if run.action == "adopt":
            verb = "Would adopt" if run.state == "preview" else "Adopted"
            return f"{f'{verb} {target} {run.scope}'.strip()}. Its rows stay as they are."
        if run.action == "shadow" and effective:
            if not (run.added or run.changed or run.removed):
                return f"The shadow equals {target}."
            counts = f"{run.added:,} added, {run.changed:,} changed, {run.removed:,} removed"
            return f"From {target} to the shadow: {counts}. Production was not touched."
        if effective and all(step.by_date and not step.changes for step in effective) and not run.undoes:
            verb = "Would record" if run.state == "preview" else "Recorded"
            return f"No change to {target}. {verb} {run.scope or 'it'} as applied."
        if not effective:
            if run.action == "repair":
                return f"No change: {target} has no damage that a repair can fix."
            if set(run.outcomes) == {"left alone"}:
                return f"No change: {target} is left alone for these days."
            if set(run.outcomes) <= {"no data"}:
                return "No data."
            # Name the range, since other partitions may be stale.
            verb = "are" if run.other_targets else "is"
            return f"No change: {target} {verb} up to date{f' for {run.scope}' * bool(run.scope)}."
        verb = "Would write" if run.state == "preview" else "Restored" if run.undoes else "Wrote"
        if run.undoes and any(step.views for step in effective):
            return f"Put back the view {target} as it was."
        landed = sum(len(c.diffs) for step in effective for c in step.changes if c.of_files)
        if files := landed + sum(len(step.files) for step in effective):
            return f"{verb} {files:,} {'file' if files == 1 else 'files'} of {target}."
        limit = " The connection is read-only, so the rows were only counted." * run.options.counts_only
        return (
            f"{verb} {target}: {run.added:,} added, {run.changed:,} changed, {run.removed:,} removed.{limit}"
        )


class BackfillJournal(Journal):
    """The journal of a parent run, whose result is the sum of its parts' results."""

    def finish(self, state: RunState, cause: str = "") -> None:
        run, ledger = self.run, self.ledger
        for part in ledger.parts(run.id) if state != "preview" else ():
            if part.state == "preview":
                Journal(ledger, part, self.settings).discard()
        parts = ledger.parts(run.id)
        # After a resume, a partition's last outcome counts.
        last_status = {
            (p.name, o.partition): o.status for p in parts for s in ledger.steps(p.id) for o in s.outcomes
        }
        run.outcomes = dict(Counter(last_status.values()))
        failed = [part for part in {p.name: p for p in parts}.values() if not part.ok]
        effective = [part for part in parts if part.write_order or part.has_staged_rows]
        run.added, run.changed, run.removed = (
            sum(getattr(part, name) for part in effective) for name in ("added", "changed", "removed")
        )
        has_problems = failed or any(status in run.outcomes for status in PROBLEMS)
        only_failures = not effective and any(part.state == "failed" for part in parts)
        if any(part.active or part.state == "unknown" for part in parts):
            state = "unknown"
        elif (state == "done" and has_problems) or (state == "preview" and only_failures):
            state = "failed"
        run.state, run.finished, run.phase = state, now(), ""
        run.timings = dict(sum((Counter(part.timings) for part in parts), Counter()))
        run.expires = min((part.expires for part in effective if part.expires), default=None)
        if not cause and failed:
            cause = failed[0].problem
        run.cause = cause
        run.message = f"{cause} {self._backfill_summary(parts, effective, bool(cause))}".strip()
        with ledger.transaction():
            # `sqlkit undo` takes the latest write, which must be the backfill and not its last part.
            if any(part.write_order > run.write_order for part in parts):
                run.write_order = ledger.count_write(run.connection, [])
            self.save()

    def _backfill_summary(self, parts: list[Run], effective: list[Run], has_cause: bool) -> str:
        run = self.run
        if run.state == "unknown":
            return ""
        if not effective:
            if has_cause:
                return "Nothing was written."
            if run.options.has_several_tasks and set(run.outcomes) == {"no data"}:
                return "No data."
            if run.options.has_several_tasks and not (parts or run.options.only):
                return "No change: every task is left alone for these days."
            return (
                "No change: these partitions are up to date." if parts else "No partition is in that state."
            )
        verb = "Would write" if run.state == "preview" else "Restored" if run.undoes else "Wrote"
        tables = list(dict.fromkeys(short_name(t) for part in effective for t in self._written_by(part)))
        subject = tables[0] if len(tables) == 1 else f"{len(tables)} tables"
        return f"{verb} {subject}: {run.added:,} added, {run.changed:,} changed, {run.removed:,} removed."

    def _written_by(self, part: Run) -> list[str]:
        steps = self.ledger.steps(part.id) if part.other_targets else []
        return [change.name for step in steps for change in step.changes] or [part.target]


def _name_tables(tables: Sequence[str]) -> str:
    names = list(dict.fromkeys(map(short_name, tables)))
    return join_with_and(names) if len(names) < 4 else f"{len(names)} tables"


def open_journal(ledger: Ledger, run: Run, settings: Settings) -> Journal:
    return (BackfillJournal if run.is_parent else Journal)(ledger, run, settings)
