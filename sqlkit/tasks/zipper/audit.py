"""Whether a zipper's tables still hold what its runs left there, and what its snapshots hold."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.changes import Change
from sqlkit.staging.fingerprint import NO_ROWS, fingerprints
from sqlkit.staging.stage import Staging
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.state import ZipperState

if TYPE_CHECKING:
    from sqlkit.tasks.zipper.task import ZipperTask


def fingerprint(task: ZipperTask, staging: Staging) -> str:
    """Of the whole target, as it is stored."""
    table = task.stored_target
    return fingerprints(staging.engine, [(table, staging.project.apply_overlays(Slice().rows(table)))])[0]


def fingerprint_after(task: ZipperTask, staging: Staging, before: str, change: Change) -> str:
    """A fingerprint is a sum, so the rows outside the change need not be read again."""
    with staging.phase("diff"):
        sets = [
            (task.stored_target, change.expected_rows("old")),
            (task.stored_target, change.expected_rows("new")),
        ]
        parts = (map(int, each.split(":")) for each in (before, *fingerprints(staging.engine, sets)))
    return ":".join(str(whole - old + new) for whole, old, new in zip(*parts, strict=True))


def sides(task: ZipperTask, stored: build.Source, recorded: build.Source) -> dict[str, build.Source]:
    """The tables of the check `edited_outside`."""
    mapping = task.project.mapping(task.target)
    if mapping.reshapes:
        # A mapping may give a value back in another spelling.
        written = (build.named(mapping.stored_value(c), mapping.stored_name(c.name)) for c in mapping.present)
        recorded = mapping.view(build.select(written, recorded))
    return {"stored_rows": versions.dated(task, stored), "recorded_rows": versions.dated(task, recorded)}


def is_edited(task: ZipperTask, engine: Engine, state: ZipperState) -> bool:
    """It makes every version anew, so ask only when the fingerprint is not the state's."""
    tables = sides(task, task.target.name, versions.recorded(task, engine, state))
    edits = versions.query(task, "edited_outside").bind(versions.sql_values(task, state), tables)
    return bool(engine.query(task.project.resolve(build.select([build.count()], edits)))[0][0].as_py())


def merged_snapshots(task: ZipperTask, engine: Engine, state: ZipperState) -> dict[str, str]:
    """A fingerprint of each applied snapshot, added up from the deltas."""
    day = build.column(task.partition_column)
    deltas = Slice().rows(task.events).where(day > build.literal(state.adopted_through or versions.WITNESS))
    values = {**versions.sql_values(task, state), **versions.hashes(task, engine)}
    found = engine.query(versions.query(task, "snapshot_steps").bind(values, {"events": deltas}))
    steps = {label: (keys, total) for label, keys, total in map(dict.values, found.to_pylist())}
    merged, keys, total = {}, 0, 0
    for label in sorted({*state.applied, *steps}):
        more_keys, more_total = steps.get(label, (0, 0))
        keys, total = keys + int(more_keys), total + int(more_total)
        merged[label] = f"{keys}:{total}"
    return merged


def delivered_snapshots(task: ZipperTask, engine: Engine, days: Collection[str]) -> dict[str, str]:
    """As `merged_snapshots` would give them, once the source's snapshots of these days are merged."""
    values = {**versions.sql_values(task, ZipperState()), **versions.hashes(task, engine)}
    rows = versions.change_rows(task, Slice.of_partitions(task.partition_column, sorted(days)))
    snapshots = versions.query(task, "snapshot_rows").bind(values, {"input_rows": rows})
    day = build.column(task.own("seen_on"))
    sums = map(build.named, (build.count(), exp.Sum(this=values["whole_hash"])), "cs")
    found = engine.query(task.project.resolve(build.select([day, *sums], snapshots, group_by=[day])))
    known = {label: f"{keys}:{int(total)}" for label, keys, total in map(dict.values, found.to_pylist())}
    return {label: known.get(label, NO_ROWS) for label in days}
