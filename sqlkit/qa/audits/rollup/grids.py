"""A rollup's shape and its reconciliation, as grids to look over."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from sqlkit.checks.check import on
from sqlkit.output.text import pluralize
from sqlkit.qa.audits.rollup import parents, shape, totals
from sqlkit.qa.audits.rollup.summary import Summary
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask


@dataclass(frozen=True)
class GridCell:
    tone: Literal["good", "bad", "filled", "blank"]
    sign: str
    meaning: str


@dataclass(frozen=True)
class Grid:
    title: str
    legend: str
    columns: list[str]
    rows: dict[str, list[GridCell]]


def build_grids(table_range: TableRange, task: RollupTask) -> list[Grid]:
    summary = Summary(table_range, task)
    return [_matrix(summary), _reconciliation(summary)] if summary.stored else []


def _matrix(summary: Summary) -> Grid:
    rows = {group: list(map(_cell, cells.values())) for group, cells in shape.matrix(summary).items()}
    legend = "● filled, ◐ filled but for unknown members, · NULL as it should be, ✕ rows that are wrong"
    return Grid(f"Columns by {summary.task.group_column}", legend, summary.dimensions, rows)


def _cell(cell: shape.Cell) -> GridCell:
    if wrong := sum(cell.wrong.values()):
        what = "NULL where a value belongs" if cell.expected else "Filled where NULL belongs"
        return GridCell("bad", f"✕ {wrong:,}", f"{what}: {pluralize(wrong, 'row')}{on(cell.wrong)}")
    if not cell.rows:
        return GridCell("blank", "–", "The group has no rows")
    if not cell.expected:
        return GridCell("blank", "·", "NULL, as it should be")
    return GridCell(
        "filled",
        "●" if cell.filled == cell.rows else "◐",
        f"Filled in {cell.filled:,} of {pluralize(cell.rows, 'row')}",
    )


def _reconciliation(summary: Summary) -> Grid:
    task, above = summary.task, parents.parent_groups(summary.task)
    total = task.total_group
    # None stands for the source lines.
    off: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
    for gap in totals.gaps_to_lines(summary):
        off[total, None, gap.measure].append(gap.partition)
    for gap in totals.gaps_to_total(summary):
        off[gap.group, total, gap.measure].append(gap.partition)
    for (partition, group), measures in parents.gaps_to_parents(summary).items():
        for name in measures:
            off[group, above[group], name].append(partition)

    def mark(group: str, other: str | None, name: str) -> GridCell:
        if wrong := off.get((group, other, name)):
            return GridCell("bad", f"✕ {len(wrong):,}", f"Off{on(wrong)}")
        held = summary.stored.items()
        if not any(
            group in groups and (other in groups if other else p in summary.lines) for p, groups in held
        ):
            return GridCell("blank", "–", "Nothing to compare")
        return (
            GridCell("good", "≈", "Within bounds")
            if other and name in summary.counts
            else GridCell("good", "✓", "Equal")
        )

    pairs = [(total, None), *((group, total) for group in task.groups if group != total), *above.items()]
    rows = {
        f"{g} with {other or 'source lines'}": [mark(g, other, n) for n in summary.measures]
        for g, other in pairs
    }
    legend = "✓ equal, ≈ a count within its bounds, ✕ partitions that are off, – nothing to compare"
    return Grid("Reconciliation", legend, summary.measures, rows)
