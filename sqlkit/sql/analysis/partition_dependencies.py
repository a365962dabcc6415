"""Partition-level lineage: which partitions of a source a SELECT reads for each partition that it builds."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import split_conjuncts, table_references
from sqlkit.sql.parsing.user_sql import is_native, parse_user_expression
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Column, Table, full_name

# A placeholder for the partition being built. It is text, because a parameter may be inside a string.
ANY_PARTITION = "\x01"
# Its two parts, for a task whose day and hour are separate columns.
ANY_DAY, ANY_HOUR = ANY_PARTITION + "\x02", ANY_PARTITION + "\x03"
PLACEHOLDERS = re.compile(f"({ANY_DAY}|{ANY_HOUR}|{ANY_PARTITION})")
SOURCE_HOUR = build.column("source_hour")
SOURCE, TARGET = build.column("source"), build.column("target")
SAME = SOURCE.eq(TARGET)
DerivedValues = Callable[[str], Mapping[str, str]]
"""Gives the values of a condition's other columns for one TARGET, such as a script's derived dates."""
# A condition with one of these can be true for the NULLs of an outer join, and then depends on every row.
_NULL_TOLERANT = (exp.Is, exp.Coalesce, exp.Case, exp.If, exp.NullSafeEQ, exp.NullSafeNEQ)
_NULL_TOLERANT_CALLS = {
    "coalesce",
    "nvl",
    "nvl2",
    "ifnull",
    "isnull",
    "isnotnull",
    "concat_ws",
    "size",
    "hash",
}


def dependency_condition(
    query: exp.Query, table: str, column: str, definition: Table | None = None
) -> exp.Expr | None:
    """Return the condition under which partition TARGET reads partition SOURCE of `table`.

    It comes from the filters on each use of the table. None means that every partition is read. If the
    table's `definition` has a column for the hour, the condition calls that SOURCE_HOUR.
    """
    hours = PeriodColumns.of(definition).names[1:] if definition else ()
    per_reference = [
        [*_filters(r, column, set()), *(f for hour in hours for f in _hour_filters(r, column, hour))]
        for r in table_references(query)
        if full_name(r) == table
    ]
    if not per_reference or not all(per_reference):
        return None
    return exp.or_(*dict.fromkeys(exp.and_(*filters) for filters in per_reference))


def day_and_hour(label: exp.Expr) -> tuple[exp.Expr, exp.Expr]:
    """Return expressions for the two parts of a label such as 2024-03-01/05."""
    pattern = build.literal("^(.*)/([^/]*)$")
    day, hour = (build.call("regexp_extract", label, pattern, build.literal(group)) for group in (1, 2))
    return day, hour


def sources_by_target(
    condition: exp.Expr | None,
    targets: Collection[str],
    sources: Collection[str],
    timezone: str = "UTC",
    derived: DerivedValues | None = None,
) -> dict[str, list[str]]:
    """Return the sources of each target. A condition that cannot be evaluated matches all sources."""
    matched: dict[str, set[str]] = {target: set() for target in targets}
    # Each side of an OR is evaluated separately, so that DuckDB need not compare every pair.
    for part in condition.flatten() if isinstance(condition, exp.Or) else [condition]:
        matches = _evaluate(part, list(targets), list(sources), timezone, derived) if part else None
        if matches is None:
            return dict.fromkeys(targets, sorted(sources))
        for target, labels in matches:
            matched[target].update(labels)
    return {target: sorted(labels) for target, labels in matched.items()}


def _evaluate(
    condition: exp.Expr,
    targets: Sequence[str],
    sources: Sequence[str],
    timezone: str,
    derived: DerivedValues | None,
) -> list[tuple[str, list[str]]] | None:
    """Return each target with the sources that meet the condition, or None if it cannot be evaluated."""
    if condition == SAME or not (targets and sources):
        return [(label, [label]) for label in set(targets).intersection(sources)]
    import duckdb

    from sqlkit.sql.hiveql.offline import OfflineCatalog, scratch_cursor

    target_rows = [{**(derived(target) if derived else {}), TARGET.name: target} for target in targets]
    sides = {"targets": pa.Table.from_pylist(target_rows), "sources": pa.table({SOURCE.name: sources})}
    tables = {
        full_name(name): Table(name, tuple(Column(column, pa.string()) for column in rows.column_names))
        for name, rows in sides.items()
    }
    query = build.select([TARGET, build.call("collect_list", SOURCE)], "targets", condition, [TARGET])
    with scratch_cursor() as cursor, suppress(duckdb.Error, InputError):
        for name, rows in sides.items():
            cursor.register(name, rows)
        query = query.join(build.relation("sources", "s"), join_type="cross")
        return cursor.execute(
            OfflineCatalog(tables.__getitem__, timezone).translate(query, "A filter").sql
        ).fetchall()
    return None


def _filters(reference: exp.Expr, column: str, visited: set[str]) -> list[exp.Expr]:
    """Return the generalized conditions that limit `column` of this table reference."""
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    filters = []
    for condition in conditions_on(select, reference) if select and alias not in visited else ():
        used = list(condition.find_all(exp.Column))
        on_column = [c for c in used if c.name.lower() == column.lower() and c.table.lower() in ("", alias)]
        if not on_column or not _is_plain(condition):
            continue
        if len(on_column) == len(used):
            filters.append(generalize(condition))
        elif isinstance(condition, exp.EQ) and all(
            isinstance(c, exp.Column) for c in condition.iter_expressions()
        ):
            # A table that is joined on its partition column inherits the other table's filters.
            other = next(c for c in used if c is not on_column[0])
            for joined in relations_of(select):
                if joined.alias_or_name.lower() == other.table.lower():
                    filters += _filters(joined, other.name, visited | {alias})
    if (
        select
        and not visited
        and isinstance(select.parent, exp.Subquery)
        and (name := _outer_name(select, alias, column))
    ):
        filters += (
            _filters(select.parent, name, set())
            if select.parent in relations_of(select.parent_select)
            else []
        )
    return filters


def _hour_filters(reference: exp.Table, day: str, hour: str) -> Iterator[exp.Expr]:
    """Yield the generalized conditions on the column `hour`, alone or together with `day`."""
    for condition in _filters(reference, hour, set()):
        yield condition.transform(lambda node: SOURCE_HOUR.copy() if node == SOURCE else node)
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    for condition in conditions_on(select, reference) if select else ():
        used = {(c.table.lower() or alias, c.name.lower()) for c in condition.find_all(exp.Column)}
        if used == {(alias, day.lower()), (alias, hour.lower())} and _is_plain(condition):
            yield generalize(condition, hour)


def _is_plain(condition: exp.Expr) -> bool:
    calls = (call.name.lower() for call in condition.find_all(exp.Anonymous))
    return not (condition.find(exp.Query, *_NULL_TOLERANT) or set(calls) & _NULL_TOLERANT_CALLS)


def _outer_name(select: exp.Select, alias: str, column: str) -> str | None:
    """Return the column's name outside the subquery, if a filter there has the same effect as one inside."""
    joins = select.args.get("joins") or ()
    if select.args.get("limit") or select.find(exp.Window, exp.GroupingSets, exp.Rollup, exp.Cube):
        return None
    for output in select.expressions:
        value = output.unalias()
        if value.is_star and not joins:
            return column
        if isinstance(value, exp.Column) and (value.name.lower(), value.table.lower() or alias) == (
            column.lower(),
            alias,
        ):
            return (
                None
                if any(j.side and (j.side != "LEFT" or j.this.alias_or_name.lower() == alias) for j in joins)
                else output.alias_or_name
            )
    return None


def relations_of(select: exp.Expr | None) -> list[exp.Expr]:
    """Return the tables and subqueries after FROM and JOIN."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    return [clause.this for clause in clauses if clause]


def conditions_on(select: exp.Select, reference: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the conditions that a row of `reference` must meet to affect the result."""
    where = select.args.get("where")
    clauses = [where.this] if where else []
    for join in select.args.get("joins") or ():
        if join.args.get("on") and (not join.side or (join.side == "LEFT" and join.this is reference)):
            clauses.append(join.args["on"])
    for clause in reversed(clauses):
        yield from split_conjuncts(clause)


def generalize(condition: exp.Expr, hour: str = "") -> exp.Expr:
    """Rewrite a condition on a partition column and ANY_PARTITION as one on SOURCE and TARGET."""

    def substitute(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            return (SOURCE_HOUR if node.name.lower() == hour.lower() else SOURCE).copy()
        if not (isinstance(node, exp.Literal) and node.is_string and ANY_PARTITION in node.this):
            return node
        targets = dict(zip((ANY_PARTITION, ANY_DAY, ANY_HOUR), (TARGET, *day_and_hour(TARGET)), strict=True))
        texts = filter(None, PLACEHOLDERS.split(node.this))
        parts = [targets[text].copy() if text in targets else build.literal(text) for text in texts]
        return build.call("concat", *parts) if len(parts) > 1 else parts[0]

    if is_native(condition):
        condition = parse_user_expression(condition.sql("hive"), "A filter")
    general = condition.transform(substitute)
    return (
        SAME
        if general in (SAME, TARGET.eq(SOURCE), exp.In(this=SOURCE.copy(), expressions=[TARGET.copy()]))
        else general
    )


def derived_column(name: str) -> str:
    """Return the name under which a script's derived date stands in a condition."""
    return f"sqlkit_date_{name}"


def filters_by_date(query: exp.Query, table: str) -> bool:
    """Return whether each use of a table picks its rows by a date, so that later writes do not show."""

    def picks_by_date(condition: exp.Expr, alias: str) -> bool:
        columns = list(condition.find_all(exp.Column))
        has_date = any(
            is_derived(node) or (node.is_string and ANY_PARTITION in node.name) for node in condition.walk()
        )
        is_range = (
            isinstance(condition, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between) and len(columns) > 1
        )
        return (has_date or is_range) and any(column.table.lower() in ("", alias) for column in columns)

    return all(
        reference.parent_select
        and any(
            picks_by_date(condition, reference.alias_or_name.lower())
            for condition in conditions_on(reference.parent_select, reference)
        )
        for reference in table_references(query)
        if full_name(reference) == table
    )


def is_derived(node: exp.Expr) -> bool:
    return isinstance(node, exp.Var) and node.name.startswith(derived_column(""))


def on_labels(condition: exp.Expr, table: Table) -> exp.Expr:
    """Rewrite a condition on the period columns of a source as one on its labels."""
    columns = PeriodColumns.of(table)
    values = {}
    texts = day_and_hour(SOURCE) if columns.has_hour else [SOURCE]
    for part, text, column in zip(
        (SOURCE, SOURCE_HOUR), texts, map(table.column, columns.names), strict=False
    ):
        # With its column's type, 9 is less than 10.
        values[part.name] = (
            text if pa.types.is_string(column.type) else build.typed(text.copy(), column).unalias()
        )

    def on_label(node: exp.Expr) -> exp.Expr:
        return values[node.name].copy() if node in (SOURCE, SOURCE_HOUR) else node

    parts = condition.flatten() if isinstance(condition, exp.Or) else [condition]
    return exp.or_(*(p if p == SAME and not columns.has_hour else p.transform(on_label) for p in parts))
