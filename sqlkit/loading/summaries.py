"""What a report adds to its rows: totals, which would double every sum, and a footer."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from sqlkit.errors import InputError
from sqlkit.loading import values
from sqlkit.loading.cells import Cells, shown

_TOTAL = r"(?i)^\s*((grand|sub)?[ -]?totals?|sum|summe|gesamt|[合总總小共][\s\x{3000}]*[计計]|汇总)[\s:：]*$"
_CAPTION = re.compile(r"：|: ")


def check(cells: Cells, arrays: list[pa.Array]) -> list[str]:
    """Refuse a row that surely is no data, and give notes on one that may not be. `arrays` are typed."""
    if cells.count < 2 or not (cells.delimiter or cells.workbook):
        return []
    numbers = [array for array in arrays if values.is_number(array.type)]
    return _totals(cells, arrays, numbers) or _last_row(cells, numbers)


def _totals(cells: Cells, arrays: list[pa.Array], numbers: list[pa.Array]) -> list[str]:
    # A label may stand in a column that the table lacks, such as the rows' numbers.
    texts = [values.texts_among(cells.columns[0][1]), *(a for a in arrays if pa.types.is_string(a.type))]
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
        raise InputError(f"{cells.name}, {cells.place(first)}: this is a row of totals. Remove it.")
    return [f"{cells.place(first)} has {shown(labels[first])} and is loaded like any other row."]


def _last_row(cells: Cells, numbers: list[pa.Array]) -> list[str]:
    last = cells.count - 1
    before, filled = (
        [v for _, c in cells.columns if (v := c[n] if isinstance(c, list) else _at(c, n)) is not None]
        for n in (last - 1, last)
    )
    if len(filled) == 1 < len(before) and isinstance(filled[0], str) and _CAPTION.search(filled[0]):
        raise InputError(f"{cells.name}, {cells.place(last)}: {shown(filled[0])} is a footer. Remove it.")
    if len(filled) < len(before) and last > 1 and any(_adds_up(a, last, slice(last)) for a in numbers):
        return [f"{cells.place(last)} adds up the rows above, and is loaded like any other row."]
    if len(filled) == 1 and len(before) > 2:
        return [f"{cells.place(last)} has only {shown(filled[0])}, and is loaded like any other row."]
    return []


def _at(array: pa.Array, index: int) -> object:
    return array[index].as_py()


def _adds_up(array: pa.Array, index: int, span: slice) -> bool:
    total = array[index].as_py()
    added = pc.sum(array[span].cast(pa.float64(), safe=False), min_count=0).as_py()
    return bool(total) and math.isclose(added, total, rel_tol=1e-6)
