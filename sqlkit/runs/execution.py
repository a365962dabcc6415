"""The write path of one step: stage, check, gate, record the intent, publish, verify."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import CancelledError, EngineError, Error, RefusedError
from sqlkit.masking.columns import mask_findings, record_sensitive_columns, redacting_metastore
from sqlkit.project import Project
from sqlkit.runs.freshness.builds import current_task_name
from sqlkit.runs.gate import apply_gate, record_shadow
from sqlkit.runs.journal import Journal
from sqlkit.runs.publish import Publisher, acquire_cluster_lock, cluster_lock_names
from sqlkit.runs.records import UNWRITTEN, Step
from sqlkit.runs.retention import work_prefix
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.runs.table_checks import check_changes
from sqlkit.sql import build
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.known_facts import KnownFacts
from sqlkit.staging.mapped_writes import written_table
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks import Task, read_task

StageFunction = Callable[[Staging, Step], StagingResult]
WRITTEN_MEANWHILE = "Someone else wrote to {} during the run. Run it again."
_WHY_NOT_PUBLISHED = {
    "new": "",
    "old": "The write did not take effect; the old rows are in place.",
    "restored": "The write was cut short; the old rows were put back.",
    "disturbed": "The target holds neither the old rows nor the new ones, as if someone else had written "
    "to it; it was left as it is. The old content is in {}.",
}


class Execution:
    """Takes the steps of one run through the write path. The run's `Worker` creates it.

    New rows enter at `run_step`. A confirmed preview and an undo already have their rows, and enter at
    `publish_step`. Crash recovery enters at `verify`. The order of the calls is what makes a crash safe.
    """

    def __init__(self, project: Project, engine: Engine, journal: Journal) -> None:
        self.project, self.engine, self.journal, self.run = project, engine, journal, journal.run
        self.is_preview, self.is_shadow = self.run.options.dry_run, self.run.action == "shadow"
        self._facts = KnownFacts(engine, journal.ledger)
        self.publisher = Publisher(engine, project.root, self._facts, self.run.target)
        self.signoff_guard = SignoffGuard(journal.ledger, self.run.connection)
        self._prepared: set[str] = set()
        self._attempts = 0
        engine.work_prefix = self._work_name("")

    def run_step(
        self, stage: StageFunction, written: Sequence[Table] = (), read: Sequence[Table] = ()
    ) -> None:
        """Stage, check and publish one step, which writes the tables `written` and reads those in `read`."""
        step = self.journal.new_step()
        with self._redacting_others(written), self._staging_area(step, written, read) as staging:
            # 1. Stage the new rows in work tables, and copy the old ones. A task runs its own checks here.
            staged = stage(staging, step)

            # 2. Check the staged rows against the table's checks and its sign-offs.
            self._check(step, staging, staged)

            # 3. Gate: give each partition its outcome, and withhold those that a check blocks.
            if self.is_shadow:
                record_shadow(step, staged)
            else:
                apply_gate(step, staged, staging.allow_shrink)
            self.journal.save(step)
            # A partition that needs no write is up to date, whether or not the step is published.
            self.journal.record_builds(step, UNWRITTEN if self.is_preview else (*UNWRITTEN, "adopted"))

            if step.state == "staged" and not self.is_preview:
                # In an exclusive session, nobody can have written since the old rows were copied.
                exclusive = self.engine.capabilities.exclusive_sessions
                self.publish_step(step, None if exclusive else WRITTEN_MEANWHILE)

    def publish_step(self, step: Step, if_changed: str | None) -> None:
        """Publish a step that has passed the gate.

        If a target no longer holds its old rows, refuse with the message `if_changed`, naming it at `{}`.
        """
        self._prepare_to_publish(step, if_changed)

        # 4. Record the intent. If the process dies from here on, recovery verifies this step.
        self.journal.record_intent(step)

        # 5. Publish. An error does not prove that nothing was written, so it waits for the verification.
        failure: Exception | None = None
        try:
            with self.journal.phase("publish"):
                self.publisher.write(step)
        except (Error, OSError) as error:
            failure = error

        # 6. Verify what the target holds now, and record that.
        failure_text = f"{str(failure).rstrip('.')}. " if failure else ""
        try:
            problem = self.verify(step, interrupted=failure is not None)
        except Error as error:
            raise EngineError(f"{failure_text}{error}") from error
        if problem:
            kind = CancelledError if isinstance(failure, CancelledError) else EngineError
            raise kind(failure_text + problem) from failure
        if failure:
            step.notes.append(f"{failure_text}The write took effect all the same.")
            self.journal.save(step)

    def verify(self, step: Step, interrupted: bool) -> str:
        """Record whether a write took effect. Return '' if it did, or else the reason for the user."""
        with self.engine.shielded(), self.engine.session(), self.journal.phase("verify"):
            outcomes = [] if interrupted else self._whole_tables_after(step)
            content = self.publisher.verify(step, interrupted)
        reason = _WHY_NOT_PUBLISHED[content].format(", ".join(step.old_copies))
        copies = [] if content == "disturbed" else _detach_rest_copies(step)
        if content == "new":
            self.journal.mark_published(step)
            for outcome in outcomes:
                self._facts.note_whole_table(*outcome)
        else:
            self.journal.mark_unwritten(step, "failed", reason, disturbed=content == "disturbed")
        self._drop([*copies, *self._cluster_locks(step).values()])
        return reason

    def write(self, table: Table, stage: Callable[[Staging], StagingResult]) -> None:
        """Run a script's statement, as a single step."""
        self.run_step(lambda staging, step: stage(staging), [table])

    @cached_property
    def task(self) -> Task:
        """The run's task. `run_task` sets it; otherwise it is read under its current name."""
        return read_task(self.project, current_task_name(self.project, self.run))

    def prepare_tables(self, written: Sequence[Table], read: Sequence[Table]) -> None:
        """Have the engine check, once per run, that the stored tables fit their definitions."""
        for table in (*written, *read):
            mapping = self.project.mapping(table)
            if mapping.stored.name not in self._prepared and not self.project.is_folder_table(table):
                stored = written_table(self.engine, mapping) if table in written else mapping.stored
                self.engine.prepare(stored, table in written)
                self._prepared.add(stored.name)

    def _redacting_others(self, written: Sequence[Table]) -> AbstractContextManager[None]:
        """Extend the worker's redaction to the step's tables that only the cluster defines."""
        tables = {table.name for table in written if not table.kept_for}
        sources = self.task.source_names if self.run.action in ("run", "shadow") else set()
        return redacting_metastore(self.project, self.engine, tables | sources)

    @contextmanager
    def _staging_area(self, step: Step, written: Sequence[Table], read: Sequence[Table]) -> Iterator[Staging]:
        """Create a step's `Staging`, and afterwards drop the work tables that the step does not keep."""
        self._attempts += 1
        prefix, allow_shrink = self._work_name(self._attempts), self.run.options.allow_shrink
        with ExitStack() as session:

            def begin() -> None:
                session.enter_context(self.engine.session())
                self.prepare_tables(written, read)

            self._facts.begin_step()
            staging = Staging(
                self.engine,
                self.project,
                prefix,
                self.journal.phase,
                begin,
                self._facts,
                self.is_preview,
                allow_shrink,
            )
            try:
                yield staging
            finally:
                self._drop([name for name in staging.created if name not in step.kept_tables])

    def _check(self, step: Step, staging: Staging, staged: StagingResult) -> None:
        """Run the remaining checks, and put all findings on the step, with sensitive values masked."""

        def would_be() -> Project:
            pending = Step(0, state="staged", changes=staged.changes)
            return project_after(self.project, [*self.journal.steps, pending])

        if not self.is_shadow:
            step.findings += check_changes(self.project, self.engine, staged, would_be, self.journal.phase)
            staging.findings[:0] = self.signoff_guard.findings(self.run.target, staged, bool(step.files))
        findings = staging.findings + step.findings
        step.findings = mask_findings(findings, self.project, self.run.target, staging.offenders)
        step.notes, step.sources = staging.notes, list(staging.sources.tracked.values())

    def _prepare_to_publish(self, step: Step, if_changed: str | None) -> None:
        """Check permissions, lock out other workspaces, and make sure that the targets have not changed."""
        try:
            self.signoff_guard.require_not_signed_off(self.run.target, [step])
            for change in step.changes:
                if not change.bookkeeping:
                    self.project.require_writable(self.run.connection, change.name)
            if step.changes and self.run.action != "undo":
                task = self.task if self.run.action == "run" else None
                record_sensitive_columns(self.project, [change.table for change in step.changes], task)
            for table, lock_name in self._cluster_locks(step).items():
                with self.journal.phase("claim"):
                    acquire_cluster_lock(self.engine, table, lock_name)
            if not self.engine.capabilities.transactions:
                # This comes before the comparison, since another workspace may have created these tables.
                self.engine.create_own_tables()
                for change in step.changes:
                    self.engine.prepare(change.table, written=True)
                self._copy_rest_of_tables(step)
            with self.journal.phase("compare"):
                proven = self.publisher.unchanged_tables(step) if if_changed else []
                if if_changed and (changed := self.publisher.find_mismatches("old", [step], proven)):
                    raise RefusedError(if_changed.format(", ".join(changed)))
            if step.changes:
                step.added_columns = self.engine.columns_to_add([change.name for change in step.changes])
            self.engine.stop_if_cancelled()
        except Error:
            self._drop([*_detach_rest_copies(step), *self._cluster_locks(step).values()])
            raise

    def _whole_tables_after(self, step: Step) -> list[tuple[Table, str | None, str]]:
        """Return the version and the fingerprint of each table that the step has left in a known state.

        That takes a session which excludes others, or a verification that reads the whole table.
        """
        exclusive = self.engine.capabilities.exclusive_sessions
        return [
            (change.table, self.engine.table_version(change.name), fingerprint)
            for change in step.changes
            if (exclusive or self.publisher.expects_whole(change))
            and (fingerprint := self._facts.whole_after(change))
        ]

    def _cluster_locks(self, step: Step) -> dict[str, str]:
        if self.engine.capabilities.exclusive_sessions or (step.by_date and not step.changes):
            return {}
        tables = {self.run.target, *(c.name for c in step.changes if c.copy or step.by_date)}
        return cluster_lock_names(self._work_name(""), tables)

    def _copy_rest_of_tables(self, step: Step) -> None:
        """Copy the rows outside each slice of keys, since a cluster rewrites the whole table for one."""
        for number, change in enumerate(step.changes):
            if change.slice.keys:
                change.rest = self._work_name(f"rest{step.number}_{number}")
                with self.journal.phase("keep"):
                    self.engine.stage(change.rest, change.slice.other_rows(change.table))

    def _drop(self, names: Sequence[str]) -> None:
        # If this fails, `drop_expired` removes the tables later.
        with suppress(Error), self.engine.shielded():
            if names:
                self.engine.drop(names)

    def _work_name(self, label: object) -> str:
        return f"{work_prefix(self.engine, self.journal.ledger, self.run)}{label}"


def project_after(project: Project, steps: Sequence[Step]) -> Project:
    """Return the project with its tables as they would be if the staged steps were published."""
    staged: dict[str, list[Change]] = {}
    for change in (change for step in steps if step.state == "staged" for change in step.changes):
        staged.setdefault(change.name, []).append(change)
    overlays = {name: Overlay.of(cs[0].table, [(c.slice, c.new) for c in cs]) for name, cs in staged.items()}
    for checkpoint in (each for step in steps if step.state == "staged" for each in step.checkpoints):
        overlay = overlays.get(checkpoint.table) or Overlay(build.select([exp.Star()], checkpoint.table))
        overlays[checkpoint.table] = replace(overlay, checkpoints=[*overlay.checkpoints, checkpoint])
    return project.with_overlays({**project.overlays, **overlays})


def _detach_rest_copies(step: Step) -> list[str]:
    """Clear `rest` in the step's changes, and return those work tables for the caller to drop."""
    names = [change.rest for change in step.changes if change.rest]
    for change in step.changes:
        change.rest = None
    return names
