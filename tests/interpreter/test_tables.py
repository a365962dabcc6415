"""Where sqlkit's tables add to Hive's or differ from them. test_as_hive.py covers what is the same."""

import json
import threading

import pytest

from sqlkit import cli
from sqlkit.errors import Error, RefusedError, RunError
from sqlkit.interpreter import read_script
from tests.interpreter.support import column, results
from tests.support import Bench


def test_a_scripts_tables_persist_and_work_in_loads_and_saved_queries(ws, prod):
    script = (
        "create table t (Id int, note string) partitioned by (d string); create view v as select id from t"
    )
    ws.sql(script, write=True)
    later = Bench(ws.root, "local")
    later.load_text("t", "id,note,d\n1,a,x")
    later.write("queries/mine.sql", "use default; set hivevar:n=${low};\nselect id from v where id >= ${n}")
    assert later.query("mine", low=1).to_pylist() == [{"id": 1}]
    assert "t" not in column(prod, "show tables")
    file = ws.root / ".sqlkit/warehouses/local/made.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "format": 2, "tables": []}))
    with pytest.raises(RefusedError, match="newer sqlkit"):
        later.sql("show tables")


def test_the_command_prints_each_result_and_reads_what_its_user_names(ws, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.txt").write_text("1\nx\n")
    (tmp_path / "job.sql").write_text(
        "create table t (id int);\nload data local inpath 'ids.txt' into table t;\n"
        "select max(id) as top from t; select count(*) as n from t;\nselect nothing from t"
    )
    with pytest.raises(SystemExit) as exit:
        cli.main(["-w", str(ws.root), "sql", "-f", "job.sql", "--write", "--format", "csv"])
    printed, messages = capsys.readouterr()
    assert (exit.value.code, printed.split()) == (1, ["top", "1", "n", "2"])
    assert all(part in messages for part in ("sqlkit undo 1", "ids.txt, line 2", "job.sql, line 4, column 8"))


def test_explaining_a_script_writes_nothing(ws):
    script = read_script("use default; create table t (a int); insert into t select 1 from biz_emp")
    used, plan = ws.script_session().run(script, explain=True)
    assert (used.kind, plan.rows.column_names) == ("setting", ["plan"])
    assert "t" not in column(ws, "show tables")


@pytest.mark.large
def test_each_write_is_undone(ws):
    def state():
        return column(ws, "show partitions t"), ws.rows("t")

    ws.write("landing/a.txt", "9\n")
    start = """create table t (a int) partitioned by (d string); alter table t add partition (d='empty');
        insert into t partition (d) values (1, 'a'), (2, 'a'), (3, 'a'), (4, 'b')"""
    ws.sql(start, write=True)
    before = state()
    for sql in (
        "insert into t partition (d='a') values (9)",
        "insert overwrite table t partition (d='a') select 1 from t where false",
        "insert overwrite table t partition (d) values (9, 'a'), (9, 'new')",
        "load data inpath 'landing/a.txt' overwrite into table t partition (d='a')",
        "truncate table t",
        "alter table t add partition (d='new')",
        "alter table t drop partition (d='a'), partition (d='empty')",
    ):
        [result] = results(ws, sql)
        assert state() != before, sql
        ws.undo(result.run)
        assert state() == before, sql


@pytest.mark.large
def test_an_external_table_follows_its_folder_until_it_is_converted(ws):
    first = ws.write("landing/e/d=1/a.txt", "1\nx\n")
    script = (
        "create external table e (a int) partitioned by (d int) location 'landing/e'; msck repair table e"
    )
    ws.sql(script, write=True)
    ws.write("landing/e/d=1/b.txt", "2\n")
    [read] = results(ws, "select sum(a) from e")
    assert read.rows[0].to_pylist() == [3] and "a.txt, line 2" in " ".join(read.notes)
    ws.sql(
        "alter table e set tblproperties ('EXTERNAL'='FALSE'); insert into e partition (d=1) values (4)",
        write=True,
    )
    assert (column(ws, "select sum(a) from e"), column(ws, "show partitions e")) == ([7], ["d=1"])
    ws.sql("drop table e; create table e (a int)", write=True)
    assert column(ws, "select a from e") == [] and first.exists()


@pytest.mark.large
def test_writes_that_hive_would_corrupt_or_sqlkit_cannot_imitate_are_refused(ws):
    script = """create table t (s string, a array<string>) partitioned by (n int)
            row format delimited fields terminated by ',' collection items terminated by '|';
        insert into t partition (n=1) select 'a|b', array('c');
        create table flagged (a int) partitioned by (f boolean);
        create external table gone (a int); insert into gone values (1); drop table gone"""
    ws.sql(script, write=True)
    for sql, reason in {
        "insert into t partition (n=1) select 'a,b', array('c')": "text file",
        "insert into t partition (n=1) select 'a', array('c|d')": "text file",
        "insert into t partition (n) select 'a', array('c'), null": "some rows have no n",
        "set hive.exec.max.dynamic.partitions=1; insert into t partition (n) (n) values (1), (2)": "makes 2",
        "insert into flagged partition (f=false) values (1)": "no partitions by a boolean",
        "alter table t set tblproperties ('serialization.null.format'='')": "read already",
        "create table gone (b string)": "has left its rows",
        "create table broken as select 'a\\nb' as s": "text file",
    }.items():
        with pytest.raises(Error, match=reason):
            ws.sql(sql, write=True)
    assert ws.one("select count(*) from t") == 1
    assert {"gone", "broken"}.isdisjoint(column(ws, "show tables"))


@pytest.mark.large
def test_scripts_that_run_together_lose_nothing(ws):
    ws.sql("create table t (a int)", write=True)

    def work(n):
        Bench(ws.root).sql(
            f"create table t{n} as select {n} as a; insert into t select a from t{n}", write=True
        )

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(column(ws, "select a from t")) == [0, 1, 2, 3]
    assert column(ws, "show tables 't.'") == ["t0", "t1", "t2", "t3"]


def test_sized_text_keeps_its_type_in_a_view_and_an_unknown_type_is_refused(ws):
    ws.sql("create table t (v varchar(3), c char(2)); create view w as select * from t", write=True)
    assert ws.sql("describe w")[1].to_pylist() == ["varchar(3)", "char(2)"]
    with pytest.raises(Error, match="'u' is made of a char or a varchar"):
        ws.sql("create table t2 as select upper(v) u from t", write=True)
    ws.sql("create table t2 as select cast(upper(v) as string) u from t", write=True)
    assert ws.sql("describe t2")[1].to_pylist() == ["string"]


def test_a_negative_partition_needs_quotes_unless_it_is_a_parameter(ws):
    ws.sql("create table t (i int) partitioned by (n int)", write=True)
    with pytest.raises(Error, match="in quotes, as '-1'"):
        ws.sql("alter table t add partition (n=-1)", write=True)
    results(ws, "alter table t add partition (n='-1') partition (n=${n})", {"n": -2})
    assert sorted(column(ws, "show partitions t")) == ["n=-1", "n=-2"]


def test_an_error_inside_a_run_has_one_place(ws):
    with pytest.raises(RunError) as caught:
        ws.sql("create table t (b binary);\n  insert into t select 1", write=True)
    error = caught.value
    assert (error.file, error.line, error.column) == ("The SQL", 2, 24)
    assert error.message == "int cannot be cast to binary here. Nothing was written."
