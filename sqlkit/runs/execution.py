"""The path that every write takes, from staging to verifying."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial

from sqlkit.checks.check import CheckResult
from sqlkit.engines import DataError, Engine
from sqlkit.engines.landing_table import has_landing_folder
from sqlkit.errors import CancelledError, EngineError, Error, RefusedError
from sqlkit.masking.columns import mask_findings, record_sensitive_columns, sensitive_copies
from sqlkit.project import Project
from sqlkit.runs.cluster_lock import claim, claim_names
from sqlkit.runs.freshness.builds import BuildRecorder, current_task_name
from sqlkit.runs.gate import judge, judge_shadow
from sqlkit.runs.journal import Journal
from sqlkit.runs.loads import Load
from sqlkit.runs.publish import Publisher
from sqlkit.runs.records import PROBLEMS, UNWRITTEN, Run, Step, reversal
from sqlkit.runs.reruns import Reruns
from sqlkit.runs.retention import kept_folder, require_undoable, work_prefix
from sqlkit.runs.signoff_guard import SignoffGuard
from sqlkit.runs.table_checks import check_changes
from sqlkit.sql.rewriting.substitution import Overlay
from sqlkit.sql.tables import Table, short_name
from sqlkit.sql.types import type_name
from sqlkit.staging.changes import Change, Status
from sqlkit.staging.mapped_writes import written_table
from sqlkit.staging.sources import has_changed
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks import Task, ZipperTask, defined_tables, read_task
from sqlkit.tasks.zipper.repair import Key, Repair

# Between batches the embedded warehouse is free for others.
_BATCH_SECONDS = 5.0
_FIRST_BATCH = {"day": 7, "month": 1, "year": 1}
_OUT_OF_DATE = "The preview is out of date: {} changed since. Preview again."
_OVERTAKEN = "Someone else wrote to {} during the run. Run it again."


class Execution:
    def __init__(self, project: Project, engine: Engine, journal: Journal) -> None:
        self._project, self.engine, self.journal = project, engine, journal
        self.run = journal.run
        self._preview = self.run.options.dry_run
        self._publisher = Publisher(engine, project.root, self.run.target)
        self._signoff_guard = SignoffGuard(journal.ledger, self.run.connection)
        self._prepared: set[str] = set()
        self._attempts = 0
        self._shadowing = self.run.action == "shadow"
        engine.work_prefix = self._work_name("")

    def run_task(self, task: Task, partitions: Sequence[str]) -> None:
        self._task = task
        rebuild = self.run.options.rebuild
        most = task.batch or len(partitions)
        paced = self.engine.embedded and task.batch is not None and task.period is not None
        size = min(_FIRST_BATCH[task.period.unit], most) if paced and task.period else most
        rest = [each for each in partitions if self._shadowing or each >= (task.cutover or "")]
        if earlier := partitions[: len(partitions) - len(rest)]:
            self.journal.leave_out(earlier, "left alone", f"it is before the cut-over, {task.cutover}")
            self.journal.advance(len(earlier))
        written, read, before = task.written_tables, task.read_tables, self._project
        self._prepare([], self._overlaid_own_tables())
        if self._shadowing:
            written, read = [], [task.target, *read]
        while rest:
            batch, start, engine_start = rest[:size], time.monotonic(), self.engine.seconds
            steps_before = len(self.journal.steps)
            try:
                self._step(partial(self._stage_task, task, batch, rebuild), written, read)
            except Error as error:
                recorded = len(self.journal.steps) > steps_before
                if isinstance(error, DataError) and task.batch and not recorded:
                    # One bad value should cost one partition, not its whole batch.
                    if len(batch) > 1:
                        size = len(batch) // 2
                        continue
                    self.journal.leave_out(batch, "failed", str(error))
                else:
                    if not recorded:
                        self.journal.leave_out(batch, *_why_not_written(error))
                    self.journal.leave_out(rest[len(batch) :], "skipped", "the run stopped before it")
                    raise
            rest = rest[len(batch) :]
            self.journal.advance(len(batch))
            if task.reads_target and not self._shadowing:
                if rest and any(o.status in PROBLEMS for o in self.journal.steps[-1].outcomes):
                    self.journal.leave_out(rest, "skipped", f"it may build on {batch[0]}")
                    return
                self._project = project_after(before, self.journal.steps)
            growth = _growth(time.monotonic() - start, self.engine.seconds - engine_start) if paced else 2
            size = max(1, min(int(size * growth), most))

    def adopt(self, task: Task, through: str) -> None:
        read = [task.target, *(task.read_tables if task.cumulative else ())]

        def stage(staging: Staging, step: Step) -> StagingResult:
            # A zipper's own state says what it has adopted.
            if task.cumulative:
                return task.adopt(staging, through)
            return self._recorded(task, [], staging, step, lambda: task.adopt(staging, through))

        self._step(stage, read=read)

    def repair(self, task: ZipperTask, keys: Sequence[Key]) -> None:
        self._step(lambda staging, step: Repair(task, staging).stage(keys), [task.target], [task.source])

    def load(self, load: Load) -> None:
        advance, kept = self.journal.advance, kept_folder(self._project, self.run.id)
        if load.table.external and self.engine.embedded:
            self._step(lambda staging, step: load.stage_files(staging, step, kept, advance))
        elif has_landing_folder(load.table):
            self._step(lambda staging, step: load.stage_landed(staging, advance))
        else:
            self._step(lambda staging, step: load.stage_rows(staging, advance), [load.table])

    def write(self, table: Table, stage: Callable[[Staging], StagingResult]) -> None:
        self._step(lambda staging, step: stage(staging), [table])

    def confirm(self) -> None:
        """Publish the very rows that the preview showed."""
        steps = [step for step in self.journal.steps if step.state == "staged"]
        with self.journal.phase("compare"):
            # The first step's turn comes at once.
            self.require_current(steps[1:])
        self._require_no_new_block(steps)
        self.run.done, self.run.total = 0, sum(len(step.outcomes) for step in steps)
        for step in steps:
            with self.engine.session():
                self._publish(step, _OUT_OF_DATE if step is steps[0] else _OVERTAKEN)
            self.journal.advance(len(step.outcomes))

    def require_current(self, steps: Sequence[Step] | None = None) -> None:
        """Refuse a preview whose task or sources have changed, or the targets of `steps`, by default all."""
        self._signoff_guard.require_not_signed_off(self.run.target, self.journal.steps)
        with self.engine.session():
            targets = self.journal.steps if steps is None else steps
            if not (changed := self._changed_task() or self._changed_definitions()):
                self._prepare([], [*self._own_tables(), *self._overlaid_own_tables()])
                changed = self._changed_sources() + self._publisher.not_holding("old", targets)
        if changed:
            raise RefusedError(_OUT_OF_DATE.format(", ".join(changed)))

    def undo(self) -> None:
        ledger = self.journal.ledger
        original = ledger.get(self.run.undoes or 0)
        require_undoable(original, ledger)
        published = [step for step in ledger.steps(original.id) if step.state == "published"]
        step = reversal(self.journal.new_step().number, published)
        with self.engine.session():
            self._publish(
                step,
                f"Run {original.id} cannot be undone: {{}} changed since, and that change would be erased. "
                + self._suspect(original),
            )
            with self.engine.shielded():
                for name, columns in (item for each in published for item in each.added_columns.items()):
                    self.engine.drop_blank_columns(name, columns)

    def settle(self, step: Step, cut_short: bool = True) -> str:
        """Record what became of a write. Gives what to tell the user, or '' if the new rows are in place."""
        with self.engine.shielded(), self.engine.session(), self.journal.phase("verify"):
            found = self._publisher.settle(step, cut_short)
        reason = {
            "new": "",
            "old": "The write did not take effect; the old rows are in place.",
            "restored": "The write was cut short; the old rows were put back.",
            "disturbed": "The target holds neither the old rows nor the new ones, as if someone else had "
            f"written to it; it was left as it is. The old content is in {', '.join(step.old_copies)}.",
        }[found]
        copies = [] if found == "disturbed" else _forget_rests(step)
        if found == "new":
            self.journal.mark_published(step)
        else:
            self.journal.mark_unwritten(step, "failed", reason, disturbed=found == "disturbed")
        self._drop([*copies, *self._claims(step).values()])
        return reason

    def _stage_task(
        self, task: Task, partitions: Sequence[str], rebuild: bool, staging: Staging, step: Step
    ) -> StagingResult:
        if self._shadowing or self._preview:
            step.sensitive = list(sensitive_copies(task))
        if self._shadowing:
            return task.shadow(staging, partitions)
        return self._recorded(
            task, partitions, staging, step, lambda: task.stage(staging, partitions, rebuild)
        )

    def _recorded(
        self,
        task: Task,
        partitions: Sequence[str],
        staging: Staging,
        step: Step,
        stage: Callable[[], StagingResult],
    ) -> StagingResult:
        with self.journal.phase("record"):
            recorder = BuildRecorder(task, self.engine, self._project, self.journal.ledger, partitions)
        reruns = Reruns(task, recorder, self.journal.ledger)
        staging.find_reruns = reruns.among
        staged = stage()
        with self.journal.phase("record"):
            step.builds = recorder.builds(staged)
            step.findings = recorder.check_expired_sources(step.builds) + reruns.findings(staged.changes)
        return staged

    def _step(
        self,
        stage: Callable[[Staging, Step], StagingResult],
        written: Sequence[Table] = (),
        read: Sequence[Table] = (),
    ) -> None:
        journal, step = self.journal, self.journal.new_step()
        self._attempts += 1
        prefix = self._work_name(self._attempts)
        with ExitStack() as held:

            def begin() -> None:
                held.enter_context(self.engine.session())
                self._prepare(written, read)

            may_shrink = self.run.options.allow_shrink
            staging = Staging(
                self.engine, self._project, prefix, journal.phase, begin, self._preview, may_shrink
            )
            try:
                staged = stage(staging, step)
                if not self._shadowing:
                    step.findings += self._check_tables(staged)
                    staging.findings[:0] = self._signoff_guard.findings(
                        self.run.target, staged, bool(step.files)
                    )
                found = staging.findings + step.findings
                step.findings, step.notes = (
                    mask_findings(found, self._project, self.run.target, staging.offenders),
                    staging.notes,
                )
                step.sources = list(staging.sources.tracked.values())
                if self._shadowing:
                    judge_shadow(step, staged)
                else:
                    judge(step, staged, may_shrink)
                journal.save(step)
                # What is right as it stands is so whether or not anything is published.
                journal.note_builds(step, UNWRITTEN if self._preview else (*UNWRITTEN, "adopted"))
                if step.state == "staged" and not self._preview:
                    # The embedded warehouse has been ours alone since its old rows were kept.
                    self._publish(step, None if self.engine.embedded else _OVERTAKEN)
            finally:
                self._drop([name for name in staging.created if name not in step.kept_tables])

    def _check_tables(self, staged: StagingResult) -> list[CheckResult]:
        def would_be() -> Project:
            pending = Step(0, state="staged", changes=staged.changes)
            return project_after(self._project, [*self.journal.steps, pending])

        return check_changes(self._project, self.engine, staged, would_be, self.journal.phase)

    def _require_no_new_block(self, steps: Sequence[Step]) -> None:
        """A table's checks may have been edited since the preview."""
        would_be = partial(project_after, self._project, steps)
        for step in steps:
            written = {diff.partition for change in step.changes for diff in change.diffs}
            staged = StagingResult(sorted(written), step.changes, divisible=True)
            for found in check_changes(self._project, self.engine, staged, would_be, self.journal.phase):
                if found.stops_run(allow_shrink=True) and written.intersection(found.partitions or written):
                    raise RefusedError(
                        f"The preview is out of date: {found.check} blocks it now. Preview again."
                    )

    def _drop(self, names: Sequence[str]) -> None:
        # What cannot be dropped now is swept up later.
        with suppress(Error), self.engine.shielded():
            if names:
                self.engine.drop(names)

    def _work_name(self, label: object) -> str:
        return f"{work_prefix(self.engine, self.journal.ledger, self.run)}{label}"

    def _prepare(self, written: Sequence[Table], read: Sequence[Table]) -> None:
        for table in (*written, *read):
            mapping = self._project.mapping(table)
            if mapping.stored.name not in self._prepared and not (table.external and self.engine.embedded):
                stored = written_table(self.engine, mapping) if table in written else mapping.stored
                self.engine.prepare(stored, table in written)
                self._prepared.add(stored.name)

    @cached_property
    def _task(self) -> Task:
        return read_task(self._project, current_task_name(self._project, self.run))

    def _own_tables(self) -> list[Table]:
        """Those that the run's task keeps beside its target. A preview has not created them."""
        if not self.run.definition:
            return []
        task = self._task
        adopted = [task.adopted] if isinstance(task, ZipperTask) and self.run.action == "adopt" else []
        return [table for table in (*task.written_tables, *adopted) if table.kept_for]

    def _overlaid_own_tables(self) -> list[Table]:
        """Those of other tasks, which the previews before this one in a backfill would write."""
        project = self._project
        staged = {name for name, overlay in project.overlays.items() if not overlay.view}
        if staged <= set(map(project.stored_name, project.tables)):
            return []
        return [table for table in defined_tables(project) if table.kept_for and table.name in staged]

    def _claims(self, step: Step) -> dict[str, str]:
        tables = {self.run.target, *(change.name for change in step.changes if change.copy)}
        return {} if self.engine.embedded else claim_names(self._work_name(""), tables)

    def _keep_other_rows(self, step: Step) -> None:
        """A cluster rewrites a whole table to replace some keys, so a repair needs all the other rows."""
        for number, change in enumerate(step.changes):
            if change.slice.keys:
                change.rest = self._work_name(f"rest{step.number}_{number}")
                with self.journal.phase("keep"):
                    self.engine.stage(change.rest, change.slice.other_rows(change.table))

    def _publish(self, step: Step, if_changed: str | None) -> None:
        """`if_changed` refuses targets that no longer hold their old rows, which it names at `{}`."""
        try:
            self._signoff_guard.require_not_signed_off(self.run.target, [step])
            for change in step.changes:
                if not change.bookkeeping:
                    self._project.require_writable(self.run.connection, change.name)
            if step.changes and self.run.action != "undo":
                task = self._task if self.run.action == "run" else None
                record_sensitive_columns(self._project, [change.table for change in step.changes], task)
            for table, name in self._claims(step).items():
                with self.journal.phase("claim"):
                    claim(self.engine, table, name)
            if not self.engine.embedded:
                # Before the comparison, which must see them as another workspace may have made them.
                self.engine.create_own_tables()
                for change in step.changes:
                    self.engine.prepare(change.table, written=True)
                self._keep_other_rows(step)
            with self.journal.phase("compare"):
                if if_changed and (changed := self._publisher.not_holding("old", [step])):
                    raise RefusedError(if_changed.format(", ".join(changed)))
            if step.changes:
                step.added_columns = self.engine.columns_to_add([change.name for change in step.changes])
            self.engine.stop_if_cancelled()
        except Error:
            self._drop([*_forget_rests(step), *self._claims(step).values()])
            raise
        self.journal.announce(step)
        failure: Exception | None = None
        try:
            with self.journal.phase("publish"):
                self._publisher.write(step)
        except (Error, OSError) as error:
            failure = error
        try:
            problem = self.settle(step, cut_short=failure is not None)
        except Error as error:
            raise EngineError(f"{str(failure).rstrip('.')}. {error}" if failure else str(error)) from None
        if problem:
            kind = CancelledError if isinstance(failure, CancelledError) else EngineError
            raise kind(f"{str(failure).rstrip('.')}. {problem}" if failure else problem)
        if failure:
            step.notes.append(f"{str(failure).rstrip('.')}. The write took effect all the same.")
            self.journal.save(step)

    def _suspect(self, undone: Run) -> str:
        """Who may have changed what an undo found changed, where the ledger saw no run in its way."""
        later = self.journal.ledger.writes_in_effect(undone.connection, undone.target, undone.write_order, 1)
        if not later:
            return "No run of this workspace made it."
        return f"If run {later[0].id}, the latest to write there, made it, undo that run first."

    def _changed_definitions(self) -> list[str]:
        """A confirm stores tables as its preview defined them, so tables/ must still say the same."""
        if not self.engine.embedded:
            return []
        project, changed = self._project, []
        defined = {project.stored_name(name): table for name, table in project.tables.items()}
        for change in (c for step in self.journal.steps for c in step.changes if c.name in defined):
            now = written_table(self.engine, project.mapping(defined[change.name]))
            if {(c.name.lower(), type_name(c.type)) for c in now.columns} != {
                (name.lower(), kind) for name, kind in change.columns
            }:
                changed.append(f"the columns of {change.table.short_name}")
        return list(dict.fromkeys(changed))

    def _changed_task(self) -> list[str]:
        definition = self.run.definition
        same = not definition or self._task.has_digest(definition)
        return [] if same else [f"the files of {self.run.name}"]

    def _changed_sources(self) -> list[str]:
        steps = self.journal.steps
        in_turn = self.run.action == "run" and self._task.reads_target
        seen = {(source, n * in_turn): None for n, step in enumerate(steps) for source in step.sources}
        changed = (
            short_name(source.table)
            for source, earlier in seen
            if has_changed(self.engine, project_after(self._project, steps[:earlier]), source)
        )
        return list(dict.fromkeys(changed))


def project_after(project: Project, steps: Sequence[Step]) -> Project:
    """The workspace, with its tables as the steps that are only staged would leave them."""
    staged: dict[str, list[Change]] = {}
    for change in (change for step in steps if step.state == "staged" for change in step.changes):
        staged.setdefault(change.name, []).append(change)
    overlays = {name: Overlay.of(cs[0].table, [(c.slice, c.new) for c in cs]) for name, cs in staged.items()}
    return project.with_overlays({**project.overlays, **overlays})


def _growth(seconds: float, in_engine: float) -> float:
    """Planning costs as much for one day as for many, so it may take only a quarter of a batch."""
    planning = min(seconds - in_engine, _BATCH_SECONDS)
    return min(max(_BATCH_SECONDS, 4 * planning) / max(seconds, 0.01), 8)


def _forget_rests(step: Step) -> list[str]:
    names = [change.rest for change in step.changes if change.rest]
    for change in step.changes:
        change.rest = None
    return names


def _why_not_written(error: Error) -> tuple[Status, str]:
    return ("skipped", "cancelled") if isinstance(error, CancelledError) else ("failed", str(error))
