"""Which groups a rollup has, which columns each fills, and whether a member has one row."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from sqlkit.checks.check import CheckResult, on, some
from sqlkit.output.text import pluralize
from sqlkit.qa.audits.rollup.summary import Figures, Summary, numbered
from sqlkit.sql import build


@dataclass
class Cell:
    """A dimension column, in the rows of one group."""

    expected: bool
    rows: int = 0
    filled: int = 0
    wrong: dict[str, int] = field(default_factory=dict)
    """By partition: rows that are filled where none is expected, or the reverse."""


def matrix(summary: Summary) -> dict[str, dict[str, Cell]]:
    task = summary.task
    cells = {
        group: {name: Cell(name in task.group_columns(group)) for name in summary.dimensions}
        for group in task.groups
    }
    for partition, groups in summary.stored.items():
        for group, figures in ((g, figures) for g, figures in groups.items() if g in cells):
            for name, cell in cells[str(group)].items():
                cell.rows += figures.rows
                cell.filled += figures.filled[name]
                lines = summary.lines.get(partition)
                if wrong := _wrongly_empty(figures, lines, name) if cell.expected else figures.filled[name]:
                    cell.wrong[partition] = wrong
    return cells


def audit(summary: Summary) -> Iterator[CheckResult]:
    yield _unknown_groups(summary)
    yield _missing_groups(summary)
    yield from _repeated_grain(summary)
    cells = matrix(summary)
    yield _wrong_cells(summary, cells, expected=False)
    yield _wrong_cells(summary, cells, expected=True)


def _wrongly_empty(group: Figures, lines: Figures | None, name: str) -> int:
    """Lines whose store or goods is unknown make a NULL member, so only the lines can prove a NULL wrong."""
    empty = group.rows - group.filled[name]
    if lines and lines.filled[name] == lines.rows:
        return empty
    has_values = lines.filled[name] > 0 if lines else group.rows > 1
    return empty if has_values and not group.filled[name] else 0


def _unknown_groups(summary: Summary) -> CheckResult:
    task = summary.task
    found = [
        (partition, group, figures.rows)
        for partition, groups in summary.stored.items()
        for group, figures in groups.items()
        if group not in task.groups
    ]
    if not found:
        return CheckResult("unknown_groups", "block", f"Every {task.group_column} is a known one.", 0)
    partitions, groups, counts = zip(*found, strict=True)
    spelt = ["NULL" if group is None else repr(group) for group in groups]
    close = difflib.get_close_matches((groups[0] or "").strip().lower(), task.groups, n=1)
    hint = f" {spelt[0]} looks like {close[0]!r}." if close else ""
    message = (
        f"{task.group_column} is {some(spelt)} in {pluralize(sum(counts), 'row')}"
        f"{on(partitions)}, and there is no such group.{hint}"
    )
    odd = exp.or_(summary.group.is_(exp.null()), build.is_in(summary.group.copy(), task.groups).not_())
    where, rows = tuple(sorted(set(partitions))), summary.rows_of(partitions, odd)
    return CheckResult(
        "unknown_groups",
        "block",
        message,
        sum(counts),
        columns=(task.group_column,),
        partitions=list(where),
        rows=rows,
        weight=98,
    )


def _missing_groups(summary: Summary) -> CheckResult:
    task = summary.task
    found = [
        (p, group) for p, groups in summary.stored.items() for group in task.groups if group not in groups
    ]
    if not found:
        return CheckResult("missing_groups", "block", "Each partition has every group.", 0)
    partitions, groups = zip(*found, strict=True)
    message = f"There are no rows of {task.group_column} {some(map(repr, groups))}{on(partitions)}."
    where = tuple(sorted(set(partitions)))
    return CheckResult(
        "missing_groups",
        "block",
        message,
        len(found),
        columns=(task.group_column,),
        partitions=list(where),
        weight=94,
    )


def _repeated_grain(summary: Summary) -> Iterator[CheckResult]:
    task, table_range = summary.task, summary.table_range
    ids = [str(task.partition_column), *task.key]
    grain = list(dict.fromkeys([*ids, *summary.dimensions]))
    copies, spellings = build.columns(["sqlkit_rows", "sqlkit_spellings"])
    count = build.named(build.count(), copies.name)
    members = build.select([*build.columns(grain), count], table_range.rows(), group_by=build.columns(grain))
    outputs = [
        build.named(exp.Sum(this=copies.copy()), copies.name),
        build.named(build.count(), spellings.name),
    ]
    by_id = build.select([*build.columns(ids), *outputs], members, group_by=build.columns(ids))
    totals = [exp.Sum(this=copies - spellings), exp.Sum(this=spellings - 1)]
    query = build.select(
        numbered([table_range.partition_label, *totals]), by_id, copies > 1, [table_range.partition_label]
    )
    found = [tuple(row.values()) for row in table_range.fetch(query).to_pylist()]

    if doubled := {partition or "": int(extra) for partition, extra, _ in found if extra}:
        held = sum(figures.rows for p in doubled for figures in summary.stored[p].values())
        extra, rows = sum(doubled.values()), build.select([exp.Star()], members, copies > 1)
        what = (
            "Every row is there twice"
            if extra * 2 == held
            else f"The grain is repeated in {pluralize(extra, 'row')}"
        )
        message = f"{what}{on(doubled)}, so sums count those members more than once."
        yield CheckResult(
            "repeated_grain", "block", message, extra, partitions=sorted(doubled), rows=rows, weight=96
        )
    else:
        yield CheckResult("repeated_grain", "block", "Each member has one row in a partition.", 0)
    if split := {partition or "": int(extra) for partition, _, extra in found if extra}:
        message = f"Members are split over rows with one id and different names{on(split)}."
        rows = build.select([exp.Star()], by_id, spellings > 1)
        yield CheckResult(
            "split_members", "warn", message, sum(split.values()), partitions=sorted(split), rows=rows
        )
    else:
        yield CheckResult("split_members", "warn", "Each id has one name in a partition.", 0)


def _wrong_cells(summary: Summary, cells: dict[str, dict[str, Cell]], expected: bool) -> CheckResult:
    name = "empty_cells" if expected else "stray_cells"
    found = [
        (group, column, cell)
        for group, row in cells.items()
        for column, cell in row.items()
        if cell.wrong and cell.expected == expected
    ]
    if not found:
        holds = "Each group fills its own columns." if expected else "Columns outside a group are NULL."
        return CheckResult(name, "block", holds, 0)
    found.sort(key=lambda each: -sum(each[2].wrong.values()))
    group, column, cell = found[0]
    fault = "NULL in {}, which should have it" if expected else "filled in {}, where it should be NULL"
    place = f"{pluralize(sum(cell.wrong.values()), 'row')} of {group!r}{on(cell.wrong)}"
    others = f" Likewise: {some(f'{c} in {g!r}' for g, c, _ in found[1:])}." if found[1:] else ""
    partitions = sorted({partition for _, _, each in found for partition in each.wrong})
    tests: list[exp.Expr] = [
        exp.and_(
            summary.group.eq(build.literal(g)),
            build.is_in(summary.table_range.partition_label, each.wrong),
            build.column(c).is_(exp.null()) if expected else build.column(c).is_(exp.null()).not_(),
        )
        for g, c, each in found
    ]
    return CheckResult(
        name,
        "block",
        f"{column} is {fault.format(place)}.{others}",
        sum(sum(each.wrong.values()) for _, _, each in found),
        columns=tuple(dict.fromkeys(c for _, c, _ in found)),
        partitions=list(partitions),
        rows=summary.rows_of(partitions, build.any_of(tests)),
        weight=97 if expected else 92,
    )
