"""Turn a task's run into steps, one for each batch of partitions, and record what each was built from."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from sqlkit.checks.check import NOT_REPEATABLE, CheckResult
from sqlkit.engines import DataError
from sqlkit.errors import CancelledError, Error, RefusedError
from sqlkit.masking.columns import sensitive_copies
from sqlkit.runs.execution import Execution, project_after
from sqlkit.runs.freshness.builds import BuildRecorder, builds_of, has_recipe
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.inputs import dated_writers, sources_of
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.previews import overlaid_helper_tables
from sqlkit.runs.records import PROBLEMS, Build, Step
from sqlkit.runs.script_records import StepRecords
from sqlkit.staging.changes import Change, Status
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks import Task
from sqlkit.tasks.hooks import Key

# Where a session locks others out, batches are sized to take about this long, so that others get in between.
_BATCH_SECONDS = 5.0
_FIRST_BATCH = {"hour": 24, "day": 7, "month": 1, "year": 1}
_NOT_REPEATABLE_MESSAGE = (
    "The SELECT is not repeatable: it gave other rows, though its SQL and its sources have not changed. "
    "Look for ties in the ORDER BY of a row_number or a LIMIT, an unsorted collect_list, or a sum of doubles "
    "that is rounded."
)


def run_task(execution: Execution, task: Task, partitions: Sequence[str]) -> None:
    """Run, preview or shadow a task's partitions, in order."""
    execution.task = task
    engine, journal, project_before = execution.engine, execution.journal, execution.project
    versions = {task.version_for(partition) for partition in partitions}
    limit = min(filter(None, (_batch_limit(execution, version) for version in versions)), default=None)
    max_size = limit or len(partitions)
    paced = engine.capabilities.exclusive_sessions and limit is not None and task.period is not None
    size = min(_FIRST_BATCH[task.period.unit], max_size) if paced and task.period else max_size
    remaining = [p for p in partitions if execution.is_shadow or p >= (task.cutover or "")]
    if earlier := partitions[: len(partitions) - len(remaining)]:
        journal.leave_out(earlier, "left alone", f"it is before the cut-over, {task.cutover}")
        journal.advance(len(earlier))
    execution.prepare_tables([], overlaid_helper_tables(execution.project))
    while remaining:
        execution.task = version = task.version_for(remaining[0])
        batch = [partition for partition in remaining[:size] if task.version_for(partition) is version]
        later, written, read = remaining[len(batch) :], version.written_tables, version.read_tables
        if execution.is_shadow:
            written, read = [], [*version.targets, *read]
        start, engine_start, steps_before = time.monotonic(), engine.seconds, len(journal.steps)
        try:
            execution.run_step(partial(_stage_batch, execution, batch), written, read)
        except Error as error:
            recorded = len(journal.steps) > steps_before
            if recorded or not (isinstance(error, DataError) and limit):
                if not recorded:
                    journal.leave_out(batch, *_why_not_written(error, task))
                journal.leave_out(later, "skipped", "the run stopped before it")
                raise
            # One bad value should fail one partition, not its whole batch.
            if len(batch) > 1:
                size = len(batch) // 2
                continue
            journal.log_failure(error)
            journal.leave_out(batch, "failed", str(error))
        remaining = later
        journal.advance(len(partitions) - len(remaining) - journal.run.done)
        if any(each.reads_target for each in versions) and not execution.is_shadow:
            if remaining and any(outcome.status in PROBLEMS for outcome in journal.steps[-1].outcomes):
                journal.leave_out(remaining, "skipped", f"it may build on {batch[0]}")
                return
            execution.project = project_after(project_before, journal.steps)
        growth = _batch_growth(time.monotonic() - start, engine.seconds - engine_start) if paced else 2
        size = max(1, min(int(size * growth), max_size))


def adopt_task(execution: Execution, task: Task, through: str) -> None:
    """Record the partitions that another job has built, up to `through`."""

    def stage(staging: Staging, step: Step) -> StagingResult:
        if task.by_date:
            staging.records = _records(execution, task, staging, step, None)
        # A cumulative task records the adoption in its own state table, or as a checkpoint.
        if task.cumulative:
            return task.adopt(staging, through)
        return _stage_and_record(execution, task, [], staging, step, lambda: task.adopt(staging, through))

    execution.run_step(stage, read=[*task.targets, *(task.read_tables if task.cumulative else ())])


def repair_task(execution: Execution, task: Task, keys: Sequence[Key]) -> None:
    sources = [table for table in task.read_tables if table.name in task.source_names]
    execution.run_step(lambda staging, step: task.repair(staging, keys), [task.target], sources)


def _stage_batch(
    execution: Execution, partitions: Sequence[str], staging: Staging, step: Step
) -> StagingResult:
    task = execution.task
    if execution.is_shadow or execution.is_preview:
        step.sensitive = list(sensitive_copies(task))
    if execution.is_shadow:
        step.by_date = task.by_date
        _use_script_records(execution, task, partitions, staging, step, None)
        return task.shadow(staging, partitions)
    stage = partial(task.stage, staging, partitions, execution.run.options.rebuild)
    return _stage_and_record(execution, task, partitions, staging, step, stage)


def _stage_and_record(
    execution: Execution,
    task: Task,
    partitions: Sequence[str],
    staging: Staging,
    step: Step,
    stage: Callable[[], StagingResult],
) -> StagingResult:
    """Call `stage`, and record what each partition is built from, so that stale ones can be found."""
    journal = execution.journal
    with journal.phase("record"):
        recorder = BuildRecorder(task, execution.engine, execution.project, journal.ledger, partitions)
    reruns = _RerunDetector(task, recorder, journal.ledger)
    staging.find_reruns = reruns.find
    if partitions:
        _use_script_records(execution, task, partitions, staging, step, recorder)
    staged = stage()
    with journal.phase("record"):
        step.builds = recorder.builds(staged, staging)
        step.findings = recorder.check_expired_sources(step.builds) + reruns.findings(staged.changes)
        if staged.script:
            step.findings += recorder.check_empty_sources(step.builds, staged.script.needs_sources)
    return staged


def _batch_limit(execution: Execution, task: Task) -> int | None:
    if _reads_rewritten_table(task):
        return 1
    return None if task.by_date and execution.run.options.rebuild else task.batch


def _reads_rewritten_table(task: Task) -> bool:
    """Return whether each partition sees another state of a script's table, so that it needs its own step."""
    if task.by_date or not (task.period and task.is_idempotent):
        return False
    return any(not w.dates_are_independent for name in sources_of(task) for w in dated_writers(task, name))


def _use_script_records(
    execution: Execution,
    task: Task,
    partitions: Sequence[str],
    staging: Staging,
    step: Step,
    recorder: BuildRecorder | None,
) -> None:
    if task.by_date:
        staging.records = _records(execution, task, staging, step, recorder)
    elif _reads_rewritten_table(task):
        staging.begin()
        staging.project = _records(execution, task, staging, step, recorder).sources_on(partitions[0], False)


def _records(
    execution: Execution, task: Task, staging: Staging, step: Step, recorder: BuildRecorder | None
) -> StepRecords:
    journal, done = execution.journal, execution.run.done
    tables = TableFingerprints(execution.engine, execution.project, journal.ledger, trust_metadata=False)

    def report_progress(dates: int) -> None:
        journal.advance(done + dates - journal.run.done)

    return StepRecords(
        task, staging, step, recorder.tables if recorder else tables, recorder, report_progress
    )


def _batch_growth(seconds: float, engine_seconds: float) -> float:
    """Return the factor by which the next batch grows or shrinks."""
    # Planning costs as much for one day as for many, so it should take at most a quarter of a batch's time.
    planning = min(seconds - engine_seconds, _BATCH_SECONDS)
    return min(max(_BATCH_SECONDS, 4 * planning) / max(seconds, 0.01), 8)


def _why_not_written(error: Error, task: Task) -> tuple[Status, str]:
    # A date that is refused for its order, or for others' rows, keeps the state that it has.
    if task.by_date and isinstance(error, RefusedError) and not error.file:
        return "skipped", str(error)
    return ("skipped", "cancelled") if isinstance(error, CancelledError) else ("failed", str(error))


class _RerunDetector:
    """Finds a step's reruns: partitions whose SQL, sources and stored rows are as an earlier run left them.

    The stored and the new rows of a rerun answer the same SELECT, so any difference comes from the SELECT.
    `Staging` ignores rounding noise in them, and `findings` warns of larger differences.
    """

    def __init__(self, task: Task, recorder: BuildRecorder, ledger: Ledger) -> None:
        self._task, self._recorder, self._ledger = task, recorder, ledger
        self._reruns: set[str] = set()

    def find(self, change: Change) -> set[str]:
        """Return the reruns among the partitions that `change` would change."""
        task = self._task
        if task.by_date or not task.is_idempotent or change.name != task.stored_target.name:
            return set()
        earlier = builds_of(task, self._ledger, [diff.partition for diff in change.diffs])
        if not (built := [d.partition for d in change.diffs if d.differs and d.partition in earlier]):
            return set()
        # Describe the stored rows as if they had been built from today's sources.
        current = self._recorder.builds(StagingResult(built, [change.reversed()]))
        same = [
            build for build in current if any(self._same_build(build, e) for e in earlier[build.partition])
        ]
        adopted = self._adopted_builds() if same else []
        self._reruns = {b.partition for b in same if not any(self._same_build(b, other) for other in adopted)}
        return self._reruns

    def findings(self, changes: Sequence[Change]) -> list[CheckResult]:
        diffs = (diff for change in changes if change.is_user_data for diff in change.diffs)
        partitions = [diff.partition for diff in diffs if diff.differs and diff.partition in self._reruns]
        if not partitions:
            return []
        labels = list(filter(None, partitions))
        message = _NOT_REPEATABLE_MESSAGE
        return [CheckResult(NOT_REPEATABLE, "warn", message, len(partitions), labels, wording=message)]

    def _same_build(self, current: Build, earlier: Build) -> bool:
        same = replace(earlier, recipe=current.recipe) == current
        return same and (earlier.recipe == current.recipe or has_recipe(self._task, earlier.recipe))

    def _adopted_builds(self) -> list[Build]:
        """Return the builds of adoptions. Their rows did not come from the SELECT."""
        runs = self._ledger.newest(None, self._task.stored_target.name, self._task.project.connection_name)
        steps = (step for run in runs if run.action == "adopt" for step in self._ledger.steps(run.id))
        return [build for step in steps for build in step.builds]
