"""Find the sensitive columns (columns.py), and keep their values from viewers' queries (sources.py)."""

from collections.abc import Iterable

import pyarrow as pa

from sqlkit.project.redaction import MASK

__all__ = ["MASK", "mask_columns"]


def mask_columns(rows: pa.Table, names: Iterable[str]) -> pa.Table:
    """Return `rows` with `MASK` for each value of these columns. A NULL stays NULL."""
    hidden = {name.lower() for name in names}
    for index, name in enumerate(rows.column_names):
        if name.lower() in hidden:
            cells = [MASK if is_valid else None for is_valid in rows[index].is_valid().to_pylist()]
            rows = rows.set_column(index, name, pa.array(cells, pa.string()))
    return rows
