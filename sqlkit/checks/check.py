"""A check is a query that returns offending rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, cast

import msgspec
import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.output.text import join_with_and
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import SqlFile

Severity = Literal["block", "shrink", "warn", "note"]
SAMPLE_ROWS = 20
_HEADER = re.compile(r"(block|shrink|warn)\s*:\s*(.+)", re.IGNORECASE)
_TOTAL = re.compile(r"(?<!\$)\{(\w+)\}")


class CheckResult(msgspec.Struct, omit_defaults=True):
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
    waiver: str = ""
    columns: tuple[str, ...] = ()
    rows: exp.Query | None = None
    weight: float = 0.0
    metric: str = ""
    related: tuple["CheckResult", ...] = ()

    @property
    def blocks(self) -> bool:
        return self.count > 0 and self.severity == "block"

    @property
    def status(self) -> str:
        names = {"block": "blocking", "warn": "warning"}
        return names.get(self.severity, self.severity) if self.count else "passed"

    def to_dict(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "status": self.status,
            "message": self.message,
            "count": self.count,
            "columns": list(self.columns),
            "partitions": self.partitions,
        }

    def stops_run(self, allow_shrink: bool) -> bool:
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
                "a check starts with '-- block: MESSAGE', '-- warn: MESSAGE' or '-- shrink: MESSAGE'.",
                file=file.origin,
                line=1,
            )
        returned = {"count", *(name.lower() for name in file.query.named_selects)}
        for total in _TOTAL.findall(header[2]):
            if total.lower() not in returned and not file.query.is_star:
                raise InputError(
                    f"the message names {{{total}}}, which is neither {{count}} nor "
                    "a column that the check returns.",
                    file=file.origin,
                    line=1,
                )
        name = file.origin.rpartition("/")[2].rpartition(".")[0]
        return cls(name, cast(Severity, header[1].lower()), header[2], file)


def format_message(message: str, totals: Mapping[str, Any]) -> str:
    return _TOTAL.sub(lambda match: f"{totals[match[1]]:,}", message)


def merge_results(findings: Sequence[CheckResult]) -> list[CheckResult]:
    """One finding per check, for a run that took several batches."""
    by_check: dict[str, list[CheckResult]] = {}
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


def some(names: Iterable[str]) -> str:
    return join_with_and(list(dict.fromkeys(names)))


def on(partitions: Iterable[str]) -> str:
    """Words to follow a clause; none for a table without partitions."""
    named = some(sorted(filter(None, partitions)))
    return f" on {named}" if named else ""
