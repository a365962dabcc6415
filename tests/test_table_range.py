"""Which partitions a range means, in tables that do not declare their partition format."""

import pytest

from sqlkit.errors import Error, InputError


def table(ws, kind, rows):
    ws.sql(
        f"create table t (v int) partitioned by (p {kind}); insert into t partition (p) values {rows}",
        write=True,
    )
    ws.write("checks/t.toml", '[block]\nnot_null = ["v"]')


def blocked(ws, *value, **ends):
    return [
        p
        for each in ws.check("t", *value, **ends)
        if each["status"] == "blocking"
        for p in each["partitions"]
    ]


@pytest.mark.large
def test_integer_partitions_are_in_numeric_order(ws):
    table(ws, "int", "(1, 1), (1, 3), (null, 9), (1, 10), (1, 12)")
    assert blocked(ws, start=1, end=12) == blocked(ws, start=9, end=10) == ["9"]
    assert blocked(ws, start=1, end=3) == []
    assert ws.sign("t", start=1, end=12, waive={"not_null:v": "known"})["rows"] == 5
    ws.reopen("t", start=9, end=10, reason="late rows")
    ws.sql("insert overwrite table t partition (p=10) values (7)", write=True)
    with pytest.raises(Error, match="signed off"):
        ws.sql("insert overwrite table t partition (p=3) values (7)", write=True)
    assert ws.signoffs("t")[0]["changed"] == []


def test_a_text_range_that_would_skip_numbers_is_refused(ws):
    table(ws, "string", "(1, '1'), (null, '9'), (1, '12')")
    with pytest.raises(InputError, match="'10' comes before '9'"):
        ws.check("t", start=1, end=12)


@pytest.mark.parametrize("kind", ["string", "int"])
def test_a_day_is_converted_to_the_tables_format(ws, kind):
    table(ws, kind, "(null, 20210201), (1, 20210202)")
    assert blocked(ws, "2021-02-01") == blocked(ws, "2021/2/1") == ["20210201"]


def test_a_scripts_view_is_profiled_and_masked(ws):
    ws.sql(
        "create table t (tel string) tblproperties ('sqlkit.sensitive.columns'='tel');"
        "insert into t values ('555-0100'); create view v as select tel as phone, 7 as n from t",
        write=True,
    )
    found = repr(ws.profile("v"))
    assert "phone" in found and "555" not in found
