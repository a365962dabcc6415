import pytest

from sqlkit.errors import Error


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
