"""Files with the rows that a real Hive read from them, and helpers to compare sqlkit's rows with those."""

import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

from sqlkit.output.cells import cell_texts
from sqlkit.sql.types import length_of

OWN_CASES = sorted((Path(__file__).parent / "cases" / "hive-text").iterdir())
APACHE = Path(__file__).parents[2] / "shared" / "hive-files"
needs_apache_files = pytest.mark.skipif(not APACHE.is_dir(), reason="../shared/hive-files is absent")
_FLOAT = re.compile(r"-?\d+(\.\d+)?[eE][+-]?\d+|-?\d+\.\d+")
# Hive 2.3 rolls an impossible day over, and Hive 4 alone reads a T between day and time.
_ROLLED_OVER = re.compile(r"(\[2019-02-(29|30)\]\t)2019-03-0\d")
_WITH_T = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+\t)[^\t\n]+")


def expected_lines(case):
    text = (case / "expected.tsv").read_bytes().decode()
    text = _ROLLED_OVER.sub(r"\1NULL", text)
    return (_WITH_T.sub(r"\1NULL", text) if case.name == "timestamp_formats" else text).split("\n")[:-1]


def printed(rows, table=None):
    """Return the rows as Hive prints them. With `table`, chars are padded as in a SELECT."""
    columns = []
    for number, column in enumerate(rows.columns):
        kind = table.columns[number].hive_type if table else None
        width = length_of(kind) if kind and kind.is_type("char") else 0
        columns.append(["NULL" if text is None else text.ljust(width) for text in cell_texts(column)])
    return list(zip(*columns, strict=True))


def alike(cell, kind):
    """Normalize the floats in a cell, which Java and Python format differently."""
    if "float" not in str(kind) and "double" not in str(kind):
        return cell
    narrow = pa.float32() if "float" in str(kind) else pa.float64()
    return _FLOAT.sub(lambda number: repr(pa.scalar(float(number[0]), narrow).as_py()), cell)


def assert_prints(rows, lines, table=None):
    def bag(records):
        return Counter(tuple(map(alike, record, rows.schema.types)) for record in records)

    expected = [line.split("\t", rows.num_columns - 1) for line in lines]
    assert bag(printed(rows, table)) == bag(expected)
