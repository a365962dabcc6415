import io
import json
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest

from sqlkit.errors import InputError
from sqlkit.output import exports

ROWS = pa.table(
    {
        "id": [9007199254740993, None, -5],
        "score": [1.00001, 1.00002, float("nan")],
        "amount": [Decimal("12345678901234567.89"), Decimal("0.10"), None],
        "name": ["=1+1", "", '王, "芳"\n'],
        "day": [date(2021, 1, 1), date(1899, 1, 1), None],
    }
)


def test_json_keeps_every_digit():
    assert [list(row.values()) for row in json.loads("".join(exports.json_lines(ROWS)))] == [
        [9007199254740993, 1.00001, "12345678901234567.89", "=1+1", "2021-01-01"],
        [None, 1.00002, "0.10", "", "1899-01-01"],
        [-5, "NaN", None, '王, "芳"\n', None],
    ]


def test_json_keeps_columns_with_the_same_name():
    rows = pa.table([[1], [2]], names=["a", "a"])
    assert json.loads("".join(exports.json_lines(rows))) == [{"a": 1, "a_": 2}]


def test_csv_distinguishes_null_from_the_empty_string():
    assert list(exports.csv_lines(ROWS)) == [
        "id,score,amount,name,day",
        "9007199254740993,1.00001,12345678901234567.89,=1+1,2021-01-01",
        ',1.00002,0.10,"",1899-01-01',
        '-5,NaN,,"王, ""芳""\n",',
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "-1e1+A1", "-007", "-", "@sum(1)", "\t=1"])
def test_a_csv_download_guards_formulas_but_not_numbers(text):
    content = exports.csv_download(pa.table({"a": [text], "b": [-1]}))
    assert content.decode() == f"\ufeffa,b\r\n'{text},-1\r\n"


@pytest.mark.parametrize("number", ["-12.50", "-7", "-0.5", "-1.5e-07"])
def test_a_number_that_a_diff_holds_as_text_stays_a_number(number):
    assert exports.csv_download(pa.table({"before": [number]})).decode() == f"\ufeffbefore\r\n{number}\r\n"


def test_a_workbook_has_no_formula_and_no_rounded_number():
    sheet = openpyxl.load_workbook(io.BytesIO(exports.xlsx_download(ROWS))).active
    assert [cell.value for cell in sheet[2]][:4] == [
        "9007199254740993",
        1.00001,
        "12345678901234567.89",
        "=1+1",
    ]
    assert [cell.data_type for cell in sheet[2]] == ["s", "n", "s", "s", "d"]
    assert [sheet[place].value for place in ("A3", "C3", "E3", "A4")] == [None, 0.1, "1899-01-01", -5]


def test_more_rows_than_a_sheet_holds_are_refused():
    with pytest.raises(InputError, match="Download CSV"):
        exports.xlsx_download(pa.table({"a": pa.nulls(exports.SHEET_ROWS + 1)}))
