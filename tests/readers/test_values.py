from datetime import date, datetime
from decimal import Decimal

import pytest

from sqlkit.errors import InputError
from tests.readers.support import STAFF, column, load, table, tuples


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("bigint", ["9007199254740993", "", "-9223372036854775808"], [9007199254740993, None, -(2**63)]),
        ("int", ["+5", " 7 ", "3.0", "1e3", "007", "NULL", "１２", "−4"], [5, 7, 3, 1000, 7, None, 12, -4]),
        ("int", ["(5)"], [-5]),
        ("int", ["5-"], [-5]),
        ("int", ["1,234", "12"], [1234, 12]),
        ("int", ["1.234.567", "1.234"], [1234567, 1234]),
        ("double", ["1.234", "1.5e+3", ".5", "-Infinity"], [1.234, 1500, 0.5, float("-inf")]),
        ("double", ["1,234", "0,5", "1\u202f234,5"], [1.234, 0.5, 1234.5]),
        ("double", ["1,234", "1'000.5", "12,34,567"], [1234, 1000.5, 1234567]),
        ("decimal(36,2)", ["1" * 34 + ".99", "-.5"], [Decimal("1" * 34 + ".99"), Decimal("-0.5")]),
        ("decimal(38,2)", ["-" + "9" * 36 + ".990", "1E2"], [Decimal("-" + "9" * 36 + ".99"), Decimal(100)]),
        ("boolean", ["TRUE", "0", "", "yes"], [True, False, None, True]),
        ("string", [" 01 ", "NULL", "NA", "\\N"], [" 01 ", "NULL", "NA", None]),
        (
            "date",
            ["2019.7.6", "20190706", "2019-07-06T00:00:00", "6 Jul 2019", "July 6, 2019"],
            [date(2019, 7, 6)] * 5,
        ),
        ("date", ["1/2/2019", "13/2/2019"], [date(2019, 2, 1), date(2019, 2, 13)]),
        ("date", ["1/2/2019", "2/13/2019"], [date(2019, 1, 2), date(2019, 2, 13)]),
        ("date", ["9999-12-31", "2/2/2019"], [date.max, date(2019, 2, 2)]),
        (
            "timestamp",
            ["7/26/2019 1:05 PM", "2019年7月26日 13时05分", "2019/7/26 下午1:05:00", "20190726130500"],
            [datetime(2019, 7, 26, 13, 5)] * 4,
        ),
        ("timestamp", ["2019-07-26T00:05:00.250000000+08:00"], [datetime(2019, 7, 26, 0, 5, 0, 250000)]),
        ("timestamp", ["7/26/2019 12:05 AM", "Jul 26 2019 00:05"], [datetime(2019, 7, 26, 0, 5)] * 2),
        ("date", ["2019年7月6日 星期六", "20190706.0", "\u200e2019/\u200e7/6"], [date(2019, 7, 6)] * 3),
        ("timestamp", ["43672,5", "2019/7/26 12:00 下午"], [datetime(2019, 7, 26, 12)] * 2),
        ("char(3)", ["ab    "], ["ab"]),
        ("array<int>", ["[1, null]"], [[1, None]]),
    ],
)
def test_values(tmp_path, kind, cells, expected):
    assert column(tmp_path, kind, cells) == expected


@pytest.mark.parametrize(
    ("kind", "cells", "problem"),
    [
        ("int", ["1", "2147483648"], "too large for int"),
        ("int", ["1", "1.5"], "not a whole number"),
        ("int", ["1", "0x10"], "not a number"),
        ("int", ["1", "many"], "not a number.*--null"),
        ("int", ["1", "1,23,4"], "not a number"),
        ("bigint", ["1", "1.23457E+17"], "lost digits"),
        ("double", ["1", "1e999"], "too large"),
        ("double", ["1", "5%"], "not a number"),
        ("double", ["1", "1-2"], "not a number"),
        ("double", ["1", "1,234"], "--decimal"),
        ("double", ["1.5", "2,5"], "different decimal marks"),
        ("decimal(10,2)", ["1.5", "1.005"], "more decimal places"),
        ("decimal(10,2)", ["1", "1.000"], "--decimal"),
        ("int", ["1", "1.000"], "--decimal"),
        ("decimal(10,2)", ["(1)", "-"], "could be zero.*--null"),
        ("decimal(4,2)", ["1", "100"], "too large"),
        ("decimal(38,2)", ["1", "9" * 39], "too large"),
        ("boolean", ["1", "2"], "not true or false"),
        ("date", ["2019-07-26", "2019-02-30"], "not a date"),
        ("date", ["2019-07-26", "2019-07-26 10:00:00"], "time of day"),
        ("date", ["2019-07-26", "01/02/2019"], "--day-first or --month-first"),
        ("date", ["13/01/2019", "01/13/2019"], "different orders"),
        ("date", ["2019-07-26", "19/07/26"], "year of two digits"),
        ("date", ["2019-07-26", "19-Jul-26"], "year of two digits"),
        ("date", ["2019-07-26", "July 2019"], "not a date"),
        ("timestamp", ["2019-07-26", "2019-07-26 25:00:00"], "not a time"),
        ("timestamp", ["2019-07-26", "2019-07-26 10:00:00.1234567"], "microsecond"),
        ("timestamp", ["2019-07-26T10:00Z", "2019-07-26T10:00+08:00"], "different offsets"),
    ],
)
def test_values_that_do_not_fit(tmp_path, kind, cells, problem):
    with pytest.raises(InputError, match=f"f.csv, line 3, column v: .*{problem}") as refusal:
        column(tmp_path, kind, cells)
    assert cells[1] in str(refusal.value)


def test_options_decide_what_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match="--decimal"):
        column(tmp_path, "double", ["1.234"], ";")
    assert column(tmp_path, "double", ["1.234"], ";", decimal=",") == [1234]
    assert column(tmp_path, "double", ["1.234"], ";", decimal=".") == [1.234]
    assert column(tmp_path, "date", ["1/2/2019"], day_first=True) == [date(2019, 2, 1)]
    assert column(tmp_path, "date", ["1/2/2019"], day_first=False) == [date(2019, 1, 2)]
    assert column(tmp_path, "date", ["26-Jul-19"], day_first=True) == [date(2019, 7, 26)]
    with pytest.raises(InputError, match="not a number with --decimal ,"):
        column(tmp_path, "double", ["1.5"], decimal=",")


def test_other_columns_decide_what_is_ambiguous(tmp_path):
    pairs = table("(a double, b double, c date, d date) stored as orc")
    file = load(tmp_path, "a\tb\tc\td\n1.234\t0,5\t1/2/2019\t13/2/2019\n", pairs)
    assert tuples(file) == [(1234, 0.5, date(2019, 2, 1), date(2019, 2, 13))]


def time_column(folder, cells, **options):
    content = "id|seen\n" + "".join(f"1|{cell}\n" for cell in cells)
    return load(folder, content, STAFF, partition={"ds": "20190726"}, **options).rows["seen"].to_pylist()


def test_time_columns_are_normalized_where_readable(tmp_path):
    unreadable = ["soon", "2019-02-30 10:00:00", "12345", "0000-00-00 00:00:00"]
    assert time_column(tmp_path, ["2019/7/26 9:00:00.120", "2019/7/26", "", *unreadable]) == [
        "2019-07-26 09:00:00.120",
        "2019-07-26",
        None,
        *unreadable,
    ]


@pytest.mark.parametrize("cell", ["01/02/2019 10:00", "01/02/19 10:00"])
def test_time_columns_are_not_guessed(tmp_path, cell):
    with pytest.raises(InputError, match=r"line 2, column seen: .*--day-first"):
        time_column(tmp_path, [cell])
    assert time_column(tmp_path, [cell], day_first=True) == ["2019-02-01 10:00:00"]
