"""Shadow a zipper: merge a range into production's earlier versions, and compare with production's result."""

from collections.abc import Sequence
from datetime import date, timedelta

from sqlglot import exp

from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.stage import Staging, StagingResult
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.config import ZipperConfig
from sqlkit.tasks.zipper.deliveries import Deliveries
from sqlkit.tasks.zipper.merge import Merge
from sqlkit.tasks.zipper.snapshots import SnapshotDeltas
from sqlkit.tasks.zipper.state import ZipperState, read_state


def stage(task: ZipperConfig, staging: Staging, partitions: Sequence[str]) -> StagingResult:
    versions.require_every_column(task)
    staging.begin()
    merge = Merge(task, staging)
    with staging.phase("plan"):
        full = task.full_extract or read_state(staging.fetch, task.state).full_extract
        days = sorted(day for day in set(merge.source_days()).intersection(partitions) if day >= (full or ""))
    if not days:
        staging.notes.append("The source has no change rows for these days any more.")
        return StagingResult([""])
    deliveries = Deliveries(task, staging, days, state := ZipperState(full))
    inputs, (_, stopped) = deliveries.rows, deliveries.check()
    if stopped:
        return StagingResult([outcome.partition for outcome in stopped], known_outcomes=stopped)
    day_before, last = task.period.start(days[0]) - timedelta(1), task.period.end(days[-1])
    earlier = (
        None if days[0] == full else staging.stage("earlier", _as_of(task, task.target.name, day_before))
    )
    events = inputs
    if task.snapshots:
        events = SnapshotDeltas(task, staging, state, days).stage_deltas(
            inputs, (earlier, day_before) if earlier else None
        )
    history = versions.stage_history(task, staging, state, Slice().rows(task.events, events))
    new = staging.stage("new", _as_of(task, versions.compute_versions(task, staging, history, earlier), last))
    old = staging.stage("production", _as_of(task, task.target.name, last))
    change = staging.shadow_change(
        task.target, Slice(), *_without_untracked(task, staging, old, new), [*task.key, task.start], {}
    )
    change.moves_rows = bool(task.target.partition_by)
    merge.check_result(
        days, state, {"history": history, "input_rows": deliveries.as_input, "new_rows": new, "old_rows": old}
    )
    if gone := len(set(partitions).difference(days)):
        staging.notes.append(
            f"Not shadowed, since the source has no change rows for them: {gone:,} of these days. "
            f"The rest run from {days[0]} to {days[-1]}."
        )
    staging.notes.append(f"Both sides are the versions as they were on {last}.")
    return StagingResult([""], [change], compared=change.diffs)


def _without_untracked(task: ZipperConfig, staging: Staging, old: str, new: str) -> tuple[str, str]:
    if not task.untracked:
        return old, new
    staging.notes.append(f"Not compared, since later days overwrite them: {', '.join(task.untracked)}.")
    outputs = [
        build.typed(exp.null() if c.name in task.untracked else build.column(c.name), c)
        for c in task.target.columns
    ]
    return (
        staging.stage("production_tracked", build.select(outputs, old)),
        staging.stage("new_tracked", build.select(outputs, new)),
    )


def _as_of(task: ZipperConfig, rows: build.Source, day: date) -> exp.Query:
    """Return the versions as they were on a day: later ones are left out, and those they closed are open."""
    day_text = build.literal(task.dates.format(day))
    start, end = map(build.text, build.columns([task.start, task.end]))
    is_valid = end >= day_text if task.inclusive_end else end > day_text
    ended = build.when(is_valid, build.literal(task.open_end), end)
    return versions.with_dates(task, build.select([exp.Star()], rows, start <= day_text), start, ended)
