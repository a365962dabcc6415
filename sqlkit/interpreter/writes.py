"""A statement's rows on the one write path, where they are checked, kept and can be undone."""

from collections.abc import Callable, Sequence

from msgspec.structs import astuple
from sqlglot import exp

from sqlkit.errors import CancelledError, RefusedError, RunError
from sqlkit.interpreter import catalog, metastore
from sqlkit.interpreter.context import Context
from sqlkit.project.local_metastore import read_metastore
from sqlkit.runs.records import RunOptions
from sqlkit.runs.runner import Runner
from sqlkit.sql import build
from sqlkit.sql.slices import Partition, Slice, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff
from sqlkit.staging.stage import Staging, StagingResult

_POLL_SECONDS = 0.1


class _Existence(Diff):
    """A partition that comes or goes. That is a change even where it has no rows."""

    @property
    def differs(self) -> bool:
        return True


def target(context: Context, name: str) -> catalog.Entry:
    with context.unrecorded():
        entry = catalog.require_table(context.opened, context.engine, name)
    if entry.view:
        raise RefusedError(f"'{entry.table.short_name}' is a view, which cannot be written.")
    metastore.require_users(context.opened, name)
    return entry


def rows_target(context: Context, name: str) -> Table:
    """A table that rows can be put into."""
    table = target(context, name).table
    if context.embedded and table.external:
        raise RefusedError(
            f"the rows of '{table.short_name}' are the files in {table.location}, and no SQL writes a file. "
            "Put the file into that folder, and it shows up."
        )
    return table


def write(context: Context, table: Table, stage: Callable[[Staging], StagingResult]) -> None:
    def staged(staging: Staging) -> StagingResult:
        if context.embedded and not _is_as_read(context, table):
            raise RefusedError(f"another script has changed {table.short_name} meanwhile. Run this again.")
        return stage(staging)

    ledger, result = context.shared.ledger(), context.result
    runner = Runner(context.project, ledger, context.connection)
    options = RunOptions(allow_shrink=context.embedded or context.shared.allow_shrink, script=True)
    result.run = runner.start_write(table, lambda execution: execution.write(table, staged), options)
    try:
        while (run := runner.wait(result.run, _POLL_SECONDS)).active:
            if context.shared.cancelled.is_set():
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
        raise RunError(run.message, run)
    result.message, result.run = run.message, run.id if run.can_undo else None


def replacing(
    context: Context,
    staging: Staging,
    table: Table,
    rows: str,
    partitions: Sequence[Partition],
    append: bool,
) -> StagingResult:
    """Put the rows of a work table into these partitions, which exist afterwards."""
    if table.partition_by and not partitions:
        return StagingResult([""])
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    if append and table.name in context.opened.metastore.left and table.partition_by:
        # Hive adds to the files that are in the partition's folder.
        absent = set(partitions).difference(staging.engine.partitions(table))
        left = slice.only(sorted(absent)).rows(metastore.left_table(table))
        rows = staging.stage("with_left", build.union_all([left, slice.rows(table, rows)]))
    change = staging.prepare_change(table, slice, rows, append=append)
    _count_in(change, change.absent_before)
    return StagingResult([partition_label(each) for each in slice.partitions or [()]], [change])


def removing(staging: Staging, table: Table, partitions: Sequence[Partition], drop: bool) -> StagingResult:
    """Empty these partitions, or else the table; or drop them."""
    slice = Slice(table.partition_by, tuple(partitions)) if table.partition_by else Slice()
    change = staging.prepare_change(table, slice, no_rows(staging, table))
    if drop:
        change.absent_after = list(partitions)
        _count_in(change, partitions)
    return StagingResult([partition_label(each) for each in slice.partitions or [()]], [change])


def no_rows(staging: Staging, table: Table) -> str:
    staging.begin()
    return staging.stage("none", build.select(build.columns(table.names), table.name, exp.false()))


def _count_in(change: Change, partitions: Sequence[Partition]) -> None:
    diffs = {diff.partition: diff for diff in change.diffs}
    for label in map(partition_label, partitions):
        diffs[label] = _Existence(*astuple(diffs.get(label, Diff(label))))
    change.diffs = list(diffs.values())


def _is_as_read(context: Context, table: Table) -> bool:
    now = read_metastore(context.opened.warehouse_folder(context.connection))
    return now.tables.get(table.name) == context.opened.metastore.tables.get(table.name)
