"""Render a table's findings and sign-offs as one self-contained HTML file. The QA page reuses its parts."""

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

_MAX_SAMPLED_FINDINGS, _SAMPLE_ROWS, _SAMPLE_COLUMNS = 10, 8, 12


def report_html(table_range: TableRange, signoffs: SignoffManager, review: Review) -> str:
    task = find_rules_task(table_range)
    template = _templates().get_template("report.html")
    return template.render(
        table_range=table_range,
        review=review,
        samples=[
            _sample(table_range, finding) if rank < _MAX_SAMPLED_FINDINGS else None
            for rank, finding in enumerate(review.findings)
        ],
        grids=build_grids(table_range, task) if isinstance(task, RollupTask) else [],
        signoffs=signoffs.signoffs(),
        drift=signoffs.drift(),
        created=now(),
    )


def grid_html(grid: Grid) -> str:
    return _templates().get_template("grid.html").render(grid=grid)


def shared_css_path() -> Path:
    return Path(__file__).with_name("shared.css")


def results_html(results: Sequence[CheckResult]) -> str:
    return _templates().get_template("results.html").render(checks=results)


def _sample(table_range: TableRange, finding: CheckResult) -> pa.Table | None:
    """Fetch a few offending rows, masked, with the most useful columns first."""
    if finding.rows is None:
        return None
    rows = table_range.masked_rows(finding.rows.limit(_SAMPLE_ROWS))
    leading = [
        name for name in (*table_range.table.partition_by, *finding.columns[:4]) if name in rows.column_names
    ]
    filled = [
        name
        for name, column in zip(rows.column_names, rows.columns, strict=True)
        if column.null_count < len(rows)
    ]
    return rows.select(list(dict.fromkeys([*leading, *filled]))[:_SAMPLE_COLUMNS])


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
