"""Audit a table's stored rows against its declared checks and the rules of its task."""

from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from sqlkit.checks.check import Check, CheckResult, on_partitions
from sqlkit.checks.declared import read_declared_checks, unique_check
from sqlkit.checks.evaluation import TableChecker
from sqlkit.masking.columns import SensitiveMarks, mask_finding
from sqlkit.qa.audits.rollup import audit_rollup
from sqlkit.qa.audits.zipper import audit_zipper
from sqlkit.sql import build
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task, read_task, read_tasks
from sqlkit.tasks.page_settings import read_candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.zipper.task import ZipperTask

_BLOCKING_WEIGHT = 50


def audit(table_range: TableRange) -> list[CheckResult]:
    """Return one result for each rule, whether it passes or fails."""
    task, table = find_rules_task(table_range), table_range.table
    checks, results = read_declared_checks(table_range.project, table).checks, []
    if isinstance(task, RollupTask):
        results += audit_rollup(table_range, task)
    elif isinstance(task, ZipperTask):
        results += audit_zipper(table_range, task)
    elif isinstance(task, PartitionTask):
        checks += _price_checks(table_range, task)
        if task.key:
            key = [*table_range.period_columns.names, *task.key]
            checks.append(unique_check("repeated_keys", "block", table, key, task.file.origin))
    if task:
        checks += (check for check in task.checks if _applies_to_target(task, check))
    return results + _evaluate_checks(table_range, checks)


def find_rules_task(table_range: TableRange) -> Task | None:
    """Return the task that `like` names in the table's check file, or else the task that writes it."""
    like = read_declared_checks(table_range.project, table_range.table).like
    if not like:
        return table_range.task
    task = read_task(table_range.project, like)
    for name in task.target.names:
        # Raises if the table lacks the column.
        table_range.table.column(name)
    return task


def find_similar_task(table_range: TableRange) -> Task | None:
    """Return a task whose target has the same columns, to suggest for a table that has no rules."""
    names = set(map(str.lower, table_range.table.names))
    tasks = (task for task in read_tasks(table_range.project).values() if isinstance(task, Task))
    return next((task for task in tasks if set(map(str.lower, task.target.names)) == names), None)


def _applies_to_target(task: Task, check: Check) -> bool:
    """Return whether a task's check is about its target, and not about a run or a source."""
    bare = {table.name.lower() for table in check.file.query.find_all(exp.Table) if not table.db}
    reads_target = "new_rows" in bare or task.target.name in check.file.tables
    return reads_target and bare.isdisjoint(("input_rows", "old_rows"))


def _evaluate_checks(table_range: TableRange, checks: Sequence[Check]) -> list[CheckResult]:
    rows, column, label = table_range.rows(), table_range.partition_column, table_range.partition_label

    @cache
    def partitions() -> list[str]:
        labels = table_range.fetch(build.select([label], rows).distinct()).column(0).to_pylist()
        return sorted(filter(None, labels)) or [""]

    def needs_filter(check: Check) -> bool:
        # A check that reads the table by name may return rows from outside the range.
        return table_range.range_condition() is not None and not check.reads_result

    checker = TableChecker(
        rows,
        table_range.fetch,
        table_range.period_columns,
        label if column else None,
        partitions,
        needs_filter,
    )
    return [_for_display(table_range, *pair) for pair in checker.evaluate(checks, keep_going=True)]


def _for_display(table_range: TableRange, check: Check, result: CheckResult) -> CheckResult:
    """Return the result with a full message, and without its sample and totals, which are not masked."""
    shown = CheckResult(check.name, "block" if check.severity == "block" else "warn", count=result.count)
    if not result.count:
        shown.message = check.passed_message or f"{check.file.origin} finds no rows."
        shown.columns = check.columns
    elif result.rows is None:
        # The check could not be run.
        shown.message = result.message
    else:
        shown.columns, shown.partitions, shown.rows = check.columns, result.partitions, result.rows
        shown.weight = _BLOCKING_WEIGHT if shown.blocks else 0
        if result.totals.keys() - {"count"}:
            result = mask_finding(result, SensitiveMarks(table_range.project).in_query(result.rows))
        where = on_partitions(result.partitions)
        shown.message = f"{result.message.rstrip('.')}{',' if where else ''}{where}."
    return shown


def _price_checks(table_range: TableRange, task: PartitionTask) -> list[Check]:
    """Return the checks for a table of daily prices, if the task has `candles` settings."""
    if not (candles := read_candles(task)) or not task.period:
        return []
    names = (candles.high, candles.low, candles.close, candles.day, candles.traded or candles.volume)
    high, low, close, day, traded = (build.column(table_range.table.column(name).name) for name in names)
    # A suspended stock keeps its close, and has zero for the other prices.
    outside = exp.and_(exp.or_(close < low, close > high), high >= low, traded.neq(0))
    year = build.format_day(build.text(day), task.period)
    rules = {
        "high_below_low": (
            f"Quotes whose {high.name} is below their {low.name}",
            "No high is below its low.",
            high < low,
        ),
        "close_out_of_range": (
            f"Quotes of a trading day whose {close.name} is outside {low.name} to {high.name}",
            "On trading days, each close is between its low and its high.",
            outside,
        ),
        "wrong_year": (
            f"Quotes whose {day.name} is not in the year of their partition",
            "Each quote is in its own year.",
            exp.or_(day.is_(exp.null()), year.neq(table_range.partition_label)),
        ),
    }
    return [Check.from_condition(name, "block", *rule, task.file.origin) for name, rule in rules.items()]
