"""Take a script over from the job that runs it today: shadow its dates, and adopt its rows."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sqlkit.errors import RefusedError
from sqlkit.sql.slices import Partition
from sqlkit.staging.changes import Change, Outcome, Status
from sqlkit.staging.checkpoints import (
    ABSENT,
    Checkpoint,
    Version,
    Write,
    label_of,
    rewind,
    rows_with,
    slice_of,
)
from sqlkit.staging.diff import Diff
from sqlkit.staging.fingerprint import NO_ROWS, add_fingerprints, row_count
from sqlkit.staging.stage import ScriptResult, StagingResult
from sqlkit.tasks.script.replay import Replay
from sqlkit.tasks.script.target import Target, measure


def shadow(replay: Replay, dates: Sequence[str]) -> StagingResult:
    """Run these dates, and compare what they write with production as it stood after the last of them."""
    task, applied, start = replay.task, replay.applied, dates[0]
    if task.cumulative and applied.checkpoints:
        applied.to_replay(dates, task.project.settings.limits.replay_dates)
    from_nothing = task.cumulative and not applied.checkpoints
    if from_nothing:
        replay.staging.notes.append(
            f"{task.name} builds on its earlier dates, so the shadow starts from empty tables. To start from "
            "production's, adopt them, and shadow the later dates once the other job has run them."
        )
    if task.first_load and (from_nothing or applied.source(start) == "first load"):
        replay.first_load = start
    for target in replay.targets.values():
        target.rewind_to(start)
        if target.is_state:
            target.staged.versions = _as_last_written(target) | target.staged.versions
    for date in dates:
        replay.execute(date)
    changes = [(t, change) for t in replay.targets.values() if (change := _compare(replay, t, dates[-1]))]
    compared = replay.diffs_by_date(changes, by_table=True)

    def status(date: str) -> Status:
        diffs = [diff for diff in compared if diff.partition == date]
        return "differs" if any(diff.differs for diff in diffs) else "same"

    outcomes = [Outcome(date, status(date)) for date in dates]
    return StagingResult(dates, [change for _, change in changes], known_outcomes=outcomes, compared=compared)


def adopt(replay: Replay, through: str) -> StagingResult:
    """Record the tables' rows as built by the dates up to `through`."""
    task, staging, targets = replay.task, replay.staging, list(replay.targets.values())
    by_target = [_dates_of_partitions(replay, target, through) for target in targets]
    wanted = [
        (t.table, dates, slice_of(t.table, dates).rows(t.table))
        for t, dates in zip(targets, by_target, strict=True)
    ]
    checkpoints, outputs = [], dict[str, str]()
    for target, dates, fingerprints in zip(targets, by_target, measure(staging, wanted), strict=True):
        filled = {partition: value for partition, value in fingerprints.items() if value != NO_ROWS}
        for partition, fingerprint in filled.items():
            outputs[dates[partition]] = add_fingerprints(
                [outputs.get(dates[partition], NO_ROWS), fingerprint]
            )
        if task.cumulative:
            checkpoints += _baseline(replay, target, filled, through)
            continue
        by_date: dict[str, list[Write]] = {}
        for partition, fingerprint in filled.items():
            by_date.setdefault(dates[partition], []).append(Write(partition, ABSENT, Version(fingerprint)))
        checkpoints += [
            target.checkpoint(d, task.time_of(d), w, source="adoption") for d, w in by_date.items()
        ]
    if not outputs:
        until = f" through {through}" if through else ""
        raise RefusedError(
            f"{task.stored_target.short_name} has no rows{until}, so there is nothing to adopt."
        )
    adopted = sorted(outputs)
    return StagingResult(
        adopted,
        known_outcomes=[Outcome(date, "adopted") for date in adopted],
        compared=[Diff(date, row_count(outputs[date]), row_count(outputs[date])) for date in adopted],
        script=ScriptResult(checkpoints, outputs),
    )


def _baseline(
    replay: Replay, target: Target, filled: Mapping[Partition, str], through: str
) -> list[Checkpoint]:
    """Return a stateful script's new history: its earlier dates, and then one write of all the present rows.

    The earlier dates cannot run again. They stay so that their readers still see the tables of those dates.
    """
    task = replay.task
    earlier = [replace(each, resets=False) for date, each in target.recorded.items() if date < through]
    known = {w.partition: replace(w.after, rows="") for each in earlier for w in each.writes}
    later = rewind([each for date, each in target.recorded.items() if date >= through])
    known |= later if earlier else {}
    copies = _copy_state(replay, target, list(filled), through) if target.is_state else {}

    def before(partition: Partition) -> Version:
        label, now = label_of(target.table, partition), Version(filled.get(partition, NO_ROWS))
        # A correction of an earlier date's own partition is meant for its readers.
        is_corrected = (
            partition in filled and earlier and task.is_partition(label) and label <= earlier[-1].date
        )
        return now if is_corrected or not earlier else known.get(partition, ABSENT)

    gone = [p for p, version in known.items() if version.fingerprint != NO_ROWS and p not in filled]
    writes = [Write(p, before(p), Version(filled[p], copies.get(p, ""))) for p in filled]
    writes += [Write(p, known[p], ABSENT) for p in gone if p not in target.of_other_jobs]
    adoption = target.checkpoint(through, task.time_of(through), writes, source="adoption", stateful=True)
    first, *rest = *earlier, adoption
    return [replace(first, resets=True), *rest]


def _as_last_written(target: Target) -> dict[Partition, Version]:
    """Return the versions that hide what another job has written since the last checkpoint."""
    last = target.history.last_writes()
    versions = dict.fromkeys(target.staged.stored_partitions - last.keys() - target.of_other_jobs, ABSENT)
    return versions | {partition: write.after for partition, (_, write) in last.items() if write.after.rows}


def _compare(replay: Replay, target: Target, last: str) -> Change | None:
    if not (written := {partition for writes in target.dates.values() for partition in writes.after}):
        return None
    staging, table, slice = replay.staging, target.table, slice_of(target.table, written)
    later = rewind([checkpoint for date, checkpoint in target.recorded.items() if date > last])
    kept = {p: version for p, version in later.items() if p in written and not version.is_lost}
    production = staging.stage_stored("production", rows_with(table, slice.rows(table), kept))
    rows = staging.stage_stored("shadow", target.staged.rows_of(written))
    return staging.shadow_change(
        target.defined, slice, production, rows, *replay.task.key_and_measures(target.defined)
    )


def _dates_of_partitions(replay: Replay, target: Target, through: str) -> dict[Partition, str]:
    """Return the partitions to adopt, each with the date that is taken to have built it."""
    task, last = replay.task, target.history.last_writes()
    candidates = target.staged.stored_partitions - target.unrelated
    partitions = [p for p in candidates if p not in last or last[p][0].task == target.task]
    if task.cumulative or not task.period:
        return dict.fromkeys(partitions, through)
    dates = task.dates_that_write(target.defined, partitions, through)
    # A first load also wrote other dates' partitions, and a rerun of its date must use it again.
    return {p: date for p, date in dates.items() if replay.applied.source(date) != "first load"}


def _copy_state(
    replay: Replay, target: Target, partitions: Sequence[Partition], through: str
) -> dict[Partition, str]:
    """Copy what the next date reads, so that a shadow can start from it after production has gone on."""
    task = replay.task
    assert task.period
    labels = task.labels_read(
        target.defined, task.period.after(through), {label_of(target.table, p) for p in partitions}
    )
    if not (read := [partition for partition in partitions if label_of(target.table, partition) in labels]):
        return {}
    copy = replay.staging.stage_stored("adopted", slice_of(target.table, read).rows(target.table))
    return dict.fromkeys(read, copy)
