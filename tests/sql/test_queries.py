"""Parameters and read-only queries, through `Workspace.sql`."""

import os
import subprocess
import sys
from decimal import Decimal

import pytest

from sqlkit import Error
from tests.support import AWKWARD_TEXTS


@pytest.mark.parametrize("text", AWKWARD_TEXTS)
def test_a_value_comes_back_as_it_went_in(ws, text):
    sql = "-- param v: string\nselect ${v} as bare, 'a${v}b' as inside"
    assert ws.one(sql, v=text) == (text, f"a{text}b")


@pytest.mark.parametrize(
    ("sql", "value", "result"),
    [
        ("select 10-${a.b}", -1, 11),
        ("select ${a.b} + 1", "9007199254740992", 9007199254740993),
        ("select ${hivevar:a.b}", Decimal("1.10"), Decimal("1.10")),
        ("select ${a.b}", "000001", "000001"),
        ("-- param a.b: day(yyyyMMdd)\nselect ${a.b}", "2019年7月26日", "20190726"),
        ("-- param a.b: year\nselect '${a.b}-01-01'", 1991, "1991-01-01"),
    ],
)
def test_parameters_are_typed(ws, sql, value, result):
    assert ws.one(sql, **{"a.b": value}) == result


@pytest.mark.parametrize(
    ("sql", "values", "message"),
    [
        ("select ${x}", {}, r"No value was given for \$\{x\}"),
        ("select 1", {"x": 1}, "has no parameter 'x'"),
        ("-- param x: int\nselect ${x}", {"x": "1 or 1"}, "not a whole number"),
        ("-- param x: day\nselect ${x}", {"x": "2019-02-30"}, "not a day"),
        ("-- param x: day\nselect ${x}", {"x": "2019111"}, "not a day"),
        ("select * from ${x}", {"x": "biz_emp"}, "cannot name a table"),
        ("select 1,\n from from", {}, "line 2, column"),
        ("select " + "(" * 5000 + "1" + ")" * 5000, {}, "nested too deeply"),
        ("select nope from biz_emp", {}, "nope"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_sql_or_values_name_the_cause(ws, sql, values, message):
    with pytest.raises(Error, match=message):
        ws.sql(sql, values)


@pytest.mark.parametrize(
    "sql",
    [
        "drop table biz_emp",
        "insert into biz_emp select * from biz_emp",
        "select 1; delete from biz_emp",
        "select * into copied from biz_emp",
        "copy biz_emp to '{folder}/out.csv'",
        "select * from read_text('{folder}/sqlkit.toml')",
    ],
)
def test_sql_only_reads_the_warehouse(ws, sql):
    ws.load_text("biz_emp", "emp_id,ds\n1,20190725")
    with pytest.raises(Error):
        ws.sql(sql.format(folder=ws.root))
    assert ws.rows("biz_emp").total() == 1
    assert not (ws.root / "out.csv").exists()


def test_date_functions_and_substrings_behave_as_on_hive(ws):
    texts = [
        "date_sub(d, 1)",
        "add_months(d, 1)",
        "trunc(d, 'MM')",
        "last_day(d)",
        "substr(d, 0, 7)",
        "substr(date_add(d, 30), 1, 7)",
    ]
    outputs = ", ".join(f"cast({text} as string) as c{n}" for n, text in enumerate(texts))
    week = "d between date_sub('2021-03-03', 6) and '2021-03-03'"
    sql = f"select {outputs} from (select '2021-03-02' as d) t where {week}"
    assert ws.one(sql) == ("2021-03-01", "2021-04-02", "2021-03-01", "2021-03-31", "2021-03", "2021-04")


def test_the_machines_time_zone_changes_no_result(ws):
    zoned = "unix_timestamp('2021-03-02 00:00:00')"
    ws.write("queries/zoned.sql", f"select {zoned}")
    sql = "select from_unixtime(0)"
    code = (
        "import sqlkit, sys; ws = sqlkit.open(sys.argv[1]);"
        "print(ws.query('zoned')[0][0], ws.sql(sys.argv[2])[0][0])"
    )
    command = [sys.executable, "-c", code, ws.root, sql]
    printed = subprocess.check_output(command, env={**os.environ, "TZ": "Asia/Shanghai"}, text=True)
    assert printed.strip() == "1614643200 1970-01-01 00:00:00"
