"""The findings and the sign-offs of a table, as one HTML file that needs nothing else."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sqlkit.checks.check import CheckResult
from sqlkit.qa.audits import find_rules_task
from sqlkit.qa.audits.rollup.grids import Grid, build_grids
from sqlkit.qa.findings import Review
from sqlkit.qa.signoff import SignoffManager
from sqlkit.runs.records import now
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask

_SAMPLED_FINDINGS, _SAMPLE_ROWS, _SAMPLE_COLUMNS = 10, 8, 12


def report_html(table_range: TableRange, signoffs: SignoffManager, review: Review) -> str:
    task = find_rules_task(table_range)
    return (
        _templates()
        .get_template("report.html")
        .render(
            table_range=table_range,
            review=review,
            samples=[
                _sample(table_range, each) if rank < _SAMPLED_FINDINGS else None
                for rank, each in enumerate(review.findings)
            ],
            grids=build_grids(table_range, task) if isinstance(task, RollupTask) else [],
            signoffs=signoffs.signoffs(),
            drift=signoffs.drift(),
            made=now(),
        )
    )


def grid_html(grid: Grid) -> str:
    return _templates().get_template("grid.html").render(grid=grid)


def shared_css_path() -> Path:
    return Path(__file__).with_name("parts.css")


def results_html(results: Sequence[CheckResult]) -> str:
    return _templates().get_template("results.html").render(checks=results)


def _sample(table_range: TableRange, finding: CheckResult) -> pa.Table | None:
    if finding.rows is None:
        return None
    rows = table_range.masked_rows(finding.rows.limit(_SAMPLE_ROWS))
    first = [
        name for name in (*table_range.table.partition_by, *finding.columns[:4]) if name in rows.column_names
    ]
    filled = [
        name
        for name, column in zip(rows.column_names, rows.columns, strict=True)
        if column.null_count < len(rows)
    ]
    return rows.select(list(dict.fromkeys([*first, *filled]))[:_SAMPLE_COLUMNS])


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
