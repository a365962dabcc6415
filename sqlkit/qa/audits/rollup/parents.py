"""Reconcile members with their parent: stores with their trade area, trade areas with their city."""

from collections.abc import Iterator

from sqlglot import exp

from sqlkit.checks.check import CheckResult, on, some
from sqlkit.qa.audits.rollup.summary import Summary, numbered
from sqlkit.sql import build
from sqlkit.tasks.rollup.task import RollupTask

_CHILDREN, _IS_PARENT = "children", "sqlkit_is_parent"
_CHILD_ROWS = "child_rows"


def parent_groups(task: RollupTask) -> dict[str, str]:
    """Each group, and the finest one that it divides. The total is no one's parent here."""
    parents = {}
    for group, levels in task.groups.items():
        coarser = [name for name, above in task.groups.items() if above and set(above) < set(levels)]
        if coarser:
            parents[group] = max(coarser, key=lambda name: len(task.groups[name]))
    return parents


def gaps_to_parents(summary: Summary) -> dict[tuple[str, str], dict[str, int]]:
    """By partition and group of children: for each measure, the parents that their children do not match."""
    parents, table_range = parent_groups(summary.task), summary.table_range
    if not parents:
        return {}
    by = [table_range.partition_label, build.column(_CHILDREN)]
    counts = (
        exp.Count(this=build.when(_is_off(summary, name), build.literal(1))) for name in summary.measures
    )
    query = build.select(numbered([*by, *counts]), _families(summary), group_by=by)
    gaps = {}
    for partition, group, *found in map(dict.values, table_range.fetch(query).to_pylist()):
        held = summary.stored[partition or ""]
        # A group that is missing altogether has its own finding.
        if any(found) and group in held and parents[group] in held:
            gaps[partition or "", group] = {
                name: n for name, n in zip(summary.measures, found, strict=True) if n
            }
    return dict(sorted(gaps.items()))


def audit(summary: Summary) -> Iterator[CheckResult]:
    if not (parents := parent_groups(summary.task)):
        return
    if not (gaps := gaps_to_parents(summary)):
        yield CheckResult("children_match_parent", "block", "Children add up to their parent.", 0)
        return
    partitions = sorted({partition for partition, _ in gaps})
    measures = list(dict.fromkeys(name for found in gaps.values() for name in found))
    pairs = some(f"{group!r} rows to their {parents[group]!r}" for _, group in gaps)
    verb = "do" if measures[1:] else "does"
    message = f"{some(measures)} {verb} not add up from {pairs}{on(partitions)}."
    families = _families(summary)
    ids = [
        name
        for name in families.named_selects
        if name in (summary.task.partition_column, _CHILDREN, *summary.task.key)
    ]
    # A sensitive measure keeps its own name, by which it is masked.
    beside = (
        each
        for name in measures
        for each in (name, f"{name}_of_children")[: 1 + (name not in summary.table_range.sensitive)]
    )
    off = build.any_of([_is_off(summary, name) for name in measures])
    rows = build.select(
        build.columns([*ids, *beside]),
        families,
        exp.and_(build.is_in(summary.table_range.partition_label, partitions), off),
    )
    count = sum(max(found.values()) for found in gaps.values())
    yield CheckResult(
        "children_match_parent",
        "block",
        message,
        count,
        columns=tuple(measures),
        partitions=list(partitions),
        rows=rows,
        weight=75,
    )


def _families(summary: Summary) -> exp.Select:
    """A row for each parent, with its own figures and those of its children."""
    task, parents = summary.task, parent_groups(summary.task)
    ids = list(dict.fromkeys(level.id for group in parents.values() for level in task.groups[group]))
    day = str(task.partition_column)

    def members(children: str, parent: str) -> exp.Query:
        own = {level.id for level in task.groups[parent]}
        outputs = [
            build.column(day),
            build.named(build.literal(children), _CHILDREN),
            *(
                build.column(n) if n in own else build.typed(exp.null(), summary.table_range.table.column(n))
                for n in ids
            ),
            build.named(summary.group.eq(build.literal(parent)), _IS_PARENT),
            *build.columns(summary.measures),
        ]
        return build.select(
            outputs, summary.table_range.rows(), build.is_in(summary.group.copy(), [children, parent])
        )

    def over(function: type[exp.Func], side: exp.Expr, value: exp.Expr, name: str) -> exp.Expr:
        return build.named(
            exp.func("coalesce", function(this=build.when(side, value)), build.literal(0)), name
        )

    is_parent = build.column(_IS_PARENT)
    is_child, by = is_parent.not_(), build.columns([day, _CHILDREN, *ids])
    outputs = [*by, over(exp.Count, is_child, build.literal(1), _CHILD_ROWS)]
    for name, value in zip(summary.measures, build.columns(summary.measures), strict=True):
        outputs += [
            over(exp.Sum, is_parent, value, name),
            over(exp.Sum, is_child, value, f"{name}_of_children"),
        ]
        outputs += [over(exp.Max, is_child, value, f"{name}_of_greatest")] * (name in summary.counts)
    return build.select(outputs, build.union_all(members(*pair) for pair in parents.items()), group_by=by)


def _is_off(summary: Summary, name: str) -> exp.Expr:
    parent, children = build.columns([name, f"{name}_of_children"])
    if name in summary.counts:
        return exp.or_(parent > children, parent < build.column(f"{name}_of_greatest"))
    slack = summary.slack[name]
    allowed: exp.Expr = build.column(_CHILD_ROWS) * build.literal(slack.per_row)
    if slack.relative:
        allowed += exp.Abs(this=parent.copy()) * build.literal(float(slack.relative))
    return exp.Abs(this=parent - children) > allowed
