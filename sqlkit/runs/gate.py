"""The gate between checking and publishing: decide which staged partitions may be published."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from msgspec.structs import replace

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.runs.records import Step
from sqlkit.sql.slices import partition_label
from sqlkit.staging.changes import Change, Outcome, Status
from sqlkit.staging.diff import Diff
from sqlkit.staging.stage import ScriptResult, StagingResult

_SHRINKS = "Partitions or tables that would be emptied, or cut by more than half: {count}."


def apply_gate(step: Step, staged: StagingResult, allow_shrink: bool) -> None:
    """Give each partition its outcome, and leave in `step.changes` only what may be written."""
    step.compared = staged.compared
    if staged.script:
        _gate_script(step, staged, staged.script, allow_shrink)
        return
    if staged.changes:
        step.findings.append(_shrink_guard(staged.changes))
    known = {outcome.partition: outcome for outcome in staged.known_outcomes}
    undecided = [partition for partition in staged.partitions if partition not in known]
    blocked = dict(_blocked_partitions(step.findings, undecided, allow_shrink))
    diffs = [diff for change in staged.changes for diff in change.diffs]
    differing, filled = {diff.partition for diff in diffs if diff.differs}, {diff.partition for diff in diffs}
    filled |= {diff.partition for diff in staged.compared}
    if staged.views:
        differing.add("")
        step.views = [] if blocked else staged.views

    def outcome(partition: str) -> Outcome:
        if partition in blocked:
            return Outcome(partition, "blocked", blocked[partition])
        if partition in differing and blocked and not staged.divisible:
            return Outcome(partition, "skipped", f"{min(blocked)} is blocked")
        if partition in differing:
            return Outcome(partition, "changed")
        return Outcome(partition, "unchanged" if partition in filled else "no data")

    step.outcomes = [known.get(partition) or outcome(partition) for partition in staged.partitions]
    if staged.divisible:
        passed = [_limited_to(change, differing.difference(blocked)) for change in staged.changes]
        withheld = [_limited_to(change, differing.intersection(blocked)) for change in staged.changes]
    else:
        everything = [_limited_to(change, differing) for change in staged.changes]
        passed, withheld = ([], everything) if blocked else (everything, [])
    step.changes = [change for change in passed if change.differs]
    step.withheld = [change for change in withheld if change.differs]
    written = {diff.partition for change in step.changes for diff in change.diffs}
    for diff in diffs:
        if diff.partition in written:
            continue
        if diff.rules:
            totals = {name: (before, before) for name, (before, _) in diff.totals.items()}
            step.unwritten.append(Diff(diff.partition, diff.before, diff.before, totals=totals))
            continue
        for name, (before, _) in diff.totals.items():
            step.untouched[name] = step.untouched.get(name, Decimal(0)) + (before or 0)
    if step.writes:
        step.state = "staged"


def _gate_script(step: Step, staged: StagingResult, script: ScriptResult, allow_shrink: bool) -> None:
    """Let all of a script's dates pass, or none. Only the net difference of each table is judged."""
    step.by_date = True
    if staged.changes:
        step.findings.append(_shrink_result(script.row_counts.items(), by_partition=False))
    # A table's checks name its partitions, which need not be the script's dates.
    dates = set(staged.partitions)
    findings = [f if dates.issuperset(f.partitions) else replace(f, partitions=[]) for f in step.findings]
    if blocked := dict(_blocked_partitions(findings, staged.partitions, allow_shrink)):
        step.withheld = staged.changes
        step.outcomes = [
            Outcome(date, "blocked", blocked[date])
            if date in blocked
            else Outcome(date, "skipped", f"{min(blocked)} is blocked")
            for date in staged.partitions
        ]
        return
    step.outcomes, step.changes, step.checkpoints = staged.known_outcomes, staged.changes, script.checkpoints
    if step.writes:
        step.state = "staged"


def record_shadow(step: Step, staged: StagingResult) -> None:
    """Give a shadow's partitions their outcomes. Nothing is published, so blocked ones are compared too."""
    blocked = dict(_blocked_partitions(step.findings, staged.partitions, allow_shrink=True))
    statuses: dict[str, Status] = {
        diff.partition: "differs" if diff.differs else "same"
        for change in staged.changes
        for diff in change.diffs
    }
    step.outcomes = staged.known_outcomes or [
        Outcome(p, "blocked", blocked[p]) if p in blocked else Outcome(p, statuses.get(p, "no data"))
        for p in staged.partitions
    ]
    step.changes, step.compared, step.state = staged.changes, staged.compared, "shadow"


def _blocked_partitions(
    findings: Sequence[CheckResult], partitions: Sequence[str], allow_shrink: bool
) -> Iterator[tuple[str, str]]:
    """Yield each blocked partition with a reason."""
    # In reverse, so that a dict of the pairs keeps the reason of the first finding.
    for finding in reversed(findings):
        if finding.stops_run(allow_shrink):
            hint = (
                " If that is meant, allow shrinking (--allow-shrink)." if finding.severity == "shrink" else ""
            )
            for partition in set(finding.partitions or partitions).intersection(partitions):
                yield partition, finding.message + hint


def _shrink_guard(changes: Sequence[Change]) -> CheckResult:
    """Find the partitions and tables that would lose more than half of their rows."""
    counts = (
        (
            diff.partition or change.table.short_name,
            (diff.before + change.other_rows, diff.after + change.other_rows),
        )
        for change in changes
        if change.is_user_data or change.copy
        for diff in change.diffs
    )
    return _shrink_result(counts, all(change.is_by_partition for change in changes))


def _shrink_result(counts: Iterable[tuple[str, tuple[int, int]]], by_partition: bool) -> CheckResult:
    shrunk = [
        {"partition": name, "rows_before": before, "rows_after": after}
        for name, (before, after) in counts
        if after * 2 < before
    ]
    if not shrunk:
        return CheckResult("shrink_guard", "shrink")
    partitions = [str(row["partition"]) for row in shrunk] if by_partition else []
    totals = {"count": len(shrunk)}
    message = format_message(_SHRINKS, totals)
    return CheckResult(
        "shrink_guard", "shrink", message, len(shrunk), partitions, shrunk[:SAMPLE_ROWS], totals, _SHRINKS
    )


def _limited_to(change: Change, labels: set[str]) -> Change:
    """Return the part of a change that covers the partitions with these labels."""
    if change.slice.partitions is None or change.moves_rows:
        return change if "" in labels else replace(change, diffs=[])
    partitions = tuple(p for p in change.slice.partitions if partition_label(p) in labels)
    return replace(
        change,
        slice=replace(change.slice, partitions=partitions),
        diffs=[diff for diff in change.diffs if diff.partition in labels],
        absent_before=[p for p in change.absent_before if partition_label(p) in labels],
    )
