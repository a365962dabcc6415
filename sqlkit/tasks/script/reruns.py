"""Compare a rerun of a date with its earlier run, when neither the SQL nor the sources have changed."""

from sqlkit.checks.check import NOT_REPEATABLE, CheckResult
from sqlkit.sql.slices import partition_label
from sqlkit.staging.checkpoints import Version, rows_with, slice_of
from sqlkit.staging.diff import noise_only
from sqlkit.staging.stage import Staging
from sqlkit.tasks.script.target import Target, measure

_NOT_REPEATABLE = (
    "The script is not repeatable: it gave {} other rows, though its SQL and its sources have not changed. "
    "Look for ties in the ORDER BY of a row_number or a LIMIT, or an unsorted collect_list."
)


def compare_with_earlier_run(staging: Staging, target: Target, date: str) -> None:
    """Keep the earlier rows if only the last digits of sums differ. Warn of other differences."""
    table, result, recorded = target.table, target.result_of(date), target.earlier_result_of(date)
    if result == recorded:
        return
    changed = [p for p in result.keys() & recorded.keys() if result[p] != recorded[p]]
    kept = {p: version for p in changed if (version := target.recorded_result(date, p))}
    stored = [partition for partition in changed if partition not in kept]
    [now] = measure(staging, [(table, stored, slice_of(table, stored).rows(table))])
    # The earlier rows have expired, or someone else has replaced them, so there is nothing to compare.
    if any(version.is_lost for version in kept.values()) or any(now[p] != recorded[p] for p in stored):
        return
    if result.keys() == recorded.keys():
        old, new = (
            rows_with(table, slice_of(table, changed).rows(table), kept),
            target.staged.rows_of(changed),
        )
        labels = set(map(partition_label, changed))
        if noise_only(staging.engine, table, old, new, slice_of(table, ()).label, (), labels) == labels:
            name = staging.stage_stored("steady", old)
            steady = {partition: Version(recorded[partition], name) for partition in changed}
            target.dates[date].after = {**target.dates[date].after, **steady}
            target.staged.versions |= steady
            return
    message = _NOT_REPEATABLE.format(table.short_name)
    staging.findings.append(CheckResult(NOT_REPEATABLE, "warn", message, 1, [date], wording=message))
