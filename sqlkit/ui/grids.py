"""Grids of rows on a page. They show every digit that the warehouse holds."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from sqlkit.sql.types import format_type, hive_type, is_number
from sqlkit.ui import colours, layout, page_context
from sqlkit.ui.queries import count_rows

SHOWN_ROWS = 1_000
DOWNLOAD_ROWS = 2_000_000
# The browser holds numbers as doubles, so longer numbers are sent as text.
_MAX_EXACT_DIGITS = 15
_ROW_PIXELS = 33
Cell = tuple[int, str]
"""The index of a row, and the name of a column."""


def grid(
    rows: pa.Table, labels: Mapping[str, str] | None = None, max_rows: int = 12, **options: Any
) -> Cell | None:
    """Show values that the app has computed. NULL is blank, and every number has thousands separators.

    With `selectable`, return the selected cell. `shades` maps columns to an opacity for each row.
    """
    return _show(rows, labels or {}, max_rows, rows.column_names, placeholder="", **options)


def rows_grid(
    rows: pa.Table,
    labels: Mapping[str, str] | None = None,
    max_rows: int = 12,
    amounts: Collection[str] = (),
    **options: Any,
) -> Cell | None:
    """Show a table's rows, so that NULL, the empty string and spaces all look different.

    A whole number may be a year or an id, so it gets separators only if its column is in `amounts`.
    """
    for index, field in enumerate(rows.schema):
        if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
            texts = [None if text is None else display_text(text) for text in rows[index].to_pylist()]
            rows = rows.set_column(index, field.name, pa.array(texts, pa.string()))
    return _show(rows, labels or {}, max_rows, amounts, placeholder="NULL", **options)


def marked_grid(
    rows: Sequence[Mapping[str, str]],
    marks: Sequence[Mapping[str, str]],
    labels: Mapping[str, str],
    max_rows: int = 12,
    **options: Any,
) -> None:
    """Show rows of text with some cells highlighted. For each row, `marks` maps columns to colours."""
    frame = pd.DataFrame(rows)
    styles = pd.DataFrame(
        {
            name: f"background-color: {colours.tint(row[name])}" if name in row else ""
            for name in frame.columns
        }
        for row in marks
    )
    config = {name: st.column_config.TextColumn(labels.get(name, name)) for name in frame.columns}
    config.update(options.pop("column_config", {}))
    styled = frame.style.apply(lambda _: styles, axis=None)
    st.dataframe(styled, column_config=config, **_size(len(rows), max_rows), **options)


def query_grid(
    query: exp.Select,
    labels: Mapping[str, str],
    file_name: str,
    formatters: Mapping[str, Callable[[object], object]] | None = None,
    amounts: Collection[str] = (),
    selectable: bool = False,
) -> tuple[dict[str, Any], str] | None:
    """Show a query's first rows, its row count, and buttons that download all rows.

    With `selectable`, return the selected cell's row and the name of its column.
    """
    rows = page_context.fetch(query.limit(SHOWN_ROWS))
    count = count_rows(page_context.fetch, query) if rows.num_rows == SHOWN_ROWS else rows.num_rows
    workspace = page_context.workspace()

    def download_button(file_type: str, write: Callable[[pa.Table], bytes], limit: int) -> None:
        layout.download_button(
            file_type,
            lambda: write(workspace.fetch(query)),
            f"{file_name}.{file_type.lower()}",
            disabled=count > limit,
            help=f"The limit is {limit:,} rows; choose fewer." if count > limit else None,
        )

    with st.container(horizontal=True, vertical_alignment="center"):
        truncated = f"The first {rows.num_rows:,} of {count:,} rows; a download has all of them."
        st.caption(truncated if count > rows.num_rows else f"All {count:,} rows.")
        download_button("CSV", exports.csv_download, DOWNLOAD_ROWS)
        download_button("xlsx", exports.xlsx_download, exports.SHEET_ROWS)
    for name, formatter in (formatters or {}).items():
        cells = [None if value is None else str(formatter(value)) for value in rows[name].to_pylist()]
        rows = rows.set_column(rows.column_names.index(name), name, pa.array(cells, pa.string()))
    cell = rows_grid(rows, labels, amounts=amounts, selectable=selectable)
    return cell and (rows.slice(cell[0], 1).to_pylist()[0], cell[1])


def right_aligned(names: Iterable[str]) -> dict[str, Any]:
    """Return the `column_config` for columns of numbers that are already formatted as text."""
    return {name: st.column_config.TextColumn(name, alignment="right") for name in names}


def _show(
    rows: pa.Table,
    labels: Mapping[str, str],
    max_rows: int,
    amounts: Collection[str],
    selectable: bool = False,
    shades: Mapping[str, Sequence[float]] | None = None,
    **options: Any,
) -> Cell | None:
    columns, config = {}, {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        label = labels.get(name, name)
        columns[name], config[name] = (
            _number_column(column, label, name in amounts)
            if is_number(column.type)
            else _text_column(column, label)
        )
    config.update(options.pop("column_config", {}))
    data = pa.table(columns)
    if shades:
        styles = {
            name: [f"background-color: {colours.tint(colours.MAIN, a)}" for a in alphas]
            for name, alphas in shades.items()
        }
        data = data.to_pandas().style.apply(lambda column: styles[column.name], subset=list(styles))
    if selectable:
        # Without a key, other rows make another widget, so a selection never points into them.
        options.update(on_select="rerun", selection_mode="single-cell")
    state: Any = st.dataframe(data, column_config=config, **_size(rows.num_rows, max_rows), **options)
    return next(((row, name) for row, name in state.selection.cells), None) if selectable else None


def _size(row_count: int, max_rows: int) -> dict[str, Any]:
    height = "content" if row_count <= max_rows else (max_rows + 1) * _ROW_PIXELS
    return {"hide_index": True, "row_height": _ROW_PIXELS, "height": height}


def _number_column(column: pa.ChunkedArray, label: str, is_amount: bool) -> tuple[pa.Array, Any]:
    """Return the cells and the Streamlit configuration of a column of numbers."""
    values = shortest_floats(column).to_pylist()
    exact = [Decimal(str(value)) for value in values if value is not None]
    has_fractions = getattr(column.type, "scale", 0) > 0 or any(v != v.to_integral() for v in exact)
    comma = "," if is_amount or has_fractions else ""
    if all(value.is_finite() for value in exact):
        trimmed = [value.normalize() for value in exact] if pa.types.is_floating(column.type) else exact
        decimals = max([0, *(-int(value.as_tuple().exponent) for value in trimmed)])
        if decimals + max([0, *(value.adjusted() + 1 for value in exact)]) <= _MAX_EXACT_DIGITS:
            numbers = pa.array([None if value is None else float(value) for value in values], pa.float64())
            return numbers, st.column_config.NumberColumn(
                label, format=f"%{comma}.{decimals}f", alignment="right"
            )
    texts = pa.array([None if value is None else f"{value:{comma}}" for value in values], pa.string())
    return texts, st.column_config.TextColumn(label, alignment="right")


def _text_column(column: pa.ChunkedArray, label: str) -> tuple[pa.Array, Any]:
    type_hint = None
    if pa.types.is_nested(column.type):
        type_hint = f"`{format_type(hive_type(column.type)).replace('`', '')}`"
    cells = pa.array(cell_texts(column, spaced=True), pa.string())
    return cells, st.column_config.TextColumn(label, help=type_hint)
