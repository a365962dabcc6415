"""Audit a rollup. The audits do not use the ledger, so they also work on a table that another job built."""

from sqlkit.checks.check import CheckResult
from sqlkit.qa.audits.rollup import parents, shape, totals
from sqlkit.qa.audits.rollup.summary import RollupSummary
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask


def audit_rollup(table_range: TableRange, task: RollupTask) -> list[CheckResult]:
    summary = RollupSummary(table_range, task)
    return [*shape.audit(summary), *totals.audit(summary), *parents.audit(summary)]
