"""Write rows as JSON, CSV, xlsx and Parquet, without losing digits."""

import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.sql.types import UNION_TAG

SHEET_ROWS = 1_048_575
_SHEET_DIGITS = 15
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# A diff holds its numbers as text. A negative one needs no guard: no spreadsheet runs it as a formula.
_NEGATIVE = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _records(rows: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in rows.to_batches(10_000):
        columns = map(shortest_floats, batch.columns)
        yield from zip(*(column.to_pylist(maps_as_pydicts="lossy") for column in columns), strict=True)


def shortest_floats(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Widen floats to doubles by their shortest digits, so that 0.3 does not become 0.30000001192092896."""
    return column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column


def json_value(value: Any) -> Any:
    """Convert a value to JSON's types. Decimals, times and non-finite floats become strings."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    if isinstance(value, date | time | timedelta):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict) and next(iter(value), None) == UNION_TAG:
        tag = value[UNION_TAG]
        return None if tag is None else {str(tag): json_value(value.get(f"field{tag}"))}
    if isinstance(value, dict):
        return {as_text(key): json_value(item) for key, item in value.items()}
    return [json_value(item) for item in value] if isinstance(value, list | tuple) else str(value)


def as_text(value: Any) -> str:
    value = json_value(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def json_lines(rows: pa.Table) -> Iterator[str]:
    """Yield the lines of one JSON array, with one object on each line."""
    names = unique_names(rows.column_names)
    yield "["
    for number, record in enumerate(_records(rows), 1):
        text = json.dumps(dict(zip(names, map(json_value, record), strict=True)), ensure_ascii=False)
        yield text if number == rows.num_rows else f"{text},"
    yield "]"


def csv_lines(rows: pa.Table, for_spreadsheet: bool = False) -> Iterator[str]:
    """Yield the lines of a CSV file. `for_spreadsheet` puts ' before text that would run as a formula.

    NULL is an empty cell and the empty string is `""`. Python's csv module cannot write that difference.
    """

    def cell(value: Any) -> str:
        if value is None:
            return ""
        text = as_text(value)
        if for_spreadsheet and isinstance(value, str) and text.startswith(_FORMULA_STARTS):
            text = text if _NEGATIVE.fullmatch(text) else f"'{text}"
        needs_quotes = text in ("", "\\N") or any(mark in text for mark in ',"\n\r')
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    yield ",".join(map(cell, rows.column_names))
    for record in _records(rows):
        yield ",".join(map(cell, record))


def csv_download(rows: pa.Table) -> bytes:
    # Without the byte-order mark, Excel misreads Chinese.
    return "".join(f"{line}\r\n" for line in csv_lines(rows, for_spreadsheet=True)).encode("utf-8-sig")


def xlsx_download(rows: pa.Table) -> bytes:
    import xlsxwriter

    if rows.num_rows > SHEET_ROWS:
        raise InputError(f"A sheet holds {SHEET_ROWS:,} rows, not {rows.num_rows:,}. Download CSV instead.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, rows.num_columns - 1, 16)
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        for column, name in enumerate(rows.column_names):
            sheet.write_string(0, column, name, book.add_format({"bold": True}))
        for line, record in enumerate(_records(rows), 1):
            for column, value in enumerate(record):
                if _is_excel_number(value):
                    sheet.write_number(line, column, float(value))
                elif type(value) is date and value.year > 1900:
                    sheet.write_datetime(line, column, value, day)
                elif value is not None:
                    sheet.write_string(line, column, as_text(value))
    return content.getvalue()


def parquet_download(rows: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    content = io.BytesIO()
    pq.write_table(rows.rename_columns(unique_names(rows.column_names)), content)
    return content.getvalue()


def _is_excel_number(value: Any) -> bool:
    """Return whether Excel can hold this value as a number. It would round one with more than 15 digits."""
    if isinstance(value, float):
        return math.isfinite(value)
    exact = isinstance(value, int | Decimal) and not isinstance(value, bool)
    return exact and len(Decimal(value).as_tuple().digits) <= _SHEET_DIGITS


def unique_names(names: Sequence[str]) -> list[str]:
    """Make repeated names unique by adding underscores."""
    unique: list[str] = []
    for name in names:
        while name in unique:
            name += "_"
        unique.append(name)
    return unique
