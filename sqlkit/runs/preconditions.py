"""What is refused before a run starts, or starts again."""

from collections.abc import Sequence

from msgspec.structs import replace

from sqlkit.errors import InputError, RefusedError
from sqlkit.runs.records import Run, RunOptions
from sqlkit.tasks import Task

# Each reads the staged rows of all before it.
_MOST_IN_TURN = 62


def with_range(options: RunOptions, task: Task, partitions: Sequence[str]) -> RunOptions:
    if not partitions:
        return options
    gaps = task.period and len(task.period.between(partitions[0], partitions[-1])) > len(partitions)
    return replace(
        options, first=partitions[0], last=partitions[-1], partitions=list(partitions) if gaps else None
    )


def require_runnable(task: Task, partitions: Sequence[str], flags: RunOptions) -> None:
    if flags.rebuild and not task.cumulative:
        raise InputError(f"--rebuild is for zippers and extracts; {task.name} always rebuilds what it runs.")
    if flags.dry_run and task.reads_target and len(partitions) > _MOST_IN_TURN:
        raise InputError(
            f"{task.name} reads its own target, so a preview can cover only {_MOST_IN_TURN} partitions."
        )
    if task.cutover and partitions and partitions[-1] < task.cutover:
        raise RefusedError(
            f"{partitions[-1]} is before the cut-over, {task.cutover}, so it is left alone. "
            f"To build it, change cutover in {task.file.origin}."
        )
    for table in task.copies:
        task.project.require_writable(task.project.connection_name, table)


def admit_confirm(run: Run) -> bool:
    """Turn a preview into a write; False if it is one already."""
    if run.undone_by:
        raise RefusedError(f"Run {run.id} was undone, by run {run.undone_by}. Preview again.")
    if run.options.confirmed:
        return False
    if run.state != "preview":
        raise RefusedError(f"Run {run.id} is not an open preview; it is {run.status}.")
    if not run.can_confirm:
        expired = run.outcomes.get("changed") or run.added or run.changed or run.removed
        raise RefusedError(
            f"Preview {run.id} has {'expired. Preview again' if expired else 'nothing to write'}."
        )
    run.update_options(dry_run=False, confirmed=True)
    return True


def admit_resume(run: Run) -> bool:
    if not run.can_resume:
        raise RefusedError(
            f"Run {run.id} is {'a preview' if run.options.dry_run else run.status}. "
            "Only a task's run or a backfill that failed or was cancelled can be resumed."
        )
    return True
