"""Sensitive columns, as people may see them."""

from collections.abc import Iterable

import pyarrow as pa

from sqlkit.project.redaction import MASK

__all__ = ["MASK", "masked"]


def masked(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    """Only whether a value is NULL stays visible."""
    hidden = {name.lower() for name in names}
    for index, name in enumerate(rows.column_names):
        if name.lower() in hidden:
            cells = [MASK if filled else None for filled in rows[index].is_valid().to_pylist()]
            rows = rows.set_column(index, name, pa.array(cells, pa.string()))
    return rows
