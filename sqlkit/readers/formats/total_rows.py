"""What a report adds to its rows: units, totals that would double every sum, and a footer."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.readers.cells import BadValue, Cells, Style, quote_value
from sqlkit.readers.options import ReadOptions
from sqlkit.readers.values import convert, null_markers

FOOTER_ROWS = 50
"""The longest footer that is found without being told."""
_COMPARED_ROWS = 1_000
_TOTAL = (
    r"(?i)^\s*((grand|sub)?[ -]?totals?|sum|summe|gesamt(summe)?|"
    "[合总總小共][\\s\u3000]*[计計]|汇总|[一-鿿]{1,4}合计|合计[一-鿿]{1,2})[\\s:：]*$"
)
# These may as well name a row of data, such as a company or a rollup's own total.
_LOOSE_TOTAL = re.compile(r"\s*(All\s*$|(?i:overall|(grand )?totals?\b|gesamtergebnis))")
_RULE = re.compile(r"[-=+]*[-=]\+[-=+]+")
_CAPTION = re.compile(r"：|: |[^\x00-\x7f]:")
_CLOSING = re.compile(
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
_FIGURE = re.compile(r"""[\s="']*[-+]?\d[\d\s.,/:年月日TZ+-]*["']?\s*""")
_UNIT = re.compile(
    r"(?i)\s*([(\[（]\D{1,20}[)\]）]|[$€£¥￥%‰]|usd|eur|cny|rmb|pcs|[km]?g|[ckm]?m|°[cf]|kwh?|[万亿千]?[元股手件个人吨])\s*"
)
_KEEP = "If every row is data, give --skip-footer 0."


def rows_only(cells: Cells, options: ReadOptions, uneven: Mapping[int, str]) -> Cells:
    """Without what surely is no data. `uneven` has the fault of each row with too few or too many cells."""
    if (told := options.skip_footer or 0) > cells.count:
        raise InputError(f"{cells.name} has only {cells.count:,} rows, fewer than --skip-footer {told}.")
    cells = _without_footer(cells, cells.count - told, "")
    # Hive's own files have every row as data.
    if options.skip_footer != 0 and (cells.delimiter or cells.workbook or uneven):
        cells = _without_footer(cells, _footer_start(cells, uneven), f" {_KEEP}")
        if _is_total(cells, cells.count - 1, options):
            note = f"{cells.name}: skipped the totals on {cells.place(cells.count - 1)}. {_KEEP}"
            cells = _part(cells, 0, cells.count - 1, note)
        if not any(index < cells.count for index in uneven):
            if _starts_with_units(cells):
                cells = _part(cells, 1, cells.count, f"{cells.name}: skipped the units on {cells.place(0)}.")
            if _is_total(cells, 0, options):
                note = f"{cells.name}: skipped the totals on {cells.place(0)}. {_KEEP}"
                cells = _part(cells, 1, cells.count, note)
    if left := [index for index in uneven if index < cells.count]:
        closing = left[0] > 0 and len(left) == cells.count - left[0]
        hint = f" If the data ends above it, give {cells.skip_from(left[0])}." * closing
        if _RULE.fullmatch(str(_filled(cells, left[0]).get(0, "")).strip()):
            hint = (
                " It is a table drawn for the screen. Export it as CSV, as beeline --outputformat=csv2 does."
            )
        raise InputError(uneven[left[0]] + hint)
    return cells


def _without_footer(cells: Cells, start: int, advice: str) -> Cells:
    if start == cells.count:
        return cells
    more = f", and {cells.count - start - 1} more below it" * (cells.count - start > 1)
    return _part(cells, 0, start, f"{cells.name}: skipped the footer on {cells.place(start)}{more}.{advice}")


def _part(cells: Cells, start: int, stop: int, note: str) -> Cells:
    return replace(
        cells,
        columns=[(heading, content[start:stop]) for heading, content in cells.columns],
        count=stop - start,
        footer=cells.footer + cells.count - stop,
        place=lambda index: cells.place(index + start),
        notes=[*cells.notes, note],
    )


def _filled(cells: Cells, index: int) -> dict[int, Any]:
    """A row's values, by the number of their column."""
    row = (c[index] if isinstance(c, list) else c[index].as_py() for _, c in cells.columns)
    return {number: value for number, value in enumerate(row) if value is not None and str(value).strip()}


def _values(cells: Cells, column: int, start: int, stop: int) -> list[Any]:
    content = cells.columns[column][1][max(start, stop - _COMPARED_ROWS) : stop]
    found = content if isinstance(content, list) else content.to_pylist()
    return [value for value in found if value is not None and value not in null_markers.MARKERS]


def _all_figures(found: list[Any]) -> bool:
    """Whether a column holds only numbers or dates, so that words cannot be one of its values."""
    return bool(found) and all(not isinstance(value, str) or _FIGURE.fullmatch(value) for value in found)


def _footer_start(cells: Cells, uneven: Mapping[int, str]) -> int:
    """A footer is lines of words from the first column on. Its first line must prove that it is no row."""
    first = next((n for n, (heading, _) in enumerate(cells.columns) if heading.strip()), 0)
    lines: dict[int, str] = {}
    for index in reversed(range(max(cells.count - FOOTER_ROWS, 0), cells.count)):
        row = _filled(cells, index)
        texts = [value.strip() for value in row.values() if isinstance(value, str)]
        if not texts or len(texts) < len(row) or min(row) > first or _FIGURE.fullmatch(texts[0]):
            break
        if index not in uneven and len(texts) > 1 and not all(map(_CAPTION.search, texts)):
            break
        lines[index] = texts[0]
    if not lines:
        return cells.count
    above = _values(cells, first, 0, min(lines))
    figures, start = _all_figures(above), cells.count
    # Among texts, or in a file of one column, such words could be a value.
    usual = len(cells.columns) == 1 or any(_CLOSING.match(str(value)) for value in above)
    for index, text in lines.items():
        closing, prose = _CLOSING.match(text), _PROSE.match(text)
        if (closing and not usual) or (figures and (closing or prose)):
            start = index
        elif not (index in uneven or prose or figures):
            break
    return start


def _starts_with_units(cells: Cells) -> bool:
    row = _filled(cells, 0) if cells.count > 1 else {}
    units = {column: str(value) for column, value in row.items() if value not in null_markers.MARKERS}
    return bool(units) and all(
        _UNIT.fullmatch(unit) and _all_figures(_values(cells, column, 1, cells.count))
        for column, unit in units.items()
    )


def _is_total(cells: Cells, index: int, options: ReadOptions) -> bool:
    """Whether the first or last row starts with a label, and stands among figures or adds up the others."""
    if cells.count < 2 or not (row := _filled(cells, index)):
        return False
    label, others = min(row), slice(1, cells.count) if index == 0 else slice(0, index)
    if not re.match(_TOTAL, str(row.pop(label))):
        return False
    if _all_figures(_values(cells, label, others.start, others.stop)):
        return True
    rest = [value for value in row.values() if str(value).strip() not in null_markers.MARKERS]
    return (
        cells.count > 2
        and _all_figures(rest)
        and any(_adds_up(array, index, others) for n in row if (array := _numbers(cells, n, options)))
    )


def _numbers(cells: Cells, column: int, options: ReadOptions) -> pa.Array | None:
    style = Style(options.decimal, decimal_elsewhere=lambda: "," if cells.delimiter == ";" else ".")
    with suppress(BadValue):
        content, _ = null_markers.without_markers(
            cells.columns[column][1], pa.null(), null_markers.MARKERS, ()
        )
        return convert.to_type(content, pa.float64(), style)
    return None


def check(cells: Cells, arrays: list[pa.Array]) -> list[str]:
    """Refuse a row that could well be no data, and give notes on a less likely one. `arrays` are typed."""
    if cells.count < 2 or not (cells.delimiter or cells.workbook):
        return []
    numbers = [array for array in arrays if convert.is_number(array.type)]
    return _totals(cells, arrays, numbers) or _last_row(cells, numbers)


def _totals(cells: Cells, arrays: list[pa.Array], numbers: list[pa.Array]) -> list[str]:
    # A label may stand in a column that the table lacks, such as the rows' numbers.
    texts = [convert.texts_among(cells.columns[0][1]), *(a for a in arrays if pa.types.is_string(a.type))]
    labels = {
        index: text[index].as_py()
        for text in texts
        for index in pc.indices_nonzero(pc.match_substring_regex(text, _TOTAL))[:2].to_pylist()
    }
    if not labels:
        return []
    first, *later = sorted(labels)
    # Totals stand below their rows, or above them.
    spans = [slice(first), slice(first + 1, later[0] if later else None)]
    if any(_adds_up(array, first, span) for array in numbers for span in spans):
        raise InputError(f"{cells.name}, {cells.place(first)}: this is a row of totals. Remove it. {_KEEP}")
    return [f"{cells.place(first)} has {quote_value(labels[first])} and is loaded like any other row."]


def _last_row(cells: Cells, numbers: list[pa.Array]) -> list[str]:
    last = cells.count - 1
    before, filled = (list(_filled(cells, n).values()) for n in (last - 1, last))
    settle = f"To leave it out, give {cells.skip_from(last)}. {_KEEP}"
    if len(filled) == 1 < len(before) and isinstance(filled[0], str) and _CAPTION.search(filled[0]):
        raise InputError(
            f"{cells.name}, {cells.place(last)}: {quote_value(filled[0])} could be a footer. {settle}"
        )
    apart = len(filled) < len(before) or any(_LOOSE_TOTAL.match(str(label)) for label in filled[:1])
    sums = [a for a in numbers if apart and last > 1 and _adds_up(a, last, slice(last))]
    # Two or three small numbers add up by chance.
    if any(pc.sum(pc.not_equal(array[:last], 0)).as_py() > 2 for array in sums):
        raise InputError(f"{cells.name}, {cells.place(last)}: this row adds up those above it. {settle}")
    if sums:
        return [f"{cells.place(last)} adds up the rows above, and is loaded like any other row."]
    if len(filled) == 1 and len(before) > 2:
        return [f"{cells.place(last)} has only {quote_value(filled[0])}, and is loaded like any other row."]
    return []


def _adds_up(array: pa.Array, index: int, span: slice) -> bool:
    total = array[index].as_py()
    added = pc.sum(array[span].cast(pa.float64(), safe=False), min_count=0).as_py()
    return bool(total) and math.isclose(added, total, rel_tol=1e-6)
