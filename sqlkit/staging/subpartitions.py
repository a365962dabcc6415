"""The stored partitions under a slice that names only its leading columns, such as a day's branches."""

from collections import Counter

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.sql import build
from sqlkit.sql.scripts.partition_spec import DEFAULT_PARTITION
from sqlkit.sql.slices import Partition, partition_label
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change, Subpartition

MAX_SUBPARTITIONS = 10_000
_GUARD = "subpartition_shrink_guard"
_SHRINKS = "Sub-partitions that would be dropped, or cut by more than half: {count}."


def unnamed_rows(change: Change) -> exp.Query:
    """Select the new rows that name no sub-partition. Engines differ on where they would put them."""
    table, tests = change.table, list[exp.Expr]()
    for name in _further_columns(change):
        tests.append(build.column(name).is_(exp.null()))
        if pa.types.is_string(table.column(name).type):
            tests.append(build.is_in(build.column(name), ["", DEFAULT_PARTITION]))
    return build.select([exp.Star()], change.slice.rows(table, change.new), build.any_of(tests))


def count_rows(engine: Engine, change: Change) -> list[Subpartition]:
    """Return each partition that the changing days have or will have, with its rows before and after."""
    table, differing = change.table, {diff.partition for diff in change.diffs if diff.differs}
    slice = change.slice.only(p for p in change.slice.partitions or () if partition_label(p) in differing)
    before, after = (_counts(engine, table, slice.rows(table, rows)) for rows in (change.old, change.new))
    if any(None in values for values in before):
        raise RefusedError(
            f"{table.short_name} has rows with NULL in a partition column here, which could not be put back. "
            "Move them to a partition with a name first."
        )
    # A check blocks the new rows that have a NULL.
    after = {values: count for values, count in after.items() if None not in values}
    filled = Counter(map(slice.leading_values, after))
    for leading, count in filled.most_common(1):
        if count > MAX_SUBPARTITIONS:
            raise RefusedError(
                f"{partition_label(leading)} of {table.short_name} would have {count:,} sub-partitions; "
                f"the limit is {MAX_SUBPARTITIONS:,}."
            )
    covered = set(slice.partitions or ())
    before = {p: 0 for p in engine.partitions(table) if slice.leading_values(p) in covered} | before
    # A day that loses all its rows keeps its partitions, or it would look like one that has expired.
    after |= {values: 0 for values in before if slice.leading_values(values) not in filled}
    return [Subpartition(p, before.get(p), after.get(p)) for p in sorted(before.keys() | after.keys())]


def shrink_guard(change: Change) -> CheckResult:
    """Find the sub-partitions that would lose more than half of their rows, though their day may not."""
    shrunk = [each for each in change.subpartitions if (each.after or 0) * 2 < (each.before or 0)]
    if not shrunk:
        return CheckResult(_GUARD, "shrink")
    names = [change.our_names.get(name, name) for name in change.partition_by]
    sample = [
        dict(zip(names, each.values, strict=True), rows_before=each.before, rows_after=each.after or 0)
        for each in shrunk[:SAMPLE_ROWS]
    ]
    labels = sorted({partition_label(change.slice.leading_values(each.values)) for each in shrunk})
    totals = {"count": len(shrunk)}
    message = format_message(_SHRINKS, totals)
    return CheckResult(_GUARD, "shrink", message, len(shrunk), labels, sample, totals, _SHRINKS)


def summary(change: Change) -> str:
    added = sum(each.before is None for each in change.subpartitions)
    dropped = sum(each.after is None for each in change.subpartitions)
    kept = len(change.subpartitions) - added - dropped
    by = " and ".join(_further_columns(change))
    return f"Sub-partitions by {by}: {added:,} new, {kept:,} kept, {dropped:,} dropped."


def _further_columns(change: Change) -> tuple[str, ...]:
    return change.partition_by[len(change.slice.columns) :]


def _counts(engine: Engine, table: Table, rows: exp.Query) -> dict[Partition, int]:
    values = list(map(build.text, build.columns(table.partition_by)))
    outputs = [build.named(value, f"c{number}") for number, value in enumerate([*values, build.count()])]
    counts = engine.query(build.select(outputs, rows, group_by=values))
    return {tuple(partition): count for *partition, count in map(dict.values, counts.to_pylist())}
