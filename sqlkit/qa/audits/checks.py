"""Try declared and SQL checks on stored rows, which stand for `new_rows`."""

from collections.abc import Sequence
from functools import cache

from sqlglot import exp

from sqlkit.checks.check import Check, Finding, evaluate, evaluate_together
from sqlkit.engines.base import ConnectError
from sqlkit.errors import EngineError
from sqlkit.masking.columns import SensitiveMarks, masked_finding
from sqlkit.qa.audits.locations import on
from sqlkit.qa.problem import Problem, Severity
from sqlkit.qa.table_range import TableRange
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import TranslationError
from sqlkit.tasks import Task

_WEIGHT = 50


def audit_checks(subject: TableRange, checks: Sequence[Check], task: Task | None) -> list[Problem]:
    checks = [*checks, *(check for check in task.checks if _is_about(task, check))] if task else checks
    rows, column = subject.rows(), subject.partition_column

    @cache
    def partitions() -> list[str]:
        found = subject.fetch(build.select([subject.label], rows).distinct()).column(0).to_pylist()
        return sorted(filter(None, found)) or [""]

    def offenders(check: Check) -> exp.Query:
        values = {"partitions": partitions()} if "partitions" in check.file.uses else {}
        return check.offenders(values, {"new_rows": rows})

    simple = [check for check in checks if check.condition]
    found = evaluate_together(simple, rows, subject.fetch, subject.label if column else None)
    problems = [_problem(check, each, offenders(check)) for check, each in zip(simple, found, strict=True)]
    for check in (check for check in checks if not check.condition):
        try:
            # One that reads the table by name may return rows from outside the range.
            within = partitions() if subject.in_range() and not check.reads_result else None
            finding = evaluate(check, query := offenders(check), subject.fetch, column, within)
            if finding.totals.keys() - {"count"}:
                finding = masked_finding(finding, SensitiveMarks(subject.project).in_query(query))
            problems.append(_problem(check, finding, query))
        except ConnectError:
            raise
        except (EngineError, TranslationError) as error:
            problems.append(
                Problem(check.name, _severity(check), f"{check.file.origin} could not be run: {error}", 1)
            )
    return problems


def _is_about(task: Task, check: Check) -> bool:
    """Whether a task's check judges the target, and not a run or a source."""
    bare = {table.name.lower() for table in check.file.query.find_all(exp.Table) if not table.db}
    reads_target = "new_rows" in bare or task.target.name in check.file.tables
    return reads_target and bare.isdisjoint(("input_rows", "old_rows"))


def _severity(check: Check) -> Severity:
    return "block" if check.severity == "block" else "warn"


def _problem(check: Check, finding: Finding, rows: exp.Query) -> Problem:
    if not finding.count:
        return Problem(
            check.name,
            _severity(check),
            check.holds or f"{check.file.origin} finds no rows.",
            0,
            check.columns,
        )
    where = on(finding.partitions)
    message = f"{finding.message.rstrip('.')}{',' * bool(where)}{where}."
    weight = _WEIGHT if check.severity == "block" else 0
    return Problem(
        check.name,
        _severity(check),
        message,
        finding.count,
        check.columns,
        tuple(finding.partitions),
        rows,
        weight,
    )
