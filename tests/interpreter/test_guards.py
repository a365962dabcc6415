"""The statements, tables and files that a script is not allowed to use."""

import pytest

from sqlkit.errors import Error, RefusedError
from tests.interpreter.support import column, results
from tests.support import Bench

WRITES = [
    "create database d",
    "drop database default",
    "create table t (a int)",
    "create table t as select 1 as a",
    "create view v as select 1 as a",
    "drop table biz_emp",
    "truncate table biz_emp",
    "insert into biz_emp partition (ds) select * from biz_emp",
    "load data local inpath 'landing/a' into table biz_emp partition (ds='1')",
    "alter table biz_emp add partition (ds='1')",
    "alter table biz_emp drop partition (ds='1')",
    "alter table biz_emp set tblproperties ('a'='b')",
    "alter table biz_emp add columns (a int)",
    "alter table biz_emp change a b int",
    "alter table biz_emp rename to t",
    "msck repair table biz_emp",
]


def test_nothing_runs_unless_writing_is_on_and_the_whole_script_is_valid(ws):
    for sql in WRITES:
        with pytest.raises(RefusedError, match=r"line 2, column 1: .* writing is off"):
            ws.sql(f"select 1;\n{sql}")
    for mistake in ("select from from", "set hive.groupby.position.alias=true", "select ${unset}"):
        with pytest.raises(Error, match="line 2"):
            ws.sql(f"create table t (a int);\n{mistake}", write=True)
    assert "t" not in column(ws, "show tables")


def test_a_connection_that_is_not_writable_is_not_written(ws):
    ws.write("sqlkit.toml", "[connections.kept]\nwritable = ['mine.*']")
    kept = Bench(ws.root, "kept")
    for sql in [WRITES[0], *WRITES[2:]]:
        with pytest.raises(RefusedError, match="may not write"):
            kept.sql(sql, write=True)
    kept.sql("create database mine; create table mine.t (a int)", write=True)
    assert "mine" not in column(ws, "show databases")


@pytest.mark.parametrize(
    "sql",
    [
        "use sqlkit_work",
        "show tables in SQLKIT_WORK",
        "select * from `sqlkit_meta.format`",
        "select (select version from sqlkit_meta.format)",
        "with a as (select 1) insert into sqlkit_work.t select * from a",
        "create table t like sqlkit_meta.format",
        "drop database sqlkit_work cascade",
        "select * from scratch.t",
    ],
)
def test_sqlkits_own_databases_are_out_of_reach(ws, sql):
    ws.write("sqlkit.toml", "[connections.other]\nwork_database = 'scratch'")
    with pytest.raises(Error, match="own scratch and saved rows"):
        ws.sql(sql, write=True)


def test_tables_that_the_workspace_defines_cannot_be_dropped_or_changed(ws):
    for sql, reason in {
        "drop table biz_emp": "defined in tables/",
        "alter table biz_emp set tblproperties ('EXTERNAL'='TRUE')": "defined in tables/",
        "drop database sensitop cascade": "defined in tables/",
        "create table view_access_record_out (a int)": "view of the task",
        "truncate table access_record_watermark": "sqlkit's own",
    }.items():
        with pytest.raises(RefusedError, match=reason):
            ws.sql(sql, write=True)


@pytest.mark.large
def test_files_are_read_only_under_landing_and_never_written(ws, tmp_path):
    ws.write("landing/in/a.txt", "inside\n")
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.txt").write_text("outside\n")
    (ws.root / "landing/link").symlink_to(outside)
    (ws.root / "landing/holder").mkdir()
    (ws.root / "landing/holder/a.txt").symlink_to(outside / "a.txt")
    script = """create table t (a string); create external table e (a string) location 'landing/in';
        create external table p (a string) partitioned by (d string) location 'landing/p';
        create external table linked (a string) location 'landing/holder'"""
    ws.sql(script, write=True)
    for path in (outside, "landing/../tables", "landing/link", f"file://{outside}"):
        for sql in (
            "load data local inpath '${p}' into table t",
            "create external table x (a string) location '${p}'",
            "alter table p add partition (d='1') location '${p}'",
        ):
            with pytest.raises(RefusedError, match="outside landing/"):
                ws.sql(sql, p=path, write=True)
    for sql, reason in {
        "load data inpath 'landing/holder' into table t": "outside landing/",
        "load data inpath 'landing/l*/a.txt' into table t": "outside landing/",
        "select * from linked": "link",
        "insert into e values ('a')": "no SQL writes a file",
        "load data inpath 'landing/in/a.txt' into table e": "no SQL writes a file",
        "create table m (a string) location 'landing/in'": "must be EXTERNAL",
    }.items():
        with pytest.raises(Error, match=reason):
            ws.sql(sql, write=True)
    named = "create external table x (a string) location '${p}'; select * from x"
    assert results(ws, named, {"p": outside}, any_file=True)[-1].rows.to_pylist() == [{"a": "outside"}]
    with pytest.raises(RefusedError, match="never written"):
        ws.load("x", ws.root / "landing/in/a.txt")
    with pytest.raises(RefusedError, match="own files"):
        results(ws, named.replace(" x", " y"), {"p": ws.root / ".sqlkit/kept"}, any_file=True)


@pytest.mark.large
def test_signed_rows_are_neither_written_nor_dropped(ws):
    ws.sql(
        "create table t (a int) partitioned by (d string); insert into t partition (d='1') values (1)",
        write=True,
    )
    ws.sign("t", "1")
    for sql in (
        "insert into t partition (d='1') values (2)",
        "truncate table t",
        "alter table t drop partition (d='1')",
        "alter table t set tblproperties ('EXTERNAL'='TRUE')",
        "drop table t",
    ):
        with pytest.raises(Error, match="signed off"):
            ws.sql(sql, write=True)
    assert column(ws, "select a from t") == [1]


def test_sensitive_values_are_redacted_and_a_copy_of_them_is_reported(ws):
    marked = "tblproperties ('sqlkit.sensitive.columns'='{}')".format
    with pytest.raises(Error, match="no column 'tell', which its sqlkit"):
        results(ws, f"create table t (tel bigint) {marked('tell')}")
    ws.write("landing/s.txt", "555-0100\n")
    *_, loaded, _, copied = results(
        ws,
        f"create table t (tel bigint) {marked('tel')}; load data local inpath 'landing/s.txt' into table t;"
        "create table u (n bigint); insert into u select tel from t",
    )
    assert "line 1" in repr(loaded.notes) and "555" not in repr(loaded.notes)
    assert "Sensitive values go into n" in repr(copied.notes)


def test_a_dropped_tables_rows_do_not_come_back(ws):
    results(
        ws,
        "create table t (a int); insert into t values (1); truncate table t;"
        "drop table t; create table t (a int)",
    )
    with pytest.raises(Error, match="no longer kept"):
        ws.undo()
    assert column(ws, "select a from t") == []


def test_a_day_in_another_format_is_refused(ws):
    with pytest.raises(Error, match="formats '2019-07-26' as '20190726'"):
        results(ws, "insert into biz_emp partition (ds='2019-07-26') (emp_id) values ('1')")


@pytest.mark.parametrize(
    ("sql", "value", "warns"),
    [
        ("select 1 in (${v})", "1,2", True),
        ("select ${v}", "'a'", True),
        ("select max(${v})", "emp_id", True),
        ("select '${v}'", "'a'", False),
        ("select ${v}", "a, b", False),
    ],
)
def test_a_value_that_looks_like_sql_gets_a_warning(ws, sql, value, warns):
    assert ("never SQL" in repr(results(ws, sql, {"v": value})[0].notes)) == warns


@pytest.mark.parametrize(
    "sql",
    [
        "select 1, Reflect('a.B', 'c')",
        "create view v as select in_file('a', 'b')",
        "insert into t values (java_method('a.B', 'c'))",
    ],
)
def test_the_app_sends_no_call_of_code_on_the_server(ws, sql):
    with pytest.raises(Error, match=r"line 2, column \d+: '\w+' runs code"):
        results(ws, f"create table t (a string);\n{sql}")
    assert "t" not in column(ws, "show tables")


def test_a_refused_call_has_its_line_and_column(ws):
    with pytest.raises(Error, match="line 1, column 11: 'Reflect' runs code"):
        results(ws, "select 1, Reflect('a.B', 'c')")
