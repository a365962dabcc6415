import pyarrow as pa
import pytest

from sqlkit.errors import Error
from sqlkit.sql import build
from sqlkit.sql.tables import TextFormat
from sqlkit.sql.text_rule import TextRule


@pytest.mark.parametrize(
    ("row_format", "accepted", "refused"),
    [
        ("fields terminated by ','", ["a|b"], ["a,b", r"a\nb", r"\\N"]),
        ("fields terminated by '124'", ["1"], ["a|b"]),
        ("fields terminated by ',' escaped by '#'", ["a,b", r"\\N"], [r"a\rb"]),
    ],
)
def test_insert_refuses_text_that_hive_would_read_back_changed(ws, row_format, accepted, refused):
    ws.sql(f"create table t (s string) row format delimited {row_format}", write=True)
    for text in accepted:
        ws.sql(f"insert into t values ('{text}')", write=True)
    for text in refused:
        with pytest.raises(Error, match="Store t as ORC"):
            ws.sql(f"insert into t values ('{text}')", write=True)
    assert ws.sql("select * from t").num_rows == len(accepted)


def test_a_nested_string_may_not_hold_the_delimiters_around_it():
    rule = TextRule(TextFormat(",", ";", ":"))
    maps = pa.array(
        [[("a;", "")], None, [("k", "12:00")], [("k", "v"), ("a:b", "v")]], pa.map_(pa.string(), pa.string())
    )
    assert rule.find(maps) == ("a;", [0, 0])
    assert rule.find(maps[1:3]) is None
    assert rule.find(maps[1:]) == ("a:b", [2, 1])
    assert rule.find(pa.array([{"tags": ["a"]}, {"tags": ["b", "c:d"]}])) == ("c:d", [1, 1])
    assert rule.find(pa.array(["a;b:c", None])) is None


def test_the_rule_as_sql():
    def conditions(**parts):
        return [test.sql("hive") for test in TextRule(TextFormat(","), **parts).conditions(build.column("s"))]

    breaks, null = [r"LOCATE('\n', `s`) > 0", r"LOCATE('\r', `s`) > 0"], r"`s` = '\\N'"
    assert conditions(delimiters=False) == [*breaks, null]
    assert conditions(line_breaks=False) == ["LOCATE(',', `s`) > 0", null]
