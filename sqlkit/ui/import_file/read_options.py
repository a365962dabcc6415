"""The upload, how to read it, and its first rows."""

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
from sqlkit.ui import grids, layout, url_widgets
from sqlkit.ui.import_file.upload import Upload, worded

_SHOWN_ROWS = 100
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
_MARKS = {"Automatic": None, "Point: 1.5": ".", "Comma: 1,5": ","}
_ORDERS = {"Automatic": None, "Day first": True, "Month first": False}
_FOOTERS = {"Automatic": None, "None": 0, **{f"Last {count}": count for count in range(1, 51)}}
_QUOTES = {"Automatic": None, "Enclose cells": True, "Are text": False}
_EMPTY = "(empty)"
_NULLS = (_EMPTY, "NULL", "NA", "N/A", "#N/A", "None", "-", "--")


def upload() -> Upload | None:
    file = st.file_uploader(
        "File", label_visibility="collapsed", on_change=url_widgets.set_params, kwargs={"run": None}
    )
    known = st.session_state.get("import")
    st.session_state["import"] = file and (known if known and known.key == file.file_id else Upload(file))
    return st.session_state["import"]


def show(upload: Upload) -> ParsedFile | None:
    fields = st.container(horizontal=True)

    def choose(label: str, options: Mapping[str, Any], **more: Any) -> Any:
        # The fields are off the page while a run is shown.
        key = f"import_{label}_{upload.key}"
        chosen = fields.selectbox(label, list(options), key=key, width=160, persist_state="page", **more)
        return options.get(chosen, chosen)

    encoding = choose("Encoding", _ENCODINGS, accept_new_options=True, help="Choose one, or type its name.")
    delimiter = choose("Delimiter", _DELIMITERS, accept_new_options=True, help="Choose one, or type it.")
    line, decimal, day_first = (
        choose("Header", _HEADERS),
        choose("Decimal mark", _MARKS),
        choose("Dates", _ORDERS),
    )
    footer, quotes = choose("Footer", _FOOTERS), choose("Quotes", _QUOTES)
    zone = choose("Time zone", _zones(), help="Times that have an offset are converted to it.")
    nulls = fields.multiselect(
        "Means NULL",
        _NULLS,
        key=f"import_nulls_{upload.key}",
        help="Choose or type what stands for no value, in every column.",
        placeholder="Automatic",
        accept_new_options=True,
        width=336,
        persist_state="page",
    )
    sheets = upload.remembered("sheets", None, lambda: upload.read(sheet_names))
    sheet = (
        choose("Sheet", {"Automatic": None, **{name: name for name in sheets}}) if len(sheets) > 1 else None
    )
    try:
        options = ReadOptions(
            encoding,
            line != 0,
            {},
            day_first,
            decimal,
            sheet,
            delimiter,
            line or None,
            null=tuple("" if each == _EMPTY else each for each in nulls) or None,
            quotes=quotes,
            skip_footer=footer,
            time_zone=zone,
        )
        parsed = upload.remembered("parsed", options, lambda: upload.read(lambda path: parse(path, options)))
    except InputError as error:
        others = " The workbook has other sheets: choose one above." * (len(sheets) > 1)
        st.error(worded(error) + others, icon=":material/error:")
        return None
    _show_rows(parsed)
    return parsed


@cache
def _zones() -> dict[str, str | None]:
    return {"As written": None, **{name: name for name in sorted(available_timezones())}}


def _show_rows(parsed: ParsedFile) -> None:
    cells = parsed.cells
    facts = [pluralize(cells.count, "row"), pluralize(len(parsed.headings), "column")]
    named = next((name for name, mark in _DELIMITERS.items() if mark == cells.delimiter), cells.delimiter)
    facts += [f"delimiter: {named}"] if named else [f"sheet: {cells.sheet}"] * cells.workbook
    facts += [f"the first {_SHOWN_ROWS} are shown"] * (cells.count > _SHOWN_ROWS)
    layout.section(cells.name, " · ".join(facts))
    with st.spinner("Looking at the values"):
        doubts = parsed.doubts
    for doubt in doubts[:5]:
        st.warning(worded(doubt), icon=":material/warning:")
    for note in cells.notes:
        st.caption(worded(note))
    texts = [pa.array(list(map(_as_written, column)), pa.string()) for column in parsed.top(_SHOWN_ROWS)]
    names = unique_names(parsed.headings)
    kinds = [Column("", guess.type).formatted_type.partition("<")[0] for guess in parsed.guesses]
    labels = {n: f"{h} · {kind}" for n, h, kind in zip(names, parsed.headings, kinds, strict=True)}
    grids.grid(pa.table(texts, names), labels, max_rows=6)


def _as_written(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else as_text(value).encode(errors="replace").decode()
