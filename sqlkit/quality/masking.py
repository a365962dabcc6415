"""Sensitive columns, as people may see them."""

from collections.abc import Iterable

import pyarrow as pa

from sqlkit.sql.tables import Table

SENSITIVE = "sqlkit.sensitive.columns"
MASK = "••••••"


def sensitive_columns(table: Table) -> list[str]:
    """A misspelt name is an error: it would leave the column bare."""
    listed = (name.strip() for name in table.properties.get(SENSITIVE, "").split(","))
    return [table.column(name).name for name in listed if name]


def masked(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    """Only whether a value is NULL stays visible."""
    hidden = {name.lower() for name in names}
    for index, name in enumerate(rows.column_names):
        if name.lower() in hidden:
            cells = [MASK if filled else None for filled in rows[index].is_valid().to_pylist()]
            rows = rows.set_column(index, name, pa.array(cells, pa.string()))
    return rows
