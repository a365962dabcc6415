"""Tables on a page, with every digit that the warehouse has."""

from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa
import streamlit as st
from sqlglot import exp

from sqlkit.diff.display import display_text
from sqlkit.output import exports
from sqlkit.output.cells import cell_texts
from sqlkit.output.exports import shortest_floats
from sqlkit.sql.types import format_type, hive_type
from sqlkit.ui import colours, layout, page_context
from sqlkit.ui.queries import count_rows

SHOWN_ROWS = 1_000
DOWNLOAD_ROWS = 2_000_000
# The browser holds numbers as doubles.
_SAFE_DIGITS = 15
_ROW_PIXELS = 33


def grid(rows: pa.Table, labels: Mapping[str, str] | None = None, max_rows: int = 12, **more: Any) -> Any:
    """The app's own figures."""
    return _grid(rows, labels or {}, max_rows, rows.column_names, placeholder="", **more)


def rows_grid(
    rows: pa.Table,
    labels: Mapping[str, str] | None = None,
    max_rows: int = 12,
    amounts: Collection[str] = (),
    **more: Any,
) -> None:
    """A table's rows, in which NULL, the empty text and spaces can be told apart.

    A whole number may be a year or an id, so it gets no separators unless it is among `amounts`.
    """
    for place, field in enumerate(rows.schema):
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
            texts = [None if text is None else display_text(text) for text in rows[place].to_pylist()]
            rows = rows.set_column(place, field.name, pa.array(texts, pa.string()))
    _grid(rows, labels or {}, max_rows, amounts, placeholder="NULL", **more)


def marked_grid(
    rows: Sequence[Mapping[str, str]],
    marks: Sequence[Mapping[str, str]],
    labels: Mapping[str, str],
    max_rows: int = 12,
    **more: Any,
) -> None:
    """Rows of text. `marks` gives, for each row, the colours of the cells that stand out."""
    frame = pd.DataFrame(rows)
    styles = pd.DataFrame(
        [{name: f"background-color: {colours.tint(tone)}" for name, tone in row.items()} for row in marks],
        columns=frame.columns,
    ).fillna("")
    config = {name: st.column_config.TextColumn(labels.get(name, name)) for name in frame.columns}
    styled = frame.style.apply(lambda _: styles, axis=None)
    config.update(more.pop("column_config", {}))
    st.dataframe(styled, column_config=config, **_size(len(rows), max_rows), **more)


def query_grid(
    query: exp.Select,
    labels: Mapping[str, str],
    file_name: str,
    formatters: Mapping[str, Callable[[object], object]] | None = None,
    amounts: Collection[str] = (),
) -> None:
    """The first rows of a query, their count, and downloads of all of them."""
    rows = page_context.fetch(query.limit(SHOWN_ROWS))
    count = count_rows(page_context.fetch, query) if rows.num_rows == SHOWN_ROWS else rows.num_rows
    workspace = page_context.workspace()

    def offer(kind: str, write: Callable[[pa.Table], bytes], limit: int) -> None:
        layout.download_button(
            kind,
            lambda: write(workspace.fetch(query)),
            f"{file_name}.{kind.lower()}",
            disabled=count > limit,
            help=f"The limit is {limit:,} rows; choose fewer." if count > limit else None,
        )

    with st.container(horizontal=True, vertical_alignment="center"):
        cut = f"The first {rows.num_rows:,} of {count:,} rows; a download has all of them."
        st.caption(cut if count > rows.num_rows else f"All {count:,} rows.")
        offer("CSV", exports.csv_download, DOWNLOAD_ROWS)
        offer("xlsx", exports.xlsx_download, exports.SHEET_ROWS)
    for name, spell in (formatters or {}).items():
        cells = [None if value is None else str(spell(value)) for value in rows[name].to_pylist()]
        rows = rows.set_column(rows.column_names.index(name), name, pa.array(cells, pa.string()))
    rows_grid(rows, labels, amounts=amounts)


def _grid(
    rows: pa.Table, labels: Mapping[str, str], max_rows: int, amounts: Collection[str], **more: Any
) -> Any:
    columns, config = {}, {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        columns[name], config[name] = _displayed(column, labels.get(name, name), name in amounts)
    config.update(more.pop("column_config", {}))
    return st.dataframe(pa.table(columns), column_config=config, **_size(rows.num_rows, max_rows), **more)


def _size(row_count: int, max_rows: int) -> dict[str, Any]:
    height = "content" if row_count <= max_rows else (max_rows + 1) * _ROW_PIXELS
    return {"hide_index": True, "row_height": _ROW_PIXELS, "height": height}


def _displayed(column: pa.ChunkedArray, label: str, is_amount: bool) -> tuple[Any, Any]:
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        values = shortest_floats(column).to_pylist()
        exact = [Decimal(str(value)) for value in values if value is not None]
        has_fractions = getattr(kind, "scale", 0) > 0 or any(value != value.to_integral() for value in exact)
        comma = "," if is_amount or has_fractions else ""
        if all(value.is_finite() for value in exact):
            trimmed = [value.normalize() for value in exact] if pa.types.is_floating(kind) else exact
            places = max([0, *(-int(value.as_tuple().exponent) for value in trimmed)])
            if places + max([0, *(value.adjusted() + 1 for value in exact)]) <= _SAFE_DIGITS:
                numbers = pa.array(
                    [None if value is None else float(value) for value in values], pa.float64()
                )
                return numbers, st.column_config.NumberColumn(
                    label, format=f"%{comma}.{places}f", alignment="right"
                )
        texts = pa.array([None if value is None else f"{value:{comma}}" for value in values], pa.string())
        return texts, st.column_config.TextColumn(label, alignment="right")
    cells = pa.array(cell_texts(column, spaced=True), pa.string())
    if pa.types.is_nested(kind):
        return cells, st.column_config.TextColumn(
            label, help=f"`{format_type(hive_type(kind)).replace('`', '')}`"
        )
    return cells, st.column_config.TextColumn(label)
