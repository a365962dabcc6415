"""The rules of a zipper: a key's versions follow each other, with no gap and no overlap."""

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
    fault: str
    holds: str
    condition: exp.Expr


def audit_zipper(table_range: TableRange, task: ZipperTask) -> list[CheckResult]:
    faults, rules = versions.damage_counts(task, table_range.rows()), _rules(task)
    example = build.text(build.column(task.key[0]))
    outputs = [
        build.named(function(this=build.when(rule.condition, value)), f"{rule.name}_{part}")
        for rule in rules
        for part, function, value in (("count", exp.Count, build.literal(1)), ("example", exp.Min, example))
    ]
    [found] = table_range.fetch(build.select(outputs, faults)).to_pylist()
    problems = []
    for rank, rule in enumerate(rules):
        if not (count := found[f"{rule.name}_count"]):
            problems.append(CheckResult(rule.name, "block", rule.holds, 0))
            continue
        key = None if task.key[0] in table_range.sensitive else found[f"{rule.name}_example"]
        which = f"{', such as' if count > 1 else ':'} {task.key[0]} {key}" if key else ""
        message = f"{count:,} {'keys have' if count > 1 else 'key has'} {rule.fault}{which}."
        rows = _versions_of(table_range, task, build.select(build.columns(task.key), faults, rule.condition))
        problems.append(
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
    return problems


def _rules(task: ZipperTask) -> list[_Rule]:
    names = ["doubled", "empty_versions", "overlapping", "open_rows", "gaps", "unreadable"]
    doubled, empty, overlapping, open_rows, gaps, unreadable = build.columns(names)
    # A second open row overlaps all that follow it, and that is told once.
    beyond_open = exp.and_(overlapping > 0, open_rows <= 1)
    rules = [
        _Rule("doubled_versions", "a version twice", "No version is stored twice.", doubled > 0),
        _Rule("several_open_rows", "several open rows", "No key has more than one open row.", open_rows > 1),
        _Rule(
            "empty_versions",
            "a version that holds on no day",
            "Each version holds for a day or more.",
            empty > 0,
        ),
        _Rule("overlaps", "versions that overlap", "No versions overlap.", beyond_open),
        _Rule(
            "unreadable_versions",
            "a version with no key, or a date that is none",
            "Each version has a key and two dates.",
            unreadable > 0,
        ),
        _Rule(
            "gaps",
            "days between two versions on which neither holds",
            "No key has a gap between its versions.",
            gaps > 0,
        ),
    ]
    return [rule for rule in rules if not (task.snapshots and rule.name == "gaps")]


def _versions_of(table_range: TableRange, task: ZipperTask, keys: exp.Query) -> exp.Query:
    same = (exp.NullSafeEQ(this=build.column(n, "t"), expression=build.column(n, "k")) for n in task.key)
    joined = build.select(build.columns(table_range.table.names, "t"), table_range.rows())
    rows = build.select([exp.Star()], joined.join(build.relation(keys, "k"), on=exp.and_(*same)))
    return rows.order_by(*build.columns([*task.key, task.start, task.end]))
