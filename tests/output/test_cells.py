from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlkit.cli.output import table_lines
from sqlkit.output.cells import cell_texts
from sqlkit.sql.types import arrow_type, parse_type


def column(kind, *values):
    return pa.array(values, arrow_type(parse_type(kind)))


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("float", 0.3, "0.3"),
        ("array<float>", [0.3, None], "[0.3,null]"),
        ("array<decimal(5,2)>", [Decimal("100.00"), Decimal("7.30"), Decimal(0)], "[100,7.3,0]"),
        ("map<int,array<date>>", [(1, [date(2019, 7, 5)]), (2, None)], '{1:["2019-07-05"],2:null}'),
        ("struct<Home:string,ok:boolean>", {"Home": '重"庆', "ok": True}, '{"home":"重\\"庆","ok":true}'),
        ("array<uniontype<int,string>>", [(1, None, "a"), (0, None, None)], '[{1:"a"},{0:null}]'),
    ],
)
def test_values_are_formatted_as_hive_prints_them(kind, value, text):
    assert cell_texts(column(kind, value, None)) == [text, None]


def test_the_command_line_prints_nested_values_as_hive_does():
    rows = pa.table({"u": column("uniontype<int,array<string>>", (1, None, ["a", "b"]), None)})
    assert list(table_lines(rows))[2:] == ['{1:["a","b"]}', "NULL"]
