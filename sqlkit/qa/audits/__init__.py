"""The rules that a table must keep, tried on the rows as they stand."""

from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from sqlkit.checks.check import Check, CheckResult, Severity, on
from sqlkit.checks.declared import read_declared_checks, unique_check
from sqlkit.checks.evaluation import evaluate, evaluate_together
from sqlkit.engines.base import ConnectError
from sqlkit.errors import EngineError
from sqlkit.masking.columns import SensitiveMarks, mask_finding
from sqlkit.qa.audits.rollup import audit_rollup
from sqlkit.qa.audits.zipper import audit_zipper
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import TranslationError
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task, read_task, read_tasks
from sqlkit.tasks.page_settings import read_candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.zipper.task import ZipperTask


def audit(table_range: TableRange) -> list[CheckResult]:
    """One entry for each rule, whether it holds or not."""
    task, table = find_rules_task(table_range), table_range.table
    checks, problems = read_declared_checks(table_range.project, table).checks, []
    if isinstance(task, RollupTask):
        problems += audit_rollup(table_range, task)
    elif isinstance(task, ZipperTask):
        problems += audit_zipper(table_range, task)
    elif isinstance(task, PartitionTask):
        checks += price_checks(table_range, task)
        if task.key:
            key = [*table.partition_by, *task.key]
            checks.append(unique_check("repeated_keys", "block", table, key, task.file.origin))
    return problems + audit_checks(table_range, checks, task)


def find_similar_task(table_range: TableRange) -> Task | None:
    """For a table that has no rules: a task whose target has the same columns."""
    names = set(map(str.lower, table_range.table.names))
    tasks = (task for task in read_tasks(table_range.project).values() if isinstance(task, Task))
    return next((task for task in tasks if set(map(str.lower, task.target.names)) == names), None)


def find_rules_task(table_range: TableRange) -> Task | None:
    """The task that writes the table, or the one that its checks file likens it to."""
    like = read_declared_checks(table_range.project, table_range.table).like
    if not like:
        return table_range.task
    task = read_task(table_range.project, like)
    for name in task.target.names:
        table_range.table.column(name)
    return task


_WEIGHT = 50


def audit_checks(table_range: TableRange, checks: Sequence[Check], task: Task | None) -> list[CheckResult]:
    checks = [*checks, *(check for check in task.checks if _is_about(task, check))] if task else checks
    rows, column = table_range.rows(), table_range.partition_column

    @cache
    def partitions() -> list[str]:
        found = (
            table_range.fetch(build.select([table_range.partition_label], rows).distinct())
            .column(0)
            .to_pylist()
        )
        return sorted(filter(None, found)) or [""]

    def offenders(check: Check) -> exp.Query:
        values = {"partitions": partitions()} if "partitions" in check.file.uses else {}
        return check.offenders(values, {"new_rows": rows})

    simple = [check for check in checks if check.condition]
    found = evaluate_together(
        simple, rows, table_range.fetch, table_range.partition_label if column else None
    )
    problems = [_problem(check, each, offenders(check)) for check, each in zip(simple, found, strict=True)]
    for check in (check for check in checks if not check.condition):
        try:
            # One that reads the table by name may return rows from outside the range.
            within = partitions() if table_range.in_range() and not check.reads_result else None
            finding = evaluate(check, query := offenders(check), table_range.fetch, column, within)
            if finding.totals.keys() - {"count"}:
                finding = mask_finding(finding, SensitiveMarks(table_range.project).in_query(query))
            problems.append(_problem(check, finding, query))
        except ConnectError:
            raise
        except (EngineError, TranslationError) as error:
            problems.append(
                CheckResult(check.name, _severity(check), f"{check.file.origin} could not be run: {error}", 1)
            )
    return problems


def _is_about(task: Task, check: Check) -> bool:
    """Whether a task's check judges the target, and not a run or a source."""
    bare = {table.name.lower() for table in check.file.query.find_all(exp.Table) if not table.db}
    reads_target = "new_rows" in bare or task.target.name in check.file.tables
    return reads_target and bare.isdisjoint(("input_rows", "old_rows"))


def _severity(check: Check) -> Severity:
    return "block" if check.severity == "block" else "warn"


def _problem(check: Check, finding: CheckResult, rows: exp.Query) -> CheckResult:
    if not finding.count:
        return CheckResult(
            check.name,
            _severity(check),
            check.holds or f"{check.file.origin} finds no rows.",
            0,
            columns=check.columns,
        )
    where = on(finding.partitions)
    message = f"{finding.message.rstrip('.')}{',' * bool(where)}{where}."
    weight = _WEIGHT if check.severity == "block" else 0
    return CheckResult(
        check.name,
        _severity(check),
        message,
        finding.count,
        columns=check.columns,
        partitions=list(finding.partitions),
        rows=rows,
        weight=weight,
    )


def price_checks(table_range: TableRange, task: PartitionTask) -> list[Check]:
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
