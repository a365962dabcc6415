"""Reconcile each group of a rollup with the total, and the total with the source lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import CheckResult, join_distinct, on_partitions
from sqlkit.engines import MissingError
from sqlkit.masking import MASK
from sqlkit.qa.audits.rollup.summary import AVERAGE_ROUNDING, RollupSummary, decimal_places
from sqlkit.sql import build


@dataclass(frozen=True)
class Mismatch:
    partition: str
    group: str
    measure: str
    actual: Decimal | None
    expected: Decimal | None
    in_one_row: bool = False
    """`actual` is the value of one row, and not the group's sum."""

    @property
    def relative_size(self) -> Decimal:
        if self.actual is None or self.expected is None:
            return Decimal(1)
        if not (self.actual.is_finite() and self.expected.is_finite()):
            return Decimal(2)
        return abs(self.actual - self.expected) / max(abs(self.actual), abs(self.expected))


def mismatches_with_total(summary: RollupSummary) -> list[Mismatch]:
    task, mismatches = summary.task, []
    for partition, groups in summary.stored.items():
        if not (total := groups.get(task.total_group)):
            continue
        for group in (g for g in task.groups if g in groups and g != task.total_group):
            stored = groups[group]
            for name in summary.rules:
                mismatches += _spread_mismatch(summary, partition, group, name)
            for name in summary.summed:
                actual, expected = stored.sums[name], total.sums[name]
                if name not in summary.counts:
                    if not summary.tolerances[name].allows(actual, expected, stored.rows):
                        mismatches.append(Mismatch(partition, group, name, actual, expected))
                # An order is counted in each of its members, so the total is between their maximum and sum.
                elif stored.maxima[name] > expected:
                    mismatches.append(Mismatch(partition, group, name, stored.maxima[name], expected, True))
                elif actual < expected:
                    mismatches.append(Mismatch(partition, group, name, actual, expected))
    return mismatches


def mismatches_with_source(summary: RollupSummary) -> list[Mismatch]:
    group = summary.task.total_group
    return [
        Mismatch(partition, group, name, total.value(name), source.value(name))
        for partition, source in summary.source.items()
        if (total := summary.stored.get(partition, {}).get(group))
        for name in summary.measures
        # A total is rounded once, so it is within half a unit.
        if not summary.tolerances[name].allows(
            total.value(name), source.value(name), _rounding(summary, name)
        )
    ]


def _rounding(summary: RollupSummary, name: str) -> Decimal:
    """Return by how many units of its last place a value may differ from the exact one."""
    if name not in summary.rules:
        return Decimal("0.5")
    # A whole number is cut off, and an average has also been through a double.
    return Decimal(1 if pa.types.is_integer(summary.task.target.column(name).type) else "0.501")


def _spread_mismatch(summary: RollupSummary, partition: str, group: str, name: str) -> list[Mismatch]:
    """Compare a group's minimum, maximum or average with the total's."""
    groups, tolerance = summary.stored[partition], summary.tolerances[name]
    members, expected = groups[group].spreads[name], groups[summary.task.total_group].value(name)
    actual = members.total
    if summary.rules[name].lacks_weight and members.low is not None and members.high is not None:
        # Without weights, all that is known is that an average lies between those of its members.
        actual = members.low if expected is None else expected.max(members.low).min(members.high)
    is_equal = tolerance.allows(actual, expected, AVERAGE_ROUNDING if name in summary.task.averages else 0)
    return [] if is_equal else [Mismatch(partition, group, name, actual, expected)]


def audit(summary: RollupSummary) -> Iterator[CheckResult]:
    yield from _check_source(summary)
    total, mismatches = summary.task.total_group, mismatches_with_total(summary)
    if not mismatches:
        passed = f"Each group's sums equal those of {total!r}, and its counts are within bounds."
        yield CheckResult("groups_match_total", "block", passed)
        return
    worst = max(mismatches, key=lambda mismatch: mismatch.relative_size)
    actual, expected = _format_values(summary, worst)
    start = f"In the {worst.group!r} rows, {worst.measure} adds up to"
    if rule := summary.rules.get(worst.measure):
        word = (
            "nearest" if rule.lacks_weight else {"min": "least", "max": "greatest"}.get(rule.kind, "weighted")
        )
        start = f"In the {worst.group!r} rows, the {word} {worst.measure} is"
    if worst.in_one_row:
        start = f"One {worst.group!r} row has {worst.measure}"
    message = f"{start} {actual}{on_partitions([worst.partition])}, but {total!r} has {expected}."
    yield _failure(summary, "groups_match_total", message, worst, mismatches, weight=80)


def _check_source(summary: RollupSummary) -> Iterator[CheckResult]:
    total, name = summary.task.total_group, "total_matches_source"
    if error := summary.source_error:
        message = f"{total!r} could not be compared with the source lines: {error}"
        yield CheckResult(name, "warn" if isinstance(error, MissingError) else "block", message, 1)
        return
    if unbuilt := sorted(summary.source.keys() - summary.stored.keys()):
        lines = sum(summary.source[partition].rows for partition in unbuilt)
        message = f"The table has no rows{on_partitions(unbuilt)}, though the source has {lines:,} lines."
        yield CheckResult("missing_partitions", "block", message, len(unbuilt), unbuilt, weight=95)
    else:
        yield CheckResult("missing_partitions", "block", "Each partition that has source lines has rows.")
    if no_source := sorted(summary.stored.keys() - summary.source.keys()):
        where = on_partitions(no_source)
        message = f"The source has no lines{where}, so {total!r} cannot be compared with it there."
        yield CheckResult("source_is_there", "warn", message, len(no_source), no_source)
    if mismatches := mismatches_with_source(summary):
        worst = max(mismatches, key=lambda mismatch: mismatch.relative_size)
        (actual, expected), where = _format_values(summary, worst), on_partitions([worst.partition])
        message = f"{worst.measure} of {total!r} is {actual}{where}, but the source lines give {expected}."
        yield _failure(summary, name, message, worst, mismatches, weight=85)
    else:
        yield CheckResult(name, "block", f"{total!r} equals the sum of the source lines.")


def _format_values(summary: RollupSummary, mismatch: Mismatch) -> list[str]:
    if mismatch.measure in summary.table_range.sensitive:
        return [MASK, MASK]
    places = decimal_places(summary.table_range.table.column(mismatch.measure).type)
    values = (mismatch.actual, mismatch.expected)
    return ["NULL" if value is None else f"{value:,.{4 if places is None else places}f}" for value in values]


def _failure(
    summary: RollupSummary,
    name: str,
    message: str,
    worst: Mismatch,
    mismatches: Sequence[Mismatch],
    weight: int,
) -> CheckResult:
    """Make a failed result. `message` describes the worst mismatch, and the others are added to it."""
    measures = tuple(dict.fromkeys(m.measure for m in (worst, *mismatches)))
    partitions = sorted({m.partition for m in mismatches})
    groups = list(dict.fromkeys(m.group for m in mismatches))
    if others := [m for m in mismatches if m != worst]:
        in_groups = f" in {join_distinct(repr(m.group) for m in others)}" if len(groups) > 1 else ""
        where = on_partitions(m.partition for m in others) if len(partitions) > 1 else ""
        message += f" Likewise {join_distinct(m.measure for m in others)}{in_groups}{where}."
    label = summary.table_range.partition_label
    conditions: list[exp.Expr] = [
        exp.and_(
            build.is_in(summary.group.copy(), [group, summary.task.total_group]),
            build.is_in(label.copy(), sorted({m.partition for m in mismatches if m.group == group})),
        )
        for group in groups
    ]
    rows = summary.select_rows(partitions, build.any_of(conditions))
    return CheckResult(
        name, "block", message, len(partitions), partitions, columns=measures, rows=rows, weight=weight
    )
