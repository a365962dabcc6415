"""Detect the rows of a report that are not data: units, a footer, and totals that would double every sum."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, Cells, ValueStyle, quote_value
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import convert, null_markers
from sqlkit.sql.types import is_number

FOOTER_ROWS = 50
"""The longest footer that is detected without --skip-footer."""
_COMPARED_ROWS = 1_000
_TOTAL = (
    r"(?i)^\s*((grand|sub)?[ -]?totals?|sum|summe|gesamt(summe)?|"
    "[合总總小共][\\s\u3000]*[计計]|汇总|[一-鿿]{1,4}合计|合计[一-鿿]{1,2})[\\s:：]*$"
)
# These may also label a row of data, such as a company or a rollup's own total.
_LOOSE_TOTAL = re.compile(r"\s*(All\s*$|(?i:overall|(grand )?totals?\b|gesamtergebnis))")
_SCREEN_RULE = re.compile(r"[-=+]*[-=]\+[-=+]+")
_CAPTION = re.compile(r"：|: |[^\x00-\x7f]:")
_FOOTER_PHRASE = re.compile(
    r"""[#*\s]*(
        ((data\ )?sources?|notes?|quelle|time\ taken|(last\ )?updated|disclaimer|total\ (rows|records))\s*:
        | (report\ )?(generated|exported|printed|downloaded|prepared)(\s*:|\ (by|on|at|from|with)\b)
        | data\ from\ [\w\ ]+: | page\ \d+\ of\ \d+\s*$
        | © | copyright\ (©|\(c\)|\d) | end\ of\ (report|file|data)\W*$
        | \(?\d[\d,]*\ (rows?|row\(s\)|records?)(\)|\ (affected|selected|in\ set|returned)\b)
        | ((数据|资料)?来源|备?注|说明|(制表|填表|导出|打印)\w{0,2}|\w{0,2}提示|[合总]计)\s*[:：]
        | 共\s*\d+\s*[条笔行]
    ) | [-=_*\#]{4} | \#\s""",
    re.IGNORECASE | re.VERBOSE,
)
_PROSE = re.compile(r"[#*]|\D.*?(：|: |[^\x00-\x7f]:)|\D\S*( \S+){2}|[一-鿿]{6}")
_NUMBER_OR_DATE = re.compile(r"""[\s="']*[-+]?\d[\d\s.,/:年月日TZ+-]*["']?\s*""")
_UNIT = re.compile(
    r"(?i)\s*([(\[（]\D{1,20}[)\]）]|[$€£¥￥%‰]|usd|eur|cny|rmb|pcs|[km]?g|[ckm]?m|°[cf]|kwh?|[万亿千]?[元股手件个人吨])\s*"
)
_KEEP_ADVICE = "If every row is data, give --skip-footer 0."


def drop_non_data_rows(cells: Cells, options: ReadOptions, uneven: Mapping[int, InputError]) -> Cells:
    """Drop the rows that are certainly not data, with a note on each.

    `uneven` has an error for each row with a wrong number of fields. It is raised if that row is not dropped.
    """
    part = cells.part
    if (footer_rows := (options.skip_footer or 0) * part.is_last) > cells.count:
        raise InputError(
            f"{cells.name} has only {cells.count:,} rows, fewer than --skip-footer {footer_rows}."
        )
    cells = _drop_footer(cells, cells.count - footer_rows, "")
    # In a file that is read by ROW FORMAT, every complete row is data.
    if options.skip_footer != 0 and (cells.delimiter or cells.workbook or uneven):
        if part.is_last:
            cells = _drop_footer(cells, _footer_start(cells, uneven), f" {_KEEP_ADVICE}")
        if part.is_last and _is_total(cells, cells.count - 1, options):
            note = f"{cells.name}: skipped the totals on {cells.locate(cells.count - 1)}. {_KEEP_ADVICE}"
            cells = _keep_rows(cells, 0, cells.count - 1, note)
        if part.is_first and not any(index < cells.count for index in uneven):
            if _starts_with_units(cells):
                cells = _keep_rows(
                    cells, 1, cells.count, f"{cells.name}: skipped the units on {cells.locate(0)}."
                )
            if _is_total(cells, 0, options):
                note = f"{cells.name}: skipped the totals on {cells.locate(0)}. {_KEEP_ADVICE}"
                cells = _keep_rows(cells, 1, cells.count, note)
    if bad_rows := [index for index in uneven if index < cells.count]:
        all_at_end = bad_rows[0] > 0 and len(bad_rows) == cells.count - bad_rows[0]
        hint = f" If the data ends above it, give {cells.skip_footer_option(bad_rows[0])}." * all_at_end
        if _SCREEN_RULE.fullmatch(str(_filled_cells(cells, bad_rows[0]).get(0, "")).strip()):
            hint = (
                " It is a table drawn for the screen. Export it as CSV, as beeline --outputformat=csv2 does."
            )
        error = uneven[bad_rows[0]]
        raise InputError(error.message + hint, file=error.file, line=error.line)
    return cells


def _drop_footer(cells: Cells, start: int, advice: str) -> Cells:
    if start == cells.count:
        return cells
    others = f", and {cells.count - start - 1} more below it" * (cells.count - start > 1)
    return _keep_rows(
        cells, 0, start, f"{cells.name}: skipped the footer on {cells.locate(start)}{others}.{advice}"
    )


def _keep_rows(cells: Cells, start: int, stop: int, note: str) -> Cells:
    return replace(
        cells,
        columns=[(heading, content[start:stop]) for heading, content in cells.columns],
        count=stop - start,
        footer=cells.footer + cells.count - stop,
        locate=lambda index: cells.locate(index + start),
        notes=[*cells.notes, note],
    )


def _filled_cells(cells: Cells, index: int) -> dict[int, Any]:
    """Return a row's values that are not empty, by column number."""
    row = (c[index] if isinstance(c, list) else c[index].as_py() for _, c in cells.columns)
    return {number: value for number, value in enumerate(row) if value is not None and str(value).strip()}


def _column_values(cells: Cells, column: int, start: int, stop: int) -> list[Any]:
    """Return a column's values that are not NULL, from at most the last `_COMPARED_ROWS` rows of a range."""
    content = cells.columns[column][1][max(start, stop - _COMPARED_ROWS) : stop]
    values = content if isinstance(content, list) else content.to_pylist()
    return [value for value in values if value is not None and value not in null_markers.MARKERS]


def _all_numbers_or_dates(values: list[Any]) -> bool:
    return bool(values) and all(
        not isinstance(value, str) or _NUMBER_OR_DATE.fullmatch(value) for value in values
    )


def _footer_start(cells: Cells, uneven: Mapping[int, InputError]) -> int:
    """Return the index of the footer's first row, or the row count if there is no footer.

    A footer is lines of words that start in the first column. Its first line must be clearly not data.
    """
    first = next((n for n, (heading, _) in enumerate(cells.columns) if heading.strip()), 0)
    lines: dict[int, str] = {}
    for index in reversed(range(max(cells.count - FOOTER_ROWS, 0), cells.count)):
        row = _filled_cells(cells, index)
        texts = [value.strip() for value in row.values() if isinstance(value, str)]
        if not texts or len(texts) < len(row) or min(row) > first or _NUMBER_OR_DATE.fullmatch(texts[0]):
            break
        if index not in uneven and len(texts) > 1 and not all(map(_CAPTION.search, texts)):
            break
        lines[index] = texts[0]
    if not lines:
        return cells.count
    above = _column_values(cells, first, 0, min(lines))
    below_numbers, start = _all_numbers_or_dates(above), cells.count
    # If the column has such phrases above too, or is the only column, a phrase could be a value.
    could_be_data = len(cells.columns) == 1 or any(_FOOTER_PHRASE.match(str(value)) for value in above)
    for index, text in lines.items():
        is_phrase, prose = _FOOTER_PHRASE.match(text), _PROSE.match(text)
        if (is_phrase and not could_be_data) or (below_numbers and (is_phrase or prose)):
            start = index
        elif not (index in uneven or prose or below_numbers):
            break
    return start


def _starts_with_units(cells: Cells) -> bool:
    row = _filled_cells(cells, 0) if cells.count > 1 else {}
    units = {column: str(value) for column, value in row.items() if value not in null_markers.MARKERS}
    return bool(units) and all(
        _UNIT.fullmatch(unit) and _all_numbers_or_dates(_column_values(cells, column, 1, cells.count))
        for column, unit in units.items()
    )


def _is_total(cells: Cells, index: int, options: ReadOptions) -> bool:
    """Return whether the first or last row is a total.

    It must start with a label such as "Total". That label is in a column of numbers, or the row sums the
    others.
    """
    if cells.count < 2 or not (row := _filled_cells(cells, index)):
        return False
    label, others = min(row), slice(1, cells.count) if index == 0 else slice(0, index)
    if not re.match(_TOTAL, str(row.pop(label))):
        return False
    if _all_numbers_or_dates(_column_values(cells, label, others.start, others.stop)):
        return True
    rest = [value for value in row.values() if str(value).strip() not in null_markers.MARKERS]
    return (
        cells.count > 2
        and cells.part.is_whole
        and _all_numbers_or_dates(rest)
        and any(_adds_up(array, index, others) for n in row if (array := _as_numbers(cells, n, options)))
    )


def _as_numbers(cells: Cells, column: int, options: ReadOptions) -> pa.Array | None:
    style = ValueStyle(options.decimal, decimal_elsewhere=lambda: "," if cells.delimiter == ";" else ".")
    with suppress(BadValue):
        content, _ = null_markers.replace_markers_for_type(
            cells.columns[column][1], pa.null(), null_markers.MARKERS, ()
        )
        return convert.to_type(content, pa.float64(), style)
    return None


def check_totals(cells: Cells, arrays: list[pa.Array]) -> list[str]:
    """Refuse a row that is probably not data, and return notes on one that might not be.

    `arrays` are the columns after their conversion.
    """
    if not (cells.delimiter or cells.workbook):
        return []
    numbers, part = [array for array in arrays if is_number(array.type)], cells.part
    notes = _check_labelled_totals(cells, arrays, numbers) if cells.count > 1 or not part.is_whole else []
    if part.is_last:
        return notes or (_check_last_row(cells, numbers) if cells.count > 1 else [])
    part.sums_above.update({n: part.sums_above.get(n, 0) + _sum(array) for n, array in enumerate(numbers)})
    return notes


def _check_labelled_totals(cells: Cells, arrays: list[pa.Array], numbers: list[pa.Array]) -> list[str]:
    # A label may be in a column that the table lacks, such as one of row numbers.
    texts = [convert.text_values(cells.columns[0][1]), *(a for a in arrays if pa.types.is_string(a.type))]
    labels = {
        index: text[index].as_py()
        for text in texts
        for index in pc.indices_nonzero(pc.match_substring_regex(text, _TOTAL))[:2].to_pylist()
    }
    if not labels:
        return []
    first, *later = sorted(labels)
    if not cells.part.is_whole:
        # The rows that it might add up are in other parts.
        problem = f"{quote_value(labels[first])} may label a row of totals. Remove it."
        is_end = cells.part.is_last and first == cells.count - 1
        advice = f" Or leave it out with {cells.skip_footer_option(first)}." * is_end
        raise cells.row_error(first, f"{problem}{advice} {_KEEP_ADVICE}")
    # A total may be below its rows or above them.
    spans = [slice(first), slice(first + 1, later[0] if later else None)]
    if any(_adds_up(array, first, span) for array in numbers for span in spans):
        raise cells.row_error(first, f"this is a row of totals. Remove it. {_KEEP_ADVICE}")
    return [f"{cells.locate(first)} has {quote_value(labels[first])} and is loaded like any other row."]


def _check_last_row(cells: Cells, numbers: list[pa.Array]) -> list[str]:
    last = cells.count - 1
    before, filled = (list(_filled_cells(cells, n).values()) for n in (last - 1, last))
    advice = f"To leave it out, give {cells.skip_footer_option(last)}. {_KEEP_ADVICE}"
    if len(filled) == 1 < len(before) and isinstance(filled[0], str) and _CAPTION.search(filled[0]):
        raise cells.row_error(last, f"{quote_value(filled[0])} could be a footer. {advice}")
    looks_different = len(filled) < len(before) or any(_LOOSE_TOTAL.match(str(label)) for label in filled[:1])
    above = cells.part.sums_above
    sums = [
        a
        for n, a in enumerate(numbers)
        if looks_different and last > 1 and _adds_up(a, last, slice(last), above.get(n, 0))
    ]
    # Two or three small numbers add up by chance.
    if any(pc.sum(pc.not_equal(array[:last], 0)).as_py() > 2 for array in sums):
        raise cells.row_error(last, f"this row adds up those above it. {advice}")
    if sums:
        return [f"{cells.locate(last)} adds up the rows above, and is loaded like any other row."]
    if len(filled) == 1 and len(before) > 2:
        return [f"{cells.locate(last)} has only {quote_value(filled[0])}, and is loaded like any other row."]
    return []


def _adds_up(array: pa.Array, index: int, span: slice, others: float = 0) -> bool:
    total = array[index].as_py()
    return bool(total) and math.isclose(_sum(array[span]) + others, total, rel_tol=1e-6)


def _sum(array: pa.Array) -> float:
    return float(pc.sum(array.cast(pa.float64(), safe=False), min_count=0).as_py())
