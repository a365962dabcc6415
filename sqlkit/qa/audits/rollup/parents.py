"""Reconcile a rollup's members with their parents: stores with their trade area, areas with their city."""

from collections.abc import Iterator

from sqlglot import exp

from sqlkit.checks.check import CheckResult, join_distinct, on_partitions
from sqlkit.qa.audits.rollup.summary import ALIAS_PREFIX, AVERAGE_ROUNDING, RollupSummary
from sqlkit.qa.column_sql import count_if, numbered
from sqlkit.sql import build
from sqlkit.tasks.rollup.task import RollupTask

_CHECK = "children_match_parent"
_CHILDREN, _CHILD_ROWS, _IS_PARENT = "children", "child_rows", "sqlkit_is_parent"


def parent_groups(task: RollupTask) -> dict[str, str]:
    """Map each group to the finest group that it subdivides. The total does not count as a parent."""
    parents = {}
    for group, levels in task.groups.items():
        coarser = [name for name, above in task.groups.items() if above and set(above) < set(levels)]
        if coarser:
            parents[group] = max(coarser, key=lambda name: len(task.groups[name]))
    return parents


def mismatches_with_parents(summary: RollupSummary) -> dict[tuple[str, str], dict[str, int]]:
    """Count the parents that differ from their children, by partition and child group, then by measure."""
    parents, table_range = parent_groups(summary.task), summary.table_range
    if not parents:
        return {}
    by = [table_range.partition_label, build.column(_CHILDREN)]
    outputs = [*by, *(count_if(_is_mismatch(summary, name)) for name in summary.measures)]
    query = build.select(numbered(outputs, ALIAS_PREFIX), _parents_and_children(summary), group_by=by)
    mismatches = {}
    for partition, group, *counts in map(dict.values, table_range.fetch(query).to_pylist()):
        stored = summary.stored[partition or ""]
        # A group that is missing altogether has its own finding.
        if any(counts) and group in stored and parents[group] in stored:
            by_measure = zip(summary.measures, counts, strict=True)
            mismatches[partition or "", group] = {name: count for name, count in by_measure if count}
    return dict(sorted(mismatches.items()))


def audit(summary: RollupSummary) -> Iterator[CheckResult]:
    task, table_range = summary.task, summary.table_range
    if not (parents := parent_groups(task)):
        return
    if not (mismatches := mismatches_with_parents(summary)):
        yield CheckResult(_CHECK, "block", "Children add up to their parent.")
        return
    partitions = sorted({partition for partition, _ in mismatches})
    measures = tuple(dict.fromkeys(name for counts in mismatches.values() for name in counts))
    pairs = join_distinct(f"{group!r} rows to their {parents[group]!r}" for _, group in mismatches)
    verb = "do" if len(measures) > 1 else "does"
    message = f"{join_distinct(measures)} {verb} not add up from {pairs}{on_partitions(partitions)}."
    compared = _parents_and_children(summary)
    names = [
        name for name in compared.named_selects if name in (*task.period_columns.names, _CHILDREN, *task.key)
    ]
    for name in measures:
        # Masking goes by column name, so a sensitive measure must not appear under another name.
        names += [name] if name in table_range.sensitive else [name, f"{name}_of_children"]
    differs = build.any_of([_is_mismatch(summary, name) for name in measures])
    where = exp.and_(build.is_in(table_range.partition_label, partitions), differs)
    rows = build.select(build.columns(names), compared, where)
    count = sum(max(counts.values()) for counts in mismatches.values())
    yield CheckResult(_CHECK, "block", message, count, partitions, columns=measures, rows=rows, weight=75)


def _parents_and_children(summary: RollupSummary) -> exp.Select:
    """Select a row for each parent, with its own measures and those of its children."""
    task, table_range, parents = summary.task, summary.table_range, parent_groups(summary.task)
    ids = list(dict.fromkeys(level.id for group in parents.values() for level in task.groups[group]))
    days = task.period_columns.names

    def members(children: str, parent: str) -> exp.Query:
        parent_ids = {level.id for level in task.groups[parent]}
        outputs = [
            *build.columns(days),
            build.named(build.literal(children), _CHILDREN),
            *(
                build.column(n) if n in parent_ids else build.typed(exp.null(), table_range.table.column(n))
                for n in ids
            ),
            build.named(summary.group.eq(build.literal(parent)), _IS_PARENT),
            *build.columns(summary.measures),
        ]
        return build.select(
            outputs, table_range.rows(), build.is_in(summary.group.copy(), [children, parent])
        )

    def aggregate(function: type[exp.Func], where: exp.Expr, value: exp.Expr, name: str) -> exp.Expr:
        return build.named(
            exp.func("coalesce", function(this=build.when(where, value)), build.literal(0)), name
        )

    is_parent = build.column(_IS_PARENT)
    is_child, by = is_parent.not_(), build.columns([*days, _CHILDREN, *ids])
    outputs = [*by, aggregate(exp.Count, is_child, build.literal(1), _CHILD_ROWS)]
    for name, value in zip(summary.summed, build.columns(summary.summed), strict=True):
        outputs.append(aggregate(exp.Sum, is_parent, value, name))
        outputs.append(aggregate(exp.Sum, is_child, value, f"{name}_of_children"))
        if name in summary.counts:
            outputs.append(aggregate(exp.Max, is_child, value, f"{name}_of_greatest"))
    for name, rule in summary.rules.items():
        parent = build.when(is_parent, build.column(name))
        total = _over_rows(is_child, rule.aggregate(name))
        if rule.lacks_weight:
            # An average lies between those of its members. Take the nearest value in that range.
            low, high = (_over_rows(is_child, f(this=build.column(name))) for f in (exp.Min, exp.Max))
            own = exp.Max(this=parent.copy())
            total = build.when(own > high, high, build.when(own >= low, own, low))
        outputs += [build.named(exp.Max(this=parent), name), build.named(total, f"{name}_of_children")]
    return build.select(outputs, build.union_all(members(*pair) for pair in parents.items()), group_by=by)


def _over_rows(where: exp.Expr, aggregate: exp.Expr) -> exp.Expr:
    """Return `aggregate`, limited to the rows that match `where`."""
    return aggregate.transform(lambda node: build.when(where, node) if isinstance(node, exp.Column) else node)


def _is_mismatch(summary: RollupSummary, measure: str) -> exp.Expr:
    parent, children = build.columns([measure, f"{measure}_of_children"])
    if measure in summary.counts:
        return exp.or_(parent > children, parent < build.column(f"{measure}_of_greatest"))
    tolerance = summary.tolerances[measure]
    allowed: exp.Expr = build.column(_CHILD_ROWS) * build.literal(tolerance.per_row)
    if measure in summary.rules:
        allowed = build.literal(
            tolerance.per_row * (AVERAGE_ROUNDING if measure in summary.task.averages else 0)
        )
    if tolerance.relative:
        allowed += exp.Abs(this=parent.copy()) * build.literal(float(tolerance.relative))
    differs = exp.Abs(this=parent - children) > allowed
    if measure not in summary.rules:
        return differs
    is_missing = [exp.paren(value.is_(exp.null())) for value in (parent, children)]
    return exp.or_(differs, is_missing[0].neq(is_missing[1]))
