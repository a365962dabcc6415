"""The rules of a rollup. They ask nothing of the ledger, so they hold for a table that another job built."""

from sqlkit.checks.check import CheckResult
from sqlkit.qa.audits.rollup import parents, shape, totals
from sqlkit.qa.audits.rollup.summary import Summary
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask


def audit_rollup(table_range: TableRange, task: RollupTask) -> list[CheckResult]:
    summary = Summary(table_range, task)
    return [*shape.audit(summary), *totals.audit(summary), *parents.audit(summary)]
