"""Keep one run's record in the ledger up to date."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from sqlkit.project import Settings
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.records import (
    NOT_REPEATABLE,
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
from sqlkit.staging.changes import Outcome, Status

_PROGRESS_SECONDS = 0.2


class Journal:
    def __init__(self, ledger: Ledger, run: Run, settings: Settings) -> None:
        self.ledger, self.run, self.settings = ledger, run, settings
        self.steps = ledger.steps(run.id)
        self._statements: list[SentStatement] = []
        self._saved_at = 0.0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self.run.phase = name
        self.show_progress()
        start = time.perf_counter()
        try:
            yield
        finally:
            self.run.timings[name] = self.run.timings.get(name, 0) + time.perf_counter() - start
            self.run.phase = ""

    def note_statement(self, sql: str, seconds: float) -> None:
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
        step = self.new_step()
        step.outcomes = [Outcome(partition, status, reason) for partition in partitions]
        self.save(step)

    def announce(self, step: Step) -> None:
        """Record the intent to write, before the write."""
        step.state = "publishing"
        with self.ledger.transaction():
            self._count_write(step)
            self.save(step)

    def mark_published(self, step: Step) -> None:
        step.state = "published"
        with self.ledger.transaction():
            self.run.write_order = self._count_write(step)
            self.note_builds(step, SUCCEEDED)
            if self.run.undoes:
                for change in step.changes:
                    self.ledger.note_withdrawn(
                        self.run.connection, change.name, (p[0] for p in change.absent_after)
                    )
                undone = self._mark_undone(self.run.undoes, self.run.id)
                if undone.part_of and not any(
                    part.is_in_effect for part in self.ledger.parts(undone.part_of)
                ):
                    self._mark_undone(undone.part_of, self.run.part_of or self.run.id)
            self.save(step)

    def note_builds(self, step: Step, statuses: Sequence[str]) -> None:
        partitions = {outcome.partition for outcome in step.outcomes if outcome.status in statuses}
        self.ledger.add_builds(self.run, (build for build in step.builds if build.partition in partitions))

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
        counted = [step for step in self.steps if step.writes]
        counted = [step for step in counted if step.state in ("staged", "published", "shadow")]
        diffs = [
            d for step in counted for change in step.changes if change.is_user_data for d in change.diffs
        ]
        diffs += [diff for step in counted if step.views for diff in step.compared]
        run.added, run.changed, run.removed = (
            sum(getattr(d, n) for d in diffs) for n in ("added", "changed", "removed")
        )
        run.outcomes = dict(Counter(outcome.status for step in self.steps for outcome in step.outcomes))
        troubled = any(status in run.outcomes for status in PROBLEMS)
        run.state = "failed" if state == "done" and troubled else state
        run.finished, run.phase, run.expires = now(), "", None
        if counted and (state == "preview" or run.action == "shadow"):
            run.expires = now() + timedelta(hours=self.settings.limits.preview_hours)
        elif (counted and not run.undoes) or any(step.state == "disturbed" for step in self.steps):
            run.expires = now() + timedelta(days=self.settings.limits.undo_days)
        run.message = " ".join(
            filter(
                None,
                [cause or self._first_problem() or self._unrepeatable(), self._summary(counted, bool(cause))],
            )
        )
        with self.ledger.transaction():
            if run.action == "run":
                self._note_failures()
            self.save()

    def _mark_undone(self, run_id: int, by: int) -> Run:
        undone = self.ledger.get(run_id)
        undone.undone_by, undone.expires = by, undone.expires if undone.pinned else None
        self.ledger.save(undone)
        return undone

    def _note_failures(self) -> None:
        inputs = {build.partition: build.inputs for step in self.steps for build in step.builds}
        outcomes = [outcome for step in self.steps for outcome in step.outcomes]
        if self.run.options.dry_run:
            outcomes = [outcome for outcome in outcomes if outcome.status in UNWRITTEN]
        # Nothing is wrong with a partition that was refused for being signed off.
        sealed = {f.message for step in self.steps for f in step.findings if f.check == SIGNED_OFF}
        failed = {
            o.partition: Failure(self.run.id, o.reason, inputs.get(o.partition))
            for o in outcomes
            if o.status in ("blocked", "failed") and o.reason not in sealed
        }
        self.ledger.note_failures(self.run, failed, [o.partition for o in outcomes if o.status in SUCCEEDED])

    def _count_write(self, step: Step) -> int:
        tables = {self.run.target, *(change.name for change in step.changes)}
        for change in step.changes:
            written = {partition[0] for partition in change.slice.partitions or ()}
            self.ledger.forget_fingerprints(self.run.connection, change.name, written or [None])
        return self.ledger.count_write(self.run.connection, tables)

    def _first_problem(self) -> str:
        problems = [o for step in self.steps for o in step.outcomes if o.status in ("blocked", "failed")]
        if not problems:
            return ""
        first = problems[0]
        more = f" and {len(problems) - 1:,} more" if len(problems) > 1 else ""
        subject = f"{first.status.capitalize()} {first.partition}".strip()
        return f"{subject}{more}: {first.reason}"

    def _unrepeatable(self) -> str:
        findings = (finding for step in self.steps for finding in step.findings)
        return next((finding.message for finding in findings if finding.check == NOT_REPEATABLE), "")

    def _summary(self, counted: Sequence[Step], has_cause: bool) -> str:
        run = self.run
        target = run.short_target
        if any(step.state in ("publishing", "disturbed") for step in self.steps):
            return ""
        if not counted and (has_cause or any(status in run.outcomes for status in PROBLEMS)):
            return "Nothing was written."
        if run.action == "adopt":
            verb = "Would adopt" if run.state == "preview" else "Adopted"
            return f"{f'{verb} {target} {run.scope}'.strip()}. Its rows stay as they are."
        if run.action == "shadow" and counted:
            if not (run.added or run.changed or run.removed):
                return f"The shadow equals {target}."
            counts = f"{run.added:,} added, {run.changed:,} changed, {run.removed:,} removed"
            return f"From {target} to the shadow: {counts}. Production was not touched."
        if not counted:
            if run.action == "repair":
                return f"No change: {target} has no fault that a repair can mend."
            if set(run.outcomes) == {"left alone"}:
                return f"No change: {target} is left alone for these days."
            if set(run.outcomes) <= {"no data"}:
                return "No data."
            # Other partitions may well be stale.
            return f"No change: {target} is up to date{f' for {run.scope}' * bool(run.scope)}."
        verb = "Would write" if run.state == "preview" else "Restored" if run.undoes else "Wrote"
        if run.undoes and any(step.views for step in counted):
            return f"Put back the view {target} as it was."
        landed = sum(len(c.diffs) for step in counted for c in step.changes if c.of_files)
        if files := landed + sum(len(step.files) for step in counted):
            return f"{verb} {files:,} {'file' if files == 1 else 'files'} of {target}."
        return f"{verb} {target}: {run.added:,} added, {run.changed:,} changed, {run.removed:,} removed."
