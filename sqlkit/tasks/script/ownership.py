"""Refuse to build on, or to rewind across, rows that a script's checkpoints do not account for."""

from collections.abc import Iterable, Sequence

from sqlkit.errors import RefusedError
from sqlkit.output.text import join_names
from sqlkit.sql.slices import Partition, partition_label
from sqlkit.staging.fingerprint import NO_ROWS
from sqlkit.staging.stage import Staging
from sqlkit.tasks.script.config import ScriptConfig
from sqlkit.tasks.script.order import AppliedDates
from sqlkit.tasks.script.target import Target, measure


def starts_empty(staging: Staging, task: ScriptConfig, targets: Sequence[Target]) -> bool:
    """Return whether a script with no checkpoints has no rows yet. A stateful one must have none."""
    targets = [target for target in targets if target.is_state or task.first_load]
    unknown = [
        (t, t.staged.stored_partitions - t.history.last_writes().keys() - t.unrelated) for t in targets
    ]
    measured = measure(staging, [(t.table, parts, t.staged.rows_of(parts)) for t, parts in unknown])
    filled = [t for t, values in zip(targets, measured, strict=True) if set(values.values()) - {NO_ROWS}]
    for target in (target for target in filled if target.is_state):
        raise RefusedError(
            f"{target.table.short_name} has rows that {task.name} did not build, and would use. "
            + _ways_out(AppliedDates(task.name, task.period, {}))
        )
    return not filled


def require_same_format(task: ScriptConfig, targets: Iterable[Target]) -> None:
    """Refuse a stateful script whose dates have another format now. It would apply them a second time."""
    for checkpoint in (each for target in targets for each in target.history.of(target.task)):
        if checkpoint.date and not task.is_partition(checkpoint.date):
            raise RefusedError(
                f"{task.name} has applied dates in another format, such as {checkpoint.date}. Change the "
                f"format back, or keep the rows. {_ways_out(AppliedDates(task.name, task.period, {}))}"
            )


def require_own_rows(task: ScriptConfig, target: Target, applied: AppliedDates, start: str) -> None:
    """Call this once the dates from `start` have run, and the stored rows are measured."""
    table, time = target.table.short_name, task.time_of(start)
    appended = {p for p in target.appended if target.stored.get(p, NO_ROWS) != NO_ROWS}
    rewound = target.touched if target.is_state else appended
    read = target.read & target.of_other_jobs
    for other in (each for each in target.history.checkpoints if each.task != target.task):
        written = {write.partition for write in other.writes}
        if read & written or (other.time >= time and rewound & written):
            raise RefusedError(
                f"{task.name} builds on rows of {table} that {other.task} writes too, so neither could be "
                "run again alone. Put both jobs into one script."
            )
    if target.is_state and (wrong := target.written_outside()):
        raise RefusedError(
            f"{table} was written{_where(wrong)} outside {task.name}, which would build on those rows. "
            f"Undo that write, or keep it. {_ways_out(applied)}"
        )
    if appended and not target.is_state:
        raise RefusedError(
            f"{table} was written{_where(sorted(appended))} outside {task.name}, which would add to those "
            f"rows. Adopt them, and a later run replaces them: sqlkit adopt {task.name} --through DATE."
        )


def _where(partitions: Sequence[Partition]) -> str:
    return f" in {join_names(list(map(partition_label, partitions)), 3)}" if any(partitions) else ""


def _ways_out(applied: AppliedDates) -> str:
    adoption = f"Say which date the rows include: sqlkit adopt {applied.task} --through DATE."
    return f"{adoption} {applied.rebuild_advice()}"
