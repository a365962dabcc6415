"""Evaluate checks."""

from collections.abc import Callable, Sequence

import msgspec
import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import _TOTAL, SAMPLE_ROWS, Check, CheckResult, format_message
from sqlkit.sql import build


def evaluate(
    check: Check,
    offenders: exp.Query,
    fetch: Callable[[exp.Query], pa.Table],
    partition_column: str | None,
    partitions: Sequence[str] | None,
) -> CheckResult:
    """Count the offending rows. Those outside `partitions` (None for any) are passed over."""
    label: exp.Expr | None = None
    relevant: exp.Expr | None = None
    if partition_column and _returns(offenders, partition_column, fetch):
        label = exp.cast(build.column(partition_column), exp.DType.TEXT)
        if partitions is not None:
            relevant = exp.or_(build.is_in(label.copy(), partitions), label.is_(exp.null()))
    summed = [name for name in dict.fromkeys(_TOTAL.findall(check.message)) if name != "count"]
    outputs = [
        build.named(build.count(), "count"),
        *(build.named(exp.Sum(this=build.column(name)), name) for name in summed),
        *([build.named(label, "sqlkit_partition")] if label else []),
    ]
    groups = fetch(build.select(outputs, offenders, relevant, [label] if label else [])).to_pylist()
    totals = {name: sum(group[name] or 0 for group in groups) for name in ("count", *summed)}
    if not totals["count"]:
        return CheckResult(check.name, check.severity)
    where = [group.get("sqlkit_partition") for group in groups]
    sample = fetch(build.select([exp.Star()], offenders, relevant).limit(SAMPLE_ROWS)).to_pylist()
    return CheckResult(
        check.name,
        check.severity,
        format_message(check.message, totals),
        totals["count"],
        [] if None in where else sorted(where),
        msgspec.to_builtins(sample, str_keys=True, enc_hook=str),
        totals,
        check.message,
    )


def evaluate_together(
    checks: Sequence[Check],
    rows: build.Source,
    fetch: Callable[[exp.Query], pa.Table],
    label: exp.Expr | None,
) -> list[CheckResult]:
    """Checks that have a condition, in one scan and without samples. `label` is a row's partition."""
    counts = [
        build.named(exp.Count(this=build.when(check.condition, build.literal(1))), f"n{number}")
        for number, check in enumerate(checks)
        if check.condition
    ]
    by = [label] if label else []
    outputs = [*counts, *(build.named(each, "sqlkit_partition") for each in by)]
    groups = fetch(build.select(outputs, rows, group_by=by)).to_pylist() if checks else []
    findings = []
    for number, check in enumerate(checks):
        found = {group.get("sqlkit_partition"): n for group in groups if (n := group[f"n{number}"])}
        totals, where = {"count": sum(found.values())}, [] if None in found else sorted(map(str, found))
        message = format_message(check.message, totals) if found else ""
        findings.append(
            CheckResult(
                check.name, check.severity, message, totals["count"], where, [], totals, check.message
            )
        )
    return findings


def _returns(query: exp.Query, column: str, fetch: Callable[[exp.Query], pa.Table]) -> bool:
    names = query.named_selects
    if query.is_star:
        names = fetch(build.select([exp.Star()], query).limit(0)).column_names
    return column.lower() in (name.lower() for name in names)
