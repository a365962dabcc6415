"""Which partitions of a source a SELECT reads for each partition that it builds."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.sql import build
from sqlkit.sql.for_duckdb import rewrite_for_duckdb
from sqlkit.sql.render import render
from sqlkit.sql.sources import table_references
from sqlkit.sql.tables import full_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Bound in place of the partition that is built, since a parameter may stand inside a string.
ANY_PARTITION = "\x01"
SOURCE, TARGET = build.column("source"), build.column("target")
SAME = SOURCE.eq(TARGET)
# Hive compares text with dates and numbers as it comes; DuckDB must be told what SOURCE and TARGET are.
_READINGS = (("text", "text"), ("date", "text"), ("date", "date"), ("bigint", "bigint"))
# These can be true of the NULLs of an outer join, and then depend on every row.
_NULL_TOLERANT = (exp.Is, exp.Coalesce, exp.Case, exp.If, exp.NullSafeEQ, exp.NullSafeNEQ)


def reach(query: exp.Query, table: str, column: str) -> exp.Expr | None:
    """A condition on SOURCE and TARGET, from the filters beside each use of `table`. None is every one."""
    found = [_filters(r, column, set()) for r in table_references(query) if full_name(r) == table]
    if not found or not all(found):
        return None
    return exp.or_(*dict.fromkeys(exp.and_(*filters) for filters in found))


def pairs(
    condition: exp.Expr | None, targets: Collection[str], sources: Collection[str]
) -> dict[str, list[str]]:
    """The sources of each target. A condition that cannot be worked out here stands for all of them."""
    found: dict[str, set[str]] = {target: set() for target in targets}
    # Apart, each side of an OR is a join that takes no longer than its rows.
    for part in condition.flatten() if isinstance(condition, exp.Or) else [condition]:
        met = _meeting(part, list(targets), list(sources)) if part else None
        if met is None:
            return dict.fromkeys(targets, sorted(sources))
        for target, labels in met:
            found[target].update(labels)
    return {target: sorted(labels) for target, labels in found.items()}


def _meeting(
    condition: exp.Expr, targets: Sequence[str], sources: Sequence[str]
) -> list[tuple[str, list[str]]] | None:
    if condition == SAME or not (targets and sources):
        return [(label, [label]) for label in set(targets).intersection(sources)]
    import duckdb

    with _scratch().cursor() as db:
        db.register("targets", pa.table({TARGET.name: targets}))
        db.register("sources", pa.table({SOURCE.name: sources}))
        for kinds in _READINGS:
            with suppress(duckdb.Error, InputError):
                return db.execute(render(_joined(condition, *kinds), "duckdb")).fetchall()
    return None


@cache
def _scratch() -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config={"enable_external_access": False, "autoload_known_extensions": False})


def _joined(condition: exp.Expr, source_type: str, target_type: str) -> exp.Query:
    types = {SOURCE.name: source_type, TARGET.name: target_type}
    where = condition.transform(lambda n: exp.cast(n, types[n.name]) if isinstance(n, exp.Column) else n)
    query = build.select([TARGET, build.call("list", SOURCE)], exp.table_("targets"), where, [TARGET])
    rewrite_for_duckdb(query)
    return query.join(exp.table_("sources"), join_type="cross")


def _filters(reference: exp.Expr, column: str, seen: set[str]) -> list[exp.Expr]:
    select, alias = reference.parent_select, reference.alias_or_name.lower()
    found = []
    for condition in _conditions(select, reference) if select and alias not in seen else ():
        used = list(condition.find_all(exp.Column))
        ours = [c for c in used if c.name.lower() == column.lower() and c.table.lower() in ("", alias)]
        if not ours or condition.find(exp.Query, *_NULL_TOLERANT):
            continue
        if len(ours) == len(used):
            found.append(_general(condition))
        elif isinstance(condition, exp.EQ) and all(
            isinstance(c, exp.Column) for c in condition.iter_expressions()
        ):
            # Joined on its partition column, a table is read as far as the other one is.
            other = next(c for c in used if c is not ours[0])
            for joined in _relations(select):
                if joined.alias_or_name.lower() == other.table.lower():
                    found += _filters(joined, other.name, seen | {alias})
    if (
        select
        and not seen
        and isinstance(select.parent, exp.Subquery)
        and (name := _passed_on(select, alias, column))
    ):
        found += (
            _filters(select.parent, name, set()) if select.parent in _relations(select.parent_select) else []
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


def _relations(select: exp.Expr | None) -> list[exp.Expr]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())] if select else []
    return [clause.this for clause in clauses if clause]


def _conditions(select: exp.Select, reference: exp.Expr) -> Iterator[exp.Expr]:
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


def _general(condition: exp.Expr) -> exp.Expr:
    def general(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            return SOURCE.copy()
        if not (isinstance(node, exp.Literal) and node.is_string and ANY_PARTITION in node.this):
            return node
        pieces = [part for text in node.this.split(ANY_PARTITION) for part in (TARGET, build.literal(text))]
        parts = [piece.copy() for piece in pieces[1:] if piece.name]
        return exp.Concat(expressions=parts) if len(parts) > 1 else parts[0]

    found = condition.transform(general)
    return (
        SAME
        if found in (SAME, TARGET.eq(SOURCE), exp.In(this=SOURCE.copy(), expressions=[TARGET.copy()]))
        else found
    )
