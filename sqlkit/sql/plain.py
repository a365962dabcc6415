"""Tell a query that means the same to Hive and to DuckDB, and so needs no translation."""

from collections.abc import Mapping

import pyarrow as pa
from sqlglot import exp

from sqlkit.sql.tables import Table, full_name

_CLAUSES = (
    exp.Select,
    exp.From,
    exp.Table,
    exp.Identifier,
    exp.Where,
    exp.And,
    exp.EQ,
    exp.Order,
    exp.Ordered,
)


def is_plain(query: exp.Query, tables: Mapping[str, Table]) -> bool:
    """It only picks and orders the rows of one table, by comparing strings."""
    read = list(query.find_all(exp.Table))
    if len(read) != 1 or not (table := tables.get(full_name(read[0]))):
        return False

    def is_harmless(node: exp.Expr) -> bool:
        compared = isinstance(node.parent, exp.EQ)
        if isinstance(node, exp.Column):
            column = table.find(node.name)
            if not column or column.declared or pa.types.is_nested(column.type):
                return False
            return pa.types.is_string(column.type) or isinstance(node.parent, exp.Select | exp.Ordered)
        return compared and node.is_string if isinstance(node, exp.Literal) else type(node) in _CLAUSES

    return all(map(is_harmless, query.walk())) and all(isinstance(each, exp.Column) for each in query.selects)
