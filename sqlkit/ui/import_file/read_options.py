"""The fields that say how to read an uploaded file, and a preview of its first rows."""

from collections.abc import Mapping
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import pyarrow as pa
import streamlit as st

from sqlkit.errors import InputError
from sqlkit.output.exports import as_text, unique_names
from sqlkit.output.text import pluralize
from sqlkit.readers import ReadOptions
from sqlkit.readers.headers import HEADER_ROWS
from sqlkit.readers.proposals.parsed_file import ParsedFile, parse, sheet_names
from sqlkit.sql.tables import Column
from sqlkit.ui import formatting, grids, layout
from sqlkit.ui.import_file.upload import Upload, reader_message

_SHOWN_ROWS = 100
_MAX_WARNINGS = 5
_DELIMITERS = {"Automatic": None, "Comma": ",", "Tab": "\t", "Semicolon": ";", "Bar |": "|", "Space": " "}
_DELIMITERS["Hive's \\001"] = "\x01"
_ENCODINGS = {
    "UTF-8": "utf-8",
    "GB18030 (GBK)": "gb18030",
    "Big5": "big5",
    "Shift JIS": "cp932",
    "Western (1252)": "cp1252",
    "UTF-16": "utf-16",
}
_HEADERS = {"Automatic": None, "None": 0, **{f"Line {line}": line for line in range(1, HEADER_ROWS + 1)}}
_DECIMAL_MARKS = {"Automatic": None, "Point: 1.5": ".", "Comma: 1,5": ","}
_DATE_ORDERS = {"Automatic": None, "Day first": True, "Month first": False}
_FOOTERS = {"Automatic": None, "None": 0, **{f"Last {count}": count for count in range(1, 51)}}
_QUOTES = {"Automatic": None, "Enclose cells": True, "Are text": False}
_EMPTY = "(empty)"
_NULL_MARKERS = (_EMPTY, "NULL", "NA", "N/A", "#N/A", "None", "-", "--")


def show(upload: Upload) -> ParsedFile | None:
    """Show the fields and the preview. Return the parsed file, or None if it cannot be read this way."""
    fields = st.container(horizontal=True)

    def choose(label: str, options: Mapping[str, Any], **style: Any) -> Any:
        # The fields are hidden while a run is shown, so they need `persist_state`.
        key = f"import_{label}_{upload.key}"
        chosen = fields.selectbox(label, list(options), key=key, width=160, persist_state="page", **style)
        return options.get(chosen, chosen)

    encoding = choose("Encoding", _ENCODINGS, accept_new_options=True, help="Choose one, or type its name.")
    delimiter = choose("Delimiter", _DELIMITERS, accept_new_options=True, help="Choose one, or type it.")
    header_line, decimal = choose("Header", _HEADERS), choose("Decimal mark", _DECIMAL_MARKS)
    day_first = choose("Dates", _DATE_ORDERS)
    footer, quotes = choose("Footer", _FOOTERS), choose("Quotes", _QUOTES)
    time_zone = choose("Time zone", _time_zones(), help="Times that have an offset are converted to it.")
    null_markers = fields.multiselect(
        "Means NULL",
        _NULL_MARKERS,
        key=f"import_nulls_{upload.key}",
        help="Choose or type the texts that mean NULL, in every column.",
        placeholder="Automatic",
        accept_new_options=True,
        width=336,
        persist_state="page",
    )
    sheets, sheet = upload.memoize("sheets", None, lambda: upload.read(sheet_names)), None
    if len(sheets) > 1:
        sheet = choose("Sheet", {"Automatic": None, **{name: name for name in sheets}})
    try:
        options = ReadOptions(
            encoding=encoding,
            header=header_line != 0,
            day_first=day_first,
            decimal=decimal,
            sheet=sheet,
            delimiter=delimiter,
            header_line=header_line or None,
            null=tuple("" if marker == _EMPTY else marker for marker in null_markers) or None,
            quotes=quotes,
            skip_footer=footer,
            time_zone=time_zone,
        )
        parsed = upload.memoize("parsed", options, lambda: upload.read(lambda path: parse(path, options)))
    except InputError as error:
        hint = " The workbook has other sheets: choose one above." if len(sheets) > 1 else ""
        layout.error(reader_message(error) + hint)
        return None
    _show_preview(parsed)
    return parsed


@cache
def _time_zones() -> dict[str, str | None]:
    return {"As written": None, **{name: name for name in sorted(available_timezones())}}


def _show_preview(parsed: ParsedFile) -> None:
    cells = parsed.cells
    summary = [pluralize(cells.count, "row"), pluralize(len(parsed.headings), "column")]
    if delimiter := next((name for name, d in _DELIMITERS.items() if d == cells.delimiter), cells.delimiter):
        summary.append(f"delimiter: {delimiter}")
    elif cells.workbook:
        summary.append(f"sheet: {cells.sheet}")
    if cells.count > _SHOWN_ROWS:
        summary.append(f"the first {_SHOWN_ROWS} are shown")
    layout.section(cells.name, " · ".join(summary))
    with st.spinner("Checking the values"):
        warnings = parsed.doubts
    for warning in warnings[:_MAX_WARNINGS]:
        layout.warning(reader_message(warning))
    for note in cells.notes:
        st.caption(formatting.escape(reader_message(note)))
    texts = [pa.array(list(map(_format_cell, column)), pa.string()) for column in parsed.top(_SHOWN_ROWS)]
    names = unique_names(parsed.headings)
    types = [Column("", guess.type).formatted_type.partition("<")[0] for guess in parsed.guesses]
    labels = {n: f"{heading} · {t}" for n, heading, t in zip(names, parsed.headings, types, strict=True)}
    grids.grid(pa.table(texts, names), labels, max_rows=6)


def _format_cell(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # JSON can hold a lone surrogate, which Arrow rejects.
    return None if value is None else as_text(value).encode(errors="replace").decode()
