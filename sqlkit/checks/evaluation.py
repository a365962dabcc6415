"""Run checks on an engine, and count their offending rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlglot import exp

from sqlkit.checks.check import SAMPLE_ROWS, Check, CheckResult, format_message, summed_columns
from sqlkit.engines import ConnectError
from sqlkit.errors import EngineError, located
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import TranslationError, is_user_query
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.types import Fetch

_PARTITION = "sqlkit_partition"


@dataclass(frozen=True)
class TableChecker:
    """Evaluates a table's checks on some rows, which the checks read as `new_rows`.

    A run uses it on the rows that it is about to write, and QA on the stored rows of a range.
    """

    rows: build.Source
    fetch: Fetch
    partition_column: PeriodColumns | None
    """The columns by which results are split. With None, a failure concerns all rows."""
    partition_label: exp.Expr | None
    """Their label."""
    partitions: Callable[[], Sequence[str]]
    """Returns the partitions of `rows`. It is called only when needed, since it may run a query."""
    needs_filter: Callable[[Check], bool] = lambda check: True
    """Whether a check's rows must be filtered to those partitions."""

    def evaluate(
        self, checks: Sequence[Check], max_samples: int = 0, keep_going: bool = False
    ) -> list[tuple[Check, CheckResult]]:
        """Return each check with its result, whose `rows` is set if there are offending rows.

        Checks with a condition share one scan. The first `max_samples` of them that fail get a sample.
        With `keep_going`, any other check that the engine rejects counts as failed, and raises no error.
        """
        results = self._evaluate_conditions([check for check in checks if check.condition])
        for result in [result for _, result in results if result.count][:max_samples]:
            assert result.rows
            result.sample = _fetch_sample(result.rows, self.fetch)
        for check in (check for check in checks if not check.condition):
            if not keep_going:
                with located(check.file.origin, only=EngineError):
                    results.append((check, self._evaluate_query(check)))
                continue
            try:
                results.append((check, self._evaluate_query(check)))
            except ConnectError:
                raise
            except (EngineError, TranslationError) as error:
                message = f"{check.file.origin} could not be run: {error}"
                results.append((check, CheckResult(check.name, check.severity, message, 1)))
        return results

    def _evaluate_conditions(self, checks: Sequence[Check]) -> list[tuple[Check, CheckResult]]:
        outputs = [
            build.named(exp.Count(this=build.when(check.condition, build.literal(1))), f"n{number}")
            for number, check in enumerate(checks)
            if check.condition
        ]
        by = [self.partition_label] if self.partition_label else []
        outputs += [build.named(label, _PARTITION) for label in by]
        groups = self.fetch(build.select(outputs, self.rows, group_by=by)).to_pylist() if checks else []
        results = []
        for number, check in enumerate(checks):
            counts = {group.get(_PARTITION): count for group in groups if (count := group[f"n{number}"])}
            totals = {"count": sum(counts.values())}
            result = CheckResult(check.name, check.severity, totals=totals, wording=check.message)
            if counts:
                result.message, result.count = format_message(check.message, totals), totals["count"]
                result.partitions = [] if None in counts else sorted(map(str, counts))
                # Not bound as a file is, since an accepted value may look like a parameter.
                result.rows = build.select([exp.Star()], self.rows, check.condition)
            results.append((check, result))
        return results

    def _evaluate_query(self, check: Check) -> CheckResult:
        partitions = self.partitions() if self.needs_filter(check) else None
        columns = self.partition_column or PeriodColumns()
        uses_list = "partitions" in check.file.uses
        values = {"partitions": columns.first_values(self.partitions())} if uses_list else {}
        offenders = check.file.bind(values, {"new_rows": self.rows})
        result = evaluate(check, offenders, self.fetch, self.partition_column, partitions)
        result.rows = offenders if result.count else None
        return result


def evaluate(
    check: Check,
    offenders: exp.Query,
    fetch: Fetch,
    partition_column: PeriodColumns | str | None,
    partitions: Sequence[str] | None,
) -> CheckResult:
    """Count and sample the rows of `offenders`, the check's bound query.

    Rows outside `partitions` are ignored, unless it is None.
    """
    label: exp.Expr | None = None
    relevant: exp.Expr | None = None
    columns = PeriodColumns((partition_column,)) if isinstance(partition_column, str) else partition_column
    if columns and columns.names and _returns_columns(offenders, columns.names, fetch):
        label = columns.label
        if partitions is not None:
            relevant = exp.or_(build.is_in(label.copy(), partitions), label.is_(exp.null()))
    summed = summed_columns(check.message)
    outputs = [
        build.named(build.count(), "count"),
        *(build.named(exp.Sum(this=build.column(name)), name) for name in summed),
        *([build.named(label, _PARTITION)] if label else []),
    ]
    groups = fetch(build.select(outputs, offenders, relevant, [label] if label else [])).to_pylist()
    totals = {name: sum(group[name] or 0 for group in groups) for name in ("count", *summed)}
    if not totals["count"]:
        return CheckResult(check.name, check.severity)
    failed_partitions = [group.get(_PARTITION) for group in groups]
    return CheckResult(
        check.name,
        check.severity,
        format_message(check.message, totals),
        totals["count"],
        partitions=[] if None in failed_partitions else sorted(failed_partitions),
        sample=_fetch_sample(build.select([exp.Star()], offenders, relevant), fetch),
        totals=totals,
        wording=check.message,
    )


def find_passing(queries: Sequence[exp.Query], fetch: Fetch) -> set[int]:
    """Return the indexes of the queries that have no rows, using one statement. Most checks pass."""
    number = build.column("sqlkit_check")
    rows = build.union_all(
        build.select([build.named(build.literal(index), number.name)], _ungrouped(query))
        for index, query in enumerate(queries)
    )
    try:
        failing = fetch(build.select([number], rows, group_by=[number]))[0].to_pylist()
    except ConnectError:
        raise
    except (EngineError, TranslationError):
        # Evaluated one by one, the checks show which of them is at fault.
        return set()
    return set(range(len(queries))).difference(failing)


def _ungrouped(query: exp.Query) -> exp.Query:
    """Return a query that has rows exactly if `query` has. On a cluster, each GROUP BY is a job."""
    group = query.args.get("group")
    clauses = {name for name, value in query.args.items() if value}
    if not group or is_user_query(query) or not clauses <= {"expressions", "from_", "where", "group"}:
        return query
    ungrouped = query.copy()
    ungrouped.set("group", None)
    ungrouped.set("expressions", [build.named(build.literal(1), "one")])
    return ungrouped


def _fetch_sample(rows: exp.Query, fetch: Fetch) -> list[dict[str, Any]]:
    """Fetch the first rows, as values that the ledger's JSON can hold."""
    return msgspec.to_builtins(fetch(rows.limit(SAMPLE_ROWS)).to_pylist(), str_keys=True, enc_hook=str)


def _returns_columns(query: exp.Query, columns: Sequence[str], fetch: Fetch) -> bool:
    names = query.named_selects
    if query.is_star:
        names = fetch(build.select([exp.Star()], query).limit(0)).column_names
    return set(map(str.lower, columns)) <= set(map(str.lower, names))
