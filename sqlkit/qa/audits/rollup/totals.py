"""Reconcile each group with the total, and the total with the source lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlglot import exp

from sqlkit.checks.check import CheckResult, on, some
from sqlkit.engines import MissingError
from sqlkit.masking import MASK
from sqlkit.qa.audits.rollup.summary import Summary, places_of
from sqlkit.sql import build


@dataclass(frozen=True)
class Gap:
    partition: str
    group: str
    measure: str
    found: Decimal
    expected: Decimal
    of_one_member: bool = False

    @property
    def size(self) -> Decimal:
        if not (self.found.is_finite() and self.expected.is_finite()):
            return Decimal(2)
        return abs(self.found - self.expected) / max(abs(self.found), abs(self.expected))


def gaps_to_total(summary: Summary) -> list[Gap]:
    """An order counts in each member that it touches, so a total lies between their maximum and sum."""
    task, gaps = summary.task, []
    for partition, groups in summary.stored.items():
        total = groups.get(task.total_group)
        for group in (g for g in task.groups if g in groups and g != task.total_group):
            for name in summary.measures if total else ():
                assert total
                figures, expected = groups[group], total.sums[name]
                found, slack = figures.sums[name], summary.slack[name]
                if name not in summary.counts:
                    if not slack.allows(found, expected, figures.rows):
                        gaps.append(Gap(partition, group, name, found, expected))
                elif figures.greatest[name] > expected:
                    gaps.append(Gap(partition, group, name, figures.greatest[name], expected, True))
                elif found < expected:
                    gaps.append(Gap(partition, group, name, found, expected))
    return gaps


def gaps_to_lines(summary: Summary) -> list[Gap]:
    group = summary.task.total_group
    return [
        Gap(partition, group, name, total.sums[name], lines.sums[name])
        for partition, lines in summary.lines.items()
        if (total := summary.stored.get(partition, {}).get(group))
        for name in summary.measures
        # Rounded once, a total is within half a unit.
        if not summary.slack[name].allows(total.sums[name], lines.sums[name], Decimal("0.5"))
    ]


def audit(summary: Summary) -> Iterator[CheckResult]:
    yield from _against_lines(summary)
    total, gaps = summary.task.total_group, gaps_to_total(summary)
    if not gaps:
        holds = f"Each group's sums equal those of {total!r}, and its counts are within bounds."
        yield CheckResult("groups_match_total", "block", holds, 0)
        return
    worst = max(gaps, key=lambda gap: gap.size)
    found, expected = _spelt(summary, worst)
    subject = f"One {worst.group!r} row has {worst.measure}" if worst.of_one_member else None
    message = (
        f"{subject or f'In the {worst.group!r} rows, {worst.measure} adds up to'} {found}"
        f"{on([worst.partition])}, but {total!r} has {expected}."
    )
    yield _problem(summary, "groups_match_total", message, worst, gaps, 80)


def _against_lines(summary: Summary) -> Iterator[CheckResult]:
    total = summary.task.total_group
    if error := summary.source_error:
        message = f"{total!r} could not be compared with the source lines: {error}"
        yield CheckResult(
            "total_matches_source", "warn" if isinstance(error, MissingError) else "block", message, 1
        )
        return
    if unbuilt := sorted(summary.lines.keys() - summary.stored.keys()):
        lines = sum(summary.lines[partition].rows for partition in unbuilt)
        message = f"The table has no rows{on(unbuilt)}, though the source has {lines:,} lines."
        yield CheckResult(
            "missing_partitions", "block", message, len(unbuilt), partitions=list(unbuilt), weight=95
        )
    else:
        yield CheckResult("missing_partitions", "block", "Each partition that has source lines has rows.", 0)
    if unfounded := sorted(summary.stored.keys() - summary.lines.keys()):
        message = f"The source has no lines{on(unfounded)}, so {total!r} cannot be compared with it there."
        yield CheckResult("source_is_there", "warn", message, len(unfounded), partitions=list(unfounded))
    if gaps := gaps_to_lines(summary):
        worst = max(gaps, key=lambda gap: gap.size)
        found, expected = _spelt(summary, worst)
        message = (
            f"{worst.measure} of {total!r} is {found}{on([worst.partition])}, "
            f"but the source lines give {expected}."
        )
        yield _problem(summary, "total_matches_source", message, worst, gaps, 85)
    else:
        yield CheckResult(
            "total_matches_source", "block", f"{total!r} equals the sum of the source lines.", 0
        )


def _spelt(summary: Summary, gap: Gap) -> list[str]:
    places = places_of(summary.table_range.table.column(gap.measure).type)
    hidden = gap.measure in summary.table_range.sensitive
    return [
        MASK if hidden else f"{value:,.{4 if places is None else places}f}"
        for value in (gap.found, gap.expected)
    ]


def _problem(
    summary: Summary, name: str, message: str, worst: Gap, gaps: Sequence[Gap], weight: int
) -> CheckResult:
    measures = tuple(dict.fromkeys(gap.measure for gap in (worst, *gaps)))
    partitions = sorted({gap.partition for gap in gaps})
    if others := [gap for gap in gaps if gap != worst]:
        groups = {gap.group for gap in gaps}
        within = f" in {some(repr(gap.group) for gap in others)}" * (len(groups) > 1)
        where = on(gap.partition for gap in others) * (len(partitions) > 1)
        message += f" Likewise {some(gap.measure for gap in others)}{within}{where}."
    tests: list[exp.Expr] = [
        exp.and_(
            build.is_in(summary.group.copy(), [group, summary.task.total_group]),
            build.is_in(
                summary.table_range.partition_label,
                sorted({gap.partition for gap in gaps if gap.group == group}),
            ),
        )
        for group in dict.fromkeys(gap.group for gap in gaps)
    ]
    rows = summary.rows_of(partitions, build.any_of(tests))
    return CheckResult(
        name,
        "block",
        message,
        len(partitions),
        columns=measures,
        partitions=list(partitions),
        rows=rows,
        weight=weight,
    )
