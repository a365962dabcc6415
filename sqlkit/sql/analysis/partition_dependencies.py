"""Which partitions of a source a SELECT reads for each partition that it builds."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_references
from sqlkit.sql.parsing.user_sql import is_native, parse_user_expression
from sqlkit.sql.tables import Column, Table, full_name

# Bound in place of the partition that is built, since a parameter may stand inside a string.
ANY_PARTITION = "\x01"
SOURCE, TARGET = build.column("source"), build.column("target")
SAME = SOURCE.eq(TARGET)
# These can be true of the NULLs of an outer join, and then depend on every row.
_NULL_TOLERANT = (exp.Is, exp.Coalesce, exp.Case, exp.If, exp.NullSafeEQ, exp.NullSafeNEQ)
_NULL_TOLERANT_CALLS = (
    "coalesce",
    "nvl",
    "nvl2",
    "ifnull",
    "isnull",
    "isnotnull",
    "concat_ws",
    "size",
    "hash",
)


def dependency_condition(query: exp.Query, table: str, column: str) -> exp.Expr | None:
    """A condition on SOURCE and TARGET, from the filters beside each use of `table`. None is every one."""
    found = [_filters(r, column, set()) for r in table_references(query) if full_name(r) == table]
    if not found or not all(found):
        return None
    return exp.or_(*dict.fromkeys(exp.and_(*filters) for filters in found))


def sources_by_target(
    condition: exp.Expr | None, targets: Collection[str], sources: Collection[str], timezone: str = "UTC"
) -> dict[str, list[str]]:
    """The sources of each target. A condition that cannot be worked out here stands for all of them."""
    found: dict[str, set[str]] = {target: set() for target in targets}
    # Apart, each side of an OR is a join that takes no longer than its rows.
    for part in condition.flatten() if isinstance(condition, exp.Or) else [condition]:
        met = _meeting(part, list(targets), list(sources), timezone) if part else None
        if met is None:
            return dict.fromkeys(targets, sorted(sources))
        for target, labels in met:
            found[target].update(labels)
    return {target: sorted(labels) for target, labels in found.items()}


def _meeting(
    condition: exp.Expr, targets: Sequence[str], sources: Sequence[str], timezone: str
) -> list[tuple[str, list[str]]] | None:
    if condition == SAME or not (targets and sources):
        return [(label, [label]) for label in set(targets).intersection(sources)]
    import duckdb

    from sqlkit.sql.hiveql.offline import OfflineWarehouse, scratch

    sides = {"targets": pa.table({TARGET.name: targets}), "sources": pa.table({SOURCE.name: sources})}
    tables = {full_name(n): Table(n, (Column(t.column_names[0], pa.string()),)) for n, t in sides.items()}
    query = build.select([TARGET, build.call("collect_list", SOURCE)], "targets", condition, [TARGET])
    with scratch() as cursor, suppress(duckdb.Error, InputError):
        for name, rows in sides.items():
            cursor.register(name, rows)
        query = query.join(build.relation("sources", "s"), join_type="cross")
        return cursor.execute(
            OfflineWarehouse(tables.__getitem__, timezone).translate(query, "A filter").sql
        ).fetchall()
    return None


def _filters(reference: exp.Expr, column: str, seen: set[str]) -> list[exp.Expr]:
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    found = []
    for condition in conditions_on(select, reference) if select and alias not in seen else ():
        used = list(condition.find_all(exp.Column))
        ours = [c for c in used if c.name.lower() == column.lower() and c.table.lower() in ("", alias)]
        calls = (call.name.lower() for call in condition.find_all(exp.Anonymous))
        if not ours or condition.find(exp.Query, *_NULL_TOLERANT) or set(calls) & set(_NULL_TOLERANT_CALLS):
            continue
        if len(ours) == len(used):
            found.append(generalize(condition))
        elif isinstance(condition, exp.EQ) and all(
            isinstance(c, exp.Column) for c in condition.iter_expressions()
        ):
            # Joined on its partition column, a table is read as far as the other one is.
            other = next(c for c in used if c is not ours[0])
            for joined in relations_of(select):
                if joined.alias_or_name.lower() == other.table.lower():
                    found += _filters(joined, other.name, seen | {alias})
    if (
        select
        and not seen
        and isinstance(select.parent, exp.Subquery)
        and (name := _passed_on(select, alias, column))
    ):
        found += (
            _filters(select.parent, name, set())
            if select.parent in relations_of(select.parent_select)
            else []
        )
    return found


def _passed_on(select: exp.Select, alias: str, column: str) -> str | None:
    """The name under which a subquery gives the column, if a filter on that is as good as one within."""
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
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    return [clause.this for clause in clauses if clause]


def conditions_on(select: exp.Select, reference: exp.Expr) -> Iterator[exp.Expr]:
    """Those that every row of `reference` must meet to count."""
    where = select.args.get("where")
    clauses = [where.this] if where else []
    for join in select.args.get("joins") or ():
        if join.args.get("on") and (not join.side or (join.side == "LEFT" and join.this is reference)):
            clauses.append(join.args["on"])
    while clauses:
        clause = clauses.pop().unnest()
        if isinstance(clause, exp.And):
            clauses += [clause.left, clause.right]
        else:
            yield clause


def generalize(condition: exp.Expr) -> exp.Expr:
    def generic(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            return SOURCE.copy()
        if not (isinstance(node, exp.Literal) and node.is_string and ANY_PARTITION in node.this):
            return node
        pieces = [part for text in node.this.split(ANY_PARTITION) for part in (TARGET, build.literal(text))]
        parts = [piece.copy() for piece in pieces[1:] if piece.name]
        return build.call("concat", *parts) if len(parts) > 1 else parts[0]

    if is_native(condition):
        condition = parse_user_expression(condition.sql("hive"), "A filter")
    found = condition.transform(generic)
    return (
        SAME
        if found in (SAME, TARGET.eq(SOURCE), exp.In(this=SOURCE.copy(), expressions=[TARGET.copy()]))
        else found
    )
