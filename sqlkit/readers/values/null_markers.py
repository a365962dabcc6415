"""Detect the texts that a file uses for a missing value, such as NULL, N/A or a dash."""

from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.output.text import join_names
from sqlkit.project.redaction import redacting_only
from sqlkit.readers.cells import BadValue, Cells, first_true, null_where, quote_value
from sqlkit.readers.evidence import Evidence, Facts, flags
from sqlkit.readers.values import convert, times
from sqlkit.sql.tables import Column, Table
from sqlkit.sql.types import is_number

NULL_WORDS = (
    *("NULL", "null", "Null", "(null)", "(NULL)", "[NULL]", "<null>", "None", "none", "NONE", "nil", "NIL"),
    *("NA", "N/A", "n/a", "N/a", "N.A.", "n.a.", "n.d.", "#N/A", "<NA>", "NaT", "NaN", "nan"),
    *("undefined", "(blank)", "\\N"),
)
MARKERS = (
    *NULL_WORDS,
    "-",
    "--",
    "---",
    "–",
    "—",
    "——",
    "－",
    ".",
    "..",
    "...",
    "…",
    ":",
    "/",
    "?",
    "无",
    "暂无",
)
_NOT_A_NUMBER = ("NaN", "nan")
_ZERO_DATES = ("0000-00-00", "0000-00-00 00:00:00")


def replace_null_markers(
    contents: dict[str, Any], table: Table, cells: Cells, named: Sequence[str] | None
) -> tuple[dict[str, Any], list[str]]:
    """Replace the NULL markers in the columns. Return the columns, and notes on what was replaced.

    A marker in a number, date or boolean column cannot be a value. That proves what the file means by it, so
    it is NULL in the text columns too. `named` are the markers from --null, which replace that inference.
    """
    contents, proven, notes = dict(contents), dict[str, list[str]](), []
    columns = [column for column in table.columns if column.name in contents]
    for column in columns:
        if markers := _markers_for_column(column, table, cells):
            try:
                contents[column.name], replaced = replace_markers_for_type(
                    contents[column.name], column.type, markers, named or (), cells.part.values, column.name
                )
            except BadValue as bad:
                raise cells.value_error(bad, column.name) from bad
            for marker in replaced:
                proven.setdefault(marker, []).append(column.name)
    notes += [f"read {m!r} as NULL in {join_names(names)}." for m, names in proven.items() if m]
    in_file = cells.part.values.merge("markers", dict.fromkeys(proven))
    everywhere = [m for m in in_file if m not in _ZERO_DATES] if named is None else named
    for column in columns:
        if named is None and column.name in table.partition_by:
            continue
        if everywhere:
            contents[column.name], replaced = _replace_markers(contents[column.name], everywhere)
            if named is None and (words := [repr(marker) for marker in replaced if marker]):
                notes.append(
                    f"in {column.name}, read {join_names(words)} as NULL too. "
                    "If that is text, give --null ''."
                )
        if named is None and not cells.typed and pa.types.is_string(column.type):
            text = convert.text_values(contents[column.name])
            if (index := first_true(pc.is_in(text, pa.array(NULL_WORDS)))) is not None:
                with redacting_only(column.name):
                    word = quote_value(text[index].as_py())
                notes.append(f"in {column.name}, {word} is text. If it means NULL, name it with --null.")
    return contents, notes


def replace_markers_for_type(
    content: Any,
    kind: pa.DataType,
    markers: Collection[str],
    named: Sequence[str],
    evidence: Evidence | None = None,
    name: str = "",
) -> tuple[Any, list[str]]:
    """Replace the markers in a column that is not text. Return the column and the markers that it had."""
    cleaned, replaced = _replace_markers(content, [*markers, *named])
    if "-" not in named and is_number(kind):
        _refuse_accounting_zero(content, "-" in replaced, evidence or Evidence(), name)
    return cleaned, replaced


def markers_for(kind: pa.DataType) -> list[str]:
    """Return the markers that cannot be a value of this type."""
    if pa.types.is_floating(kind):
        return [marker for marker in MARKERS if marker not in _NOT_A_NUMBER]
    if pa.types.is_nested(kind):
        # Any other marker could be an item of the collection.
        return ["NULL", "null"]
    return list(MARKERS) if is_number(kind) or pa.types.is_boolean(kind) else [*MARKERS, *_ZERO_DATES]


def _markers_for_column(column: Column, table: Table, cells: Cells) -> list[str]:
    if pa.types.is_string(column.type) and column.name.lower() in times.time_columns(table):
        # Such a column keeps unreadable text, including zero dates, and can hold the empty string.
        return list(MARKERS)
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        return []
    return markers_for(column.type) + [""] * cells.quoted


def _replace_markers(content: Any, markers: Sequence[str]) -> tuple[Any, list[str]]:
    if isinstance(content, list):
        wanted = set(markers)
        keys = [key if (key := _marker_text(value)) in wanted else None for value in content]
        if not (replaced := [key for key in dict.fromkeys(keys) if key is not None]):
            return content, []
        return [value if key is None else None for value, key in zip(content, keys, strict=True)], replaced
    if pa.types.is_dictionary(content.type):
        content = content.dictionary_decode()
    if pa.types.is_nested(content.type) or not (_is_text(content.type) or _any_number(markers)):
        return content, []
    text = content.cast(pa.string(), safe=False)
    trimmed = pc.utf8_trim_whitespace(text)
    marked = pc.is_in(trimmed, pa.array([marker for marker in markers if marker], pa.string()))
    if "" in markers:
        marked = pc.or_(marked, pc.equal(text, "").fill_null(False))
    return null_where(marked, content), trimmed.filter(marked).unique().to_pylist()


def _marker_text(value: object) -> str | None:
    if isinstance(value, str):
        return value.strip() or value
    return str(value).removesuffix(".0") if type(value) in (int, float) and value == value else None


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _any_number(markers: Sequence[str]) -> bool:
    return any(marker.lstrip("-").replace(".", "").isdigit() for marker in markers)


def _refuse_accounting_zero(content: Any, has_dash: bool, evidence: Evidence, name: str) -> None:
    """Refuse a dash that may be 0. Excel's accounting format shows 0 as a padded dash, and -5 as (5)."""

    def has(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(convert.text_values(content), pattern)).as_py())

    def find() -> Facts:
        return flags(accounting=has(r"^ +- +$|^\s*\(\d.*\)\s*$"), zero=has(r"^\s*0([.,]0+)?\s*$"))

    in_file = evidence.gather(("accounting", name), find, has_dash)
    if has_dash and "accounting" in in_file and "zero" not in in_file:
        raise BadValue(
            pc.index(pc.utf8_trim_whitespace(convert.text_values(content)), "-").as_py(),
            "'-' could be zero, as accountants write it, or no value.",
            "Write 0 for zero. If it means NULL, name it with --null.",
        )
