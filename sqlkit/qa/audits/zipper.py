"""Audit a zipper (SCD2) table: the versions of a key must follow each other, with no gap and no overlap."""

from dataclasses import dataclass

from sqlglot import exp

from sqlkit.checks.check import CheckResult
from sqlkit.sql import build
from sqlkit.table_range import TableRange
from sqlkit.tasks.zipper import versions
from sqlkit.tasks.zipper.task import ZipperTask


@dataclass(frozen=True)
class _Rule:
    name: str
    failure: str
    passed_message: str
    condition: exp.Expr


def audit_zipper(table_range: TableRange, task: ZipperTask) -> list[CheckResult]:
    damage, rules = versions.damage_counts(task, _whole_histories(table_range, task)), _rules(task)
    example = build.text(build.column(task.key[0]))
    outputs = [
        build.named(function(this=build.when(rule.condition, value)), f"{rule.name}_{part}")
        for rule in rules
        for part, function, value in (("count", exp.Count, build.literal(1)), ("example", exp.Min, example))
    ]
    [totals] = table_range.fetch(build.select(outputs, damage)).to_pylist()
    results = []
    for rank, rule in enumerate(rules):
        if not (count := totals[f"{rule.name}_count"]):
            results.append(CheckResult(rule.name, "block", rule.passed_message))
            continue
        key = None if task.key[0] in table_range.sensitive else totals[f"{rule.name}_example"]
        suffix = f"{', such as' if count > 1 else ':'} {task.key[0]} {key}" if key else ""
        message = f"{count:,} {'keys have' if count > 1 else 'key has'} {rule.failure}{suffix}."
        keys = build.select(build.columns(task.key), damage, rule.condition)
        rows = _versions_of(table_range, task, keys).order_by(
            *build.columns([*task.key, task.start, task.end])
        )
        results.append(
            CheckResult(
                rule.name,
                "block",
                message,
                count,
                columns=(task.end, task.start),
                rows=rows,
                weight=90 - rank,
            )
        )
    return results


def _rules(task: ZipperTask) -> list[_Rule]:
    names = ["doubled", "empty_versions", "overlapping", "open_rows", "gaps", "unreadable"]
    doubled, empty, overlapping, open_rows, gaps, unreadable = build.columns(names)
    # A second open row overlaps all later versions. It is reported only as several_open_rows.
    has_overlap = exp.and_(overlapping > 0, open_rows <= 1)
    rules = [
        _Rule("doubled_versions", "a version twice", "No version is stored twice.", doubled > 0),
        _Rule("several_open_rows", "several open rows", "No key has more than one open row.", open_rows > 1),
        _Rule(
            "empty_versions",
            "a version that is valid on no day",
            "Each version is valid for a day or more.",
            empty > 0,
        ),
        _Rule("overlaps", "versions that overlap", "No versions overlap.", has_overlap),
        _Rule(
            "unreadable_versions",
            "a version with no key or with an invalid date",
            "Each version has a key and two dates.",
            unreadable > 0,
        ),
        _Rule("gaps", "a gap between two versions", "No key has a gap between its versions.", gaps > 0),
    ]
    return [rule for rule in rules if not (task.has_gaps and rule.name == "gaps")]


def _whole_histories(table_range: TableRange, task: ZipperTask) -> exp.Query:
    """Select every version of the keys in the range, since one may overlap a version outside it."""
    if table_range.range_condition() is None:
        return table_range.rows()
    return _versions_of(
        table_range, task, build.select(build.columns(task.key), table_range.rows()).distinct()
    )


def _versions_of(table_range: TableRange, task: ZipperTask, keys: exp.Query) -> exp.Select:
    same_key = (exp.NullSafeEQ(this=build.column(n, "t"), expression=build.column(n, "k")) for n in task.key)
    joined = build.select(build.columns(table_range.table.names, "t"), table_range.table.name)
    return build.select([exp.Star()], joined.join(build.relation(keys, "k"), on=exp.and_(*same_key)))
