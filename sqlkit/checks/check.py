"""A check is a query that returns offending rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, cast

import msgspec
import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.output.text import join_names
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import SqlFile

Severity = Literal["block", "shrink", "warn"]
SAMPLE_ROWS = 20
_HEADER = re.compile(r"(block|shrink|warn)\s*:\s*(.+)", re.IGNORECASE)
_TOTAL = re.compile(r"(?<!\$)\{(\w+)\}")


class Finding(msgspec.Struct, omit_defaults=True):
    """The result of a check. With a count of 0, the check passed."""

    check: str
    severity: Severity
    message: str = ""
    count: int = 0
    partitions: list[str] = []
    """Where the rows are; none means that they concern every partition."""
    sample: list[dict[str, Any]] = []
    totals: dict[str, Any] = {}
    wording: str = ""

    def blocks(self, allow_shrink: bool) -> bool:
        return self.count > 0 and (
            self.severity == "block" or (self.severity == "shrink" and not allow_shrink)
        )

    def sample_rows(self) -> pa.Table:
        """The sample as text, since the ledger's JSON keeps no types."""
        names = self.sample[0] if self.sample else ()
        return pa.table({n: [None if row[n] is None else str(row[n]) for row in self.sample] for n in names})


@dataclass(frozen=True)
class Check:
    name: str
    severity: Severity
    message: str
    """`{count}` stands for the number of rows, and `{column}` for a column's total."""
    file: SqlFile
    columns: tuple[str, ...] = ()
    condition: exp.Expr | None = None
    """True of the offending rows, where a row alone tells. Such checks share one scan."""
    holds: str = ""
    """What is true when it passes."""

    @classmethod
    def from_condition(
        cls, name: str, severity: Severity, fault: str, holds: str, condition: exp.Expr, origin: str
    ) -> "Check":
        file = SqlFile(origin, "", {}, build.select([exp.Star()], exp.table_("new_rows"), condition))
        columns = tuple(dict.fromkeys(column.name for column in condition.find_all(exp.Column, bfs=False)))
        return cls(name, severity, f"{fault}: {{count}}.", file, columns, condition, holds)

    def offenders(self, values: Mapping[str, object], tables: Mapping[str, build.Source]) -> exp.Query:
        if self.condition:
            # Not bound, since an accepted value may look like a parameter.
            return build.select([exp.Star()], tables["new_rows"], self.condition)
        return self.file.bind(values, tables)

    @property
    def reads_result(self) -> bool:
        """Whether it needs the staged result, and not just the task's input."""
        return any(
            table.name.lower() in ("new_rows", "old_rows") for table in self.file.query.find_all(exp.Table)
        )

    @classmethod
    def read(cls, file: SqlFile) -> "Check":
        header = _HEADER.fullmatch(file.description)
        if not header:
            raise InputError(
                f"{file.origin}, line 1: a check starts with '-- block: MESSAGE', '-- warn: MESSAGE' "
                "or '-- shrink: MESSAGE'."
            )
        returned = {"count", *(name.lower() for name in file.query.named_selects)}
        for total in _TOTAL.findall(header[2]):
            if total.lower() not in returned and not file.query.is_star:
                raise InputError(
                    f"{file.origin}, line 1: the message names {{{total}}}, which is neither {{count}} nor "
                    "a column that the check returns."
                )
        name = file.origin.rpartition("/")[2].rpartition(".")[0]
        return cls(name, cast(Severity, header[1].lower()), header[2], file)


def evaluate(
    check: Check,
    offenders: exp.Query,
    fetch: Callable[[exp.Query], pa.Table],
    partition_column: str | None,
    partitions: Sequence[str] | None,
) -> Finding:
    """Count the offending rows. Those outside `partitions` (None for any) are passed over."""
    label: exp.Expr | None = None
    relevant: exp.Expr | None = None
    if partition_column and _returns(offenders, partition_column, fetch):
        label = exp.cast(build.column(partition_column), exp.DType.TEXT)
        if partitions is not None:
            relevant = exp.or_(build.is_in(label.copy(), partitions), label.is_(exp.null()))
    summed = [name for name in dict.fromkeys(_TOTAL.findall(check.message)) if name != "count"]
    outputs = [
        build.named(build.count(), "count"),
        *(build.named(exp.Sum(this=build.column(name)), name) for name in summed),
        *([build.named(label, "sqlkit_partition")] if label else []),
    ]
    groups = fetch(build.select(outputs, offenders, relevant, [label] if label else [])).to_pylist()
    totals = {name: sum(group[name] or 0 for group in groups) for name in ("count", *summed)}
    if not totals["count"]:
        return Finding(check.name, check.severity)
    where = [group.get("sqlkit_partition") for group in groups]
    sample = fetch(build.select([exp.Star()], offenders, relevant).limit(SAMPLE_ROWS)).to_pylist()
    return Finding(
        check.name,
        check.severity,
        format_message(check.message, totals),
        totals["count"],
        [] if None in where else sorted(where),
        msgspec.to_builtins(sample, str_keys=True, enc_hook=str),
        totals,
        check.message,
    )


def evaluate_together(
    checks: Sequence[Check],
    rows: build.Source,
    fetch: Callable[[exp.Query], pa.Table],
    label: exp.Expr | None,
) -> list[Finding]:
    """Checks that have a condition, in one scan and without samples. `label` is a row's partition."""
    counts = [
        build.named(exp.Count(this=build.when(check.condition, build.literal(1))), f"n{number}")
        for number, check in enumerate(checks)
        if check.condition
    ]
    by = [label] if label else []
    outputs = [*counts, *(build.named(each, "sqlkit_partition") for each in by)]
    groups = fetch(build.select(outputs, rows, group_by=by)).to_pylist() if checks else []
    findings = []
    for number, check in enumerate(checks):
        found = {group.get("sqlkit_partition"): n for group in groups if (n := group[f"n{number}"])}
        totals, where = {"count": sum(found.values())}, [] if None in found else sorted(map(str, found))
        message = format_message(check.message, totals) if found else ""
        findings.append(
            Finding(check.name, check.severity, message, totals["count"], where, [], totals, check.message)
        )
    return findings


def format_message(message: str, totals: Mapping[str, Any]) -> str:
    return _TOTAL.sub(lambda match: f"{totals[match[1]]:,}", message)


def merge_results(findings: Sequence[Finding]) -> list[Finding]:
    """One finding per check, for a run that took several batches."""
    by_check: dict[str, list[Finding]] = {}
    for finding in findings:
        by_check.setdefault(finding.check, []).append(finding)
    merged = []
    for results in by_check.values():
        # A finding with no partition is the same one, seen by every batch.
        found = [f for n, f in enumerate(results) if f.count and (f.partitions or f not in results[:n])]
        if len(found) < 2:
            merged.append((found or results)[0])
            continue
        first = found[0]
        totals = {name: sum(Decimal(str(f.totals[name])) for f in found) for name in first.totals}
        merged.append(
            msgspec.structs.replace(
                first,
                message=format_message(first.wording, totals),
                count=sum(f.count for f in found),
                partitions=[p for f in found for p in f.partitions]
                if all(f.partitions for f in found)
                else [],
                sample=[row for f in found for row in f.sample][:SAMPLE_ROWS],
                totals=totals,
            )
        )
    return merged


def _returns(query: exp.Query, column: str, fetch: Callable[[exp.Query], pa.Table]) -> bool:
    names = query.named_selects
    if query.is_star:
        names = fetch(build.select([exp.Star()], query).limit(0)).column_names
    return column.lower() in (name.lower() for name in names)


def some(names: Iterable[str]) -> str:
    return join_names(list(dict.fromkeys(names)))


def on(partitions: Iterable[str]) -> str:
    """Words to follow a clause; none for a table without partitions."""
    named = some(sorted(filter(None, partitions)))
    return f" on {named}" if named else ""
