"""Audit a rollup's shape: which groups it has, which columns each fills, and whether a member has one row."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from sqlkit.checks.check import CheckResult, join_distinct, on_partitions
from sqlkit.output.text import pluralize
from sqlkit.qa.audits.rollup.summary import ALIAS_PREFIX, Aggregates, RollupSummary
from sqlkit.qa.column_sql import numbered
from sqlkit.sql import build


@dataclass
class DimensionUsage:
    """How the rows of one group fill one dimension column."""

    expected: bool
    """The group should fill this column."""
    rows: int = 0
    filled: int = 0
    wrong: dict[str, int] = field(default_factory=dict)
    """By partition, the number of rows that are filled but should be NULL, or the reverse."""


def dimension_usage(summary: RollupSummary) -> dict[str, dict[str, DimensionUsage]]:
    """Return the usage by group, and then by column."""
    task = summary.task
    by_group = {
        group: {name: DimensionUsage(name in task.group_columns(group)) for name in summary.dimensions}
        for group in task.groups
    }
    for partition, groups in summary.stored.items():
        source = summary.source.get(partition)
        for group, stored in ((group, stored) for group, stored in groups.items() if group in by_group):
            for name, usage in by_group[str(group)].items():
                usage.rows += stored.rows
                usage.filled += stored.filled[name]
                if (
                    wrong := _count_wrong_nulls(stored, source, name)
                    if usage.expected
                    else stored.filled[name]
                ):
                    usage.wrong[partition] = wrong
    return by_group


def audit(summary: RollupSummary) -> Iterator[CheckResult]:
    yield _check_unknown_groups(summary)
    yield _check_missing_groups(summary)
    yield from _check_grain(summary)
    by_group = dimension_usage(summary)
    yield _check_dimensions(summary, by_group, expected=False)
    yield _check_dimensions(summary, by_group, expected=True)


def _count_wrong_nulls(stored: Aggregates, source: Aggregates | None, name: str) -> int:
    # A line with an unknown store or product makes a NULL member, so only the source can prove a NULL wrong.
    nulls = stored.rows - stored.filled[name]
    if source and source.filled[name] == source.rows:
        return nulls
    has_values = source.filled[name] > 0 if source else stored.rows > 1
    return nulls if has_values and not stored.filled[name] else 0


def _check_unknown_groups(summary: RollupSummary) -> CheckResult:
    task, column = summary.task, summary.task.group_column
    unknown = [
        (partition, group, stored.rows)
        for partition, groups in summary.stored.items()
        for group, stored in groups.items()
        if group not in task.groups
    ]
    if not unknown:
        return CheckResult("unknown_groups", "block", f"Every {column} is a known one.")
    partitions, groups, counts = zip(*unknown, strict=True)
    quoted = ["NULL" if group is None else repr(group) for group in groups]
    close = difflib.get_close_matches((groups[0] or "").strip().lower(), task.groups, n=1)
    hint = f" {quoted[0]} looks like {close[0]!r}." if close else ""
    message = (
        f"{column} is {join_distinct(quoted)} in {pluralize(sum(counts), 'row')}"
        f"{on_partitions(partitions)}, and there is no such group.{hint}"
    )
    is_unknown = exp.or_(summary.group.is_(exp.null()), build.is_in(summary.group.copy(), task.groups).not_())
    where, rows = sorted(set(partitions)), summary.select_rows(partitions, is_unknown)
    return CheckResult(
        "unknown_groups", "block", message, sum(counts), where, columns=(column,), rows=rows, weight=98
    )


def _check_missing_groups(summary: RollupSummary) -> CheckResult:
    task, column = summary.task, summary.task.group_column
    missing = [
        (p, group) for p, groups in summary.stored.items() for group in task.groups if group not in groups
    ]
    if not missing:
        return CheckResult("missing_groups", "block", "Each partition has every group.")
    partitions, groups = zip(*missing, strict=True)
    message = f"There are no rows of {column} {join_distinct(map(repr, groups))}{on_partitions(partitions)}."
    where = sorted(set(partitions))
    return CheckResult("missing_groups", "block", message, len(missing), where, columns=(column,), weight=94)


def _check_grain(summary: RollupSummary) -> Iterator[CheckResult]:
    """Find members that have several equal rows, and ids that have several names."""
    task, table_range = summary.task, summary.table_range
    ids, label = [*task.period_columns.names, *task.key], table_range.partition_label
    grain = build.columns(dict.fromkeys([*ids, *summary.dimensions]))
    copies, names = build.columns(["sqlkit_rows", "sqlkit_spellings"])
    members = build.select(
        [*grain, build.named(build.count(), copies.name)], table_range.rows(), group_by=grain
    )
    counts = [build.named(exp.Sum(this=copies.copy()), copies.name), build.named(build.count(), names.name)]
    by_id = build.select([*build.columns(ids), *counts], members, group_by=build.columns(ids))
    outputs = numbered([label, exp.Sum(this=copies - names), exp.Sum(this=names - 1)], ALIAS_PREFIX)
    query = build.select(outputs, by_id, copies > 1, [label])
    extras = [tuple(row.values()) for row in table_range.fetch(query).to_pylist()]

    if repeated := {partition or "": int(extra) for partition, extra, _ in extras if extra}:
        total = sum(stored.rows for partition in repeated for stored in summary.stored[partition].values())
        extra, rows = sum(repeated.values()), build.select([exp.Star()], members, copies > 1)
        problem = f"The grain is repeated in {pluralize(extra, 'row')}"
        if extra * 2 == total:
            problem = "Every row is there twice"
        message = f"{problem}{on_partitions(repeated)}, so sums count those members more than once."
        yield CheckResult("repeated_grain", "block", message, extra, sorted(repeated), rows=rows, weight=96)
    else:
        yield CheckResult("repeated_grain", "block", "Each member has one row in a partition.")
    if split := {partition or "": int(extra) for partition, _, extra in extras if extra}:
        message = f"Members are split over rows with one id and different names{on_partitions(split)}."
        rows = build.select([exp.Star()], by_id, names > 1)
        yield CheckResult("split_members", "warn", message, sum(split.values()), sorted(split), rows=rows)
    else:
        yield CheckResult("split_members", "warn", "Each id has one name in a partition.")


def _check_dimensions(
    summary: RollupSummary, by_group: dict[str, dict[str, DimensionUsage]], expected: bool
) -> CheckResult:
    """Check the columns that each group should fill (`expected`), or those that it should leave NULL."""
    name = "empty_cells" if expected else "stray_cells"
    failures = [
        (group, column, usage.wrong)
        for group, by_column in by_group.items()
        for column, usage in by_column.items()
        if usage.wrong and usage.expected == expected
    ]
    if not failures:
        passed = "Each group fills its own columns." if expected else "Columns outside a group are NULL."
        return CheckResult(name, "block", passed)
    failures.sort(key=lambda failure: -sum(failure[2].values()))
    (group, column, wrong), *others = failures
    where = f"{pluralize(sum(wrong.values()), 'row')} of {group!r}{on_partitions(wrong)}"
    problem = (
        f"NULL in {where}, which should have it"
        if expected
        else f"filled in {where}, where it should be NULL"
    )
    also = f" Likewise: {join_distinct(f'{c} in {g!r}' for g, c, _ in others)}." if others else ""
    partitions = sorted({partition for _, _, counts in failures for partition in counts})
    conditions: list[exp.Expr] = [
        exp.and_(
            summary.group.eq(build.literal(g)),
            build.is_in(summary.table_range.partition_label, counts),
            build.column(c).is_(exp.null()) if expected else build.column(c).is_(exp.null()).not_(),
        )
        for g, c, counts in failures
    ]
    return CheckResult(
        name,
        "block",
        f"{column} is {problem}.{also}",
        sum(sum(counts.values()) for _, _, counts in failures),
        partitions,
        columns=tuple(dict.fromkeys(c for _, c, _ in failures)),
        rows=summary.select_rows(partitions, build.any_of(conditions)),
        weight=97 if expected else 92,
    )
