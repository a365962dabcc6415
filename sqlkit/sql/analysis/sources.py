"""Find which tables a query reads, and which of their partitions."""

from collections.abc import Iterator

from sqlglot import exp

from sqlkit.sql.parsing.user_sql import is_native
from sqlkit.sql.tables import Table, full_name

_FILTERS = (exp.EQ, exp.In, exp.Between, exp.GT, exp.GTE, exp.LT, exp.LTE)


def table_references(query: exp.Expr) -> Iterator[exp.Table]:
    """Yield the references to stored tables, leaving out those to the query's own CTEs."""
    for table in query.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and not _is_cte_reference(table):
            yield table


def table_names(query: exp.Expr) -> set[str]:
    return {full_name(table) for table in table_references(query)}


def partition_filter(reference: exp.Table, table: Table) -> exp.Expr | None:
    """Return the WHERE conditions on `reference` that use only partition columns, if there are any."""
    select = reference.parent_select
    where = select.args.get("where") if select else None
    if not where:
        return None
    partition_columns = {name.lower() for name in table.partition_by}
    qualifiers = ("", reference.alias_or_name.lower())
    # The filter is stored as HiveQL, in which another dialect's calls could mean something else.
    unsafe = (exp.Query, exp.Func, exp.Div) if is_native(reference) else (exp.Query,)
    filters = []
    for condition in where.this.flatten() if isinstance(where.this, exp.And) else [where.this]:
        used = list(condition.find_all(exp.Column))
        if (
            isinstance(condition, _FILTERS)
            and used
            and not condition.find(*unsafe)
            and all(c.name.lower() in partition_columns and c.table.lower() in qualifiers for c in used)
        ):
            filters.append(condition.copy())
            for column in filters[-1].find_all(exp.Column):
                column.set("table", None)
                column.set("db", None)
    return exp.and_(*filters, copy=False) if filters else None


def split_conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    """Yield the conditions that AND joins, through any brackets."""
    pending = [condition] if condition else []
    while pending:
        part = pending.pop()
        if isinstance(part, exp.Paren | exp.And):
            pending += part.iter_expressions()
        else:
            yield part


def refers_to(table: exp.Table, cte: exp.Expr) -> bool:
    """Return whether `table` has the bare name of this CTE. The caller knows whether it is in scope."""
    return not table.db and table.name.lower() == cte.alias.lower()


def _is_cte_reference(table: exp.Table) -> bool:
    inner: exp.Expr = table
    while outer := inner.parent:
        if isinstance(outer, exp.With):
            # A CTE sees only the CTEs before it.
            ctes = outer.expressions if outer.recursive else outer.expressions[: inner.index]
        else:
            ctes = outer.ctes if isinstance(outer, exp.Query) and not isinstance(inner, exp.With) else []
        if any(refers_to(table, cte) for cte in ctes):
            return True
        inner = outer
    return False
