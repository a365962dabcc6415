"""Summarise a rollup's shape and its reconciliation as two grids, for the QA page and the HTML report."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from sqlkit.checks.check import on_partitions
from sqlkit.output.text import pluralize
from sqlkit.qa.audits.rollup import parents, shape, totals
from sqlkit.qa.audits.rollup.summary import RollupSummary
from sqlkit.staging.totals import SUM
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask


@dataclass(frozen=True)
class GridCell:
    tone: Literal["good", "bad", "filled", "blank"]
    symbol: str
    tooltip: str


@dataclass(frozen=True)
class Grid:
    title: str
    legend: str
    columns: list[str]
    rows: dict[str, list[GridCell]]


def build_grids(table_range: TableRange, task: RollupTask) -> list[Grid]:
    summary = RollupSummary(table_range, task)
    return [_shape_grid(summary), _reconciliation_grid(summary)] if summary.stored else []


def _shape_grid(summary: RollupSummary) -> Grid:
    by_group = shape.dimension_usage(summary)
    rows = {group: list(map(_shape_cell, by_column.values())) for group, by_column in by_group.items()}
    legend = "● filled, ◐ filled but for unknown members, · NULL as it should be, ✕ rows that are wrong"
    return Grid(f"Columns by {summary.task.group_column}", legend, summary.dimensions, rows)


def _shape_cell(usage: shape.DimensionUsage) -> GridCell:
    if wrong := sum(usage.wrong.values()):
        problem = "NULL where a value belongs" if usage.expected else "Filled where NULL belongs"
        tooltip = f"{problem}: {pluralize(wrong, 'row')}{on_partitions(usage.wrong)}"
        return GridCell("bad", f"✕ {wrong:,}", tooltip)
    if not usage.rows:
        return GridCell("blank", "–", "The group has no rows")
    if not usage.expected:
        return GridCell("blank", "·", "NULL, as it should be")
    symbol = "●" if usage.filled == usage.rows else "◐"
    return GridCell("filled", symbol, f"Filled in {usage.filled:,} of {pluralize(usage.rows, 'row')}")


def _reconciliation_grid(summary: RollupSummary) -> Grid:
    task, total, parent_of = summary.task, summary.task.total_group, parents.parent_groups(summary.task)
    # The partitions that differ, by group, other group and measure. None is for the source lines.
    differing: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
    for mismatch in totals.mismatches_with_source(summary):
        differing[total, None, mismatch.measure].append(mismatch.partition)
    for mismatch in totals.mismatches_with_total(summary):
        differing[mismatch.group, total, mismatch.measure].append(mismatch.partition)
    for (partition, group), measures in parents.mismatches_with_parents(summary).items():
        for name in measures:
            differing[group, parent_of[group], name].append(partition)

    def cell(group: str, other: str | None, measure: str) -> GridCell:
        if partitions := differing.get((group, other, measure)):
            return GridCell("bad", f"✕ {len(partitions):,}", f"Differs{on_partitions(partitions)}")
        if not any(
            group in groups and (other in groups if other else partition in summary.source)
            for partition, groups in summary.stored.items()
        ):
            return GridCell("blank", "–", "Nothing to compare")
        if other and (measure in summary.counts or summary.rules.get(measure, SUM).lacks_weight):
            return GridCell("good", "≈", "Within bounds")
        return GridCell("good", "✓", "Equal")

    pairs = [(total, None), *((group, total) for group in task.groups if group != total), *parent_of.items()]
    rows = {
        f"{group} with {other or 'source lines'}": [cell(group, other, name) for name in summary.measures]
        for group, other in pairs
    }
    legend = (
        "✓ equal, ≈ a count or an average within its bounds, ✕ partitions that differ, – nothing to compare"
    )
    return Grid("Reconciliation", legend, summary.measures, rows)
