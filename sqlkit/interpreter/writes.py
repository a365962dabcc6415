"""Write a statement's rows through the write path, which checks them and keeps the old rows for undo."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from msgspec.structs import astuple
from sqlglot import exp

from sqlkit.errors import CancelledError, Error, RefusedError, RunError
from sqlkit.interpreter import catalog, metastore
from sqlkit.interpreter.context import Context
from sqlkit.masking.columns import SensitiveMarks
from sqlkit.project.local_metastore import read_metastore
from sqlkit.project.redaction import redacting
from sqlkit.runs.records import Run, RunOptions
from sqlkit.runs.runner import Runner
from sqlkit.sql import build
from sqlkit.sql.slices import Partition, Slice, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff
from sqlkit.staging.known_facts import KnownFacts
from sqlkit.staging.stage import Staging, StagingResult

_POLL_SECONDS = 0.1


class _PartitionExistenceDiff(Diff):
    """The diff of a partition that is added or dropped. That is a change even if it has no rows."""

    @property
    def differs(self) -> bool:
        return True


def require_writable_table(context: Context, name: str) -> catalog.TableOrView:
    """Return the entry of a table that a script may change."""
    with context.hide_sql():
        entry = catalog.require_table(context.project, context.engine, name)
    if entry.view:
        raise RefusedError(f"'{entry.table.short_name}' is a view, which cannot be written.")
    metastore.require_not_task_owned(context.project, name)
    return entry


def require_insertable_table(context: Context, name: str) -> Table:
    """Return a table that a script may put rows into."""
    table = require_writable_table(context, name).table
    if context.project.is_folder_table(table):
        raise RefusedError(
            f"the rows of '{table.short_name}' are the files in {table.location}, and no SQL writes a file. "
            "Put the file into that folder, and it shows up."
        )
    return table


def write(context: Context, table: Table, stage: Callable[[Staging], StagingResult]) -> None:
    """Start a run that publishes what `stage` stages, wait for it, and fill in the statement's result."""
    if context.is_temporary(table.name):
        _write_temporary(context, table, stage)
        return
    stage_errors: list[Error] = []

    def checked_stage(staging: Staging) -> StagingResult:
        if not context.capabilities.own_metastore and not _definition_is_unchanged(context, table):
            raise RefusedError(f"another script has changed {table.short_name} meanwhile. Run this again.")
        try:
            return stage(staging)
        except Error as error:
            stage_errors.append(error)
            raise

    ledger, result = context.options.ledger(), context.result
    runner = Runner(context.project.as_stored(), ledger, context.connection)
    # Only a shared server is protected against a write that leaves far fewer rows.
    options = RunOptions(
        allow_shrink=context.options.allow_shrink or not context.capabilities.remote, script=True
    )
    result.run = runner.start_write(table, lambda execution: execution.write(table, checked_stage), options)
    try:
        while (run := runner.wait(result.run, _POLL_SECONDS)).active:
            if context.options.cancelled.is_set():
                runner.cancel(result.run)
    except KeyboardInterrupt:
        runner.cancel(result.run)
        raise
    result.sent += [statement.sql for statement in ledger.statements(run.id)]
    for step in ledger.steps(run.id):
        context.note(
            *step.notes,
            *(finding.message for finding in step.findings if finding.count and finding.severity == "warn"),
        )
    if run.state == "cancelled":
        raise CancelledError(run.message)
    if not run.ok:
        raise _run_error(run, stage_errors)
    result.message, result.run = run.message, run.id if run.can_undo else None


def stage_replacement(
    context: Context,
    staging: Staging,
    table: Table,
    rows: str,
    partitions: Sequence[Partition],
    append: bool,
) -> StagingResult:
    """Stage the rows of the work table `rows` for these partitions. Missing partitions are created."""
    if table.partition_by and not partitions:
        return StagingResult([""])
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    if append and table.name in context.project.metastore.left and table.partition_by:
        # Hive appends to the files that a dropped partition has left in its folder.
        absent = set(partitions).difference(staging.engine.partitions(table))
        orphans = slice.only(sorted(absent)).rows(metastore.orphan_table(table))
        rows = staging.stage("with_left", build.union_all([orphans, slice.rows(table, rows)]))
    change = staging.prepare_change(table, slice, rows, append=append)
    _mark_as_changed(change, change.absent_before)
    return StagingResult([partition_label(partition) for partition in slice.partitions or [()]], [change])


def stage_removal(
    staging: Staging, table: Table, partitions: Sequence[Partition], drop: bool
) -> StagingResult:
    """Stage the removal of all rows of these partitions, or of an unpartitioned table."""
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    change = staging.prepare_change(table, slice, stage_no_rows(staging, table))
    if drop:
        change.absent_after = list(partitions)
        _mark_as_changed(change, partitions)
    return StagingResult([partition_label(partition) for partition in slice.partitions or [()]], [change])


def stage_no_rows(staging: Staging, table: Table) -> str:
    staging.begin()
    return staging.stage("none", build.select(build.columns(table.names), table.name, exp.false()))


def _write_temporary(context: Context, table: Table, stage: Callable[[Staging], StagingResult]) -> None:
    """Stage and publish without a run. Nobody else sees the table, so there is nothing to guard or undo."""
    engine, project = context.writer, context.project.as_stored()
    prefix = context.temporary.new_work_table(engine)
    facts = KnownFacts(engine, context.options.ledger())
    staging = Staging(
        engine, project, prefix, lambda phase: nullcontext(), lambda: None, facts, preview=False
    )
    with redacting(lambda: SensitiveMarks(project).in_table(table.name)), engine.session():
        [change] = stage(staging).changes
        for finding in (finding for finding in staging.findings if finding.count):
            raise RefusedError(finding.message)
        engine.replace([change.replacement()])
        engine.drop(staging.created)
    # The note on what other readers see meanwhile does not apply.
    context.note(*(note for note in staging.notes if not note.startswith(table.short_name)))
    count = sum(diff.after for diff in change.diffs)
    context.result.message = f"Rows in the temporary table {table.short_name}: {count:,}."


def _run_error(run: Run, stage_errors: Sequence[Error]) -> RunError:
    """Return the error of a failed run. The run keeps only text, so the place comes from the first error."""
    error = RunError(run.message, run)
    for cause in stage_errors[:1]:
        if run.message.startswith(str(cause)):
            error.message = cause.message + run.message.removeprefix(str(cause))
            error.file, error.line = cause.file, cause.line
            error.column, error.part = cause.column, cause.part
    return error


def _mark_as_changed(change: Change, partitions: Sequence[Partition]) -> None:
    diffs = {diff.partition: diff for diff in change.diffs}
    for label in map(partition_label, partitions):
        diffs[label] = _PartitionExistenceDiff(*astuple(diffs.get(label, Diff(label))))
    change.diffs = list(diffs.values())


def _definition_is_unchanged(context: Context, table: Table) -> bool:
    current = read_metastore(context.project.warehouse_folder(context.connection))
    return current.tables.get(table.name) == context.project.metastore.tables.get(table.name)
