"""ADD COLUMNS, CHANGE COLUMN, RENAME TO and SHOW FUNCTIONS."""

import pytest

from sqlkit.engines.duckdb import DuckDB
from sqlkit.errors import Error
from sqlkit.interpreter import metastore
from sqlkit.masking.columns import sensitive_in
from tests.interpreter.support import column, results


def rows(ws, sql):
    return [tuple(row.values()) for row in ws.sql(sql).to_pylist()]


def masked(ws, name):
    return sensitive_in(project := ws.project(), project.table(name))


def test_show_functions_lists_those_that_a_query_can_call(ws):
    assert {"nvl", "sum", "explode", "row_number"} <= set(column(ws, "show functions"))
    assert column(ws, "show functions like 'DATE_S*|%ecode'") == ["date_sub", "decode"]
    assert column(ws, "show functions 'nvl.*'")[:1] == column(ws, "show functions nvl") == ["nvl"]


@pytest.mark.large
def test_columns_and_names_change_and_the_rows_stay(ws):
    start = """create database d; create table t (a int comment 'old', f float) partitioned by (dt string);
        alter table t add partition (dt='empty'); insert into t partition (dt='1') values (7, 0.1);
        create view v as select a from t;
        alter table t add columns (b map<string,array<decimal(5,2)>> comment '新', `c d` char(3)) cascade"""
    results(ws, start)
    assert rows(ws, "select * from t")[0][2:] == (None, None, "1")
    script = """alter table t change column a n varchar(5); alter table t change f f double comment 'wide';
        alter table t rename to d.u; select n, f, dt from d.u"""
    renamed, *_, selected = results(ws, script)
    assert selected.rows.to_pylist() == [{"n": "7", "f": 0.1, "dt": "1"}]
    assert "the view v" in renamed.notes[0] and "no longer be undone: 2, 1" in renamed.notes[-1]
    assert rows(ws, "describe d.u")[:3] == [
        ("n", "varchar(5)", "old"),
        ("f", "double", "wide"),
        ("b", "map<string,array<decimal(5,2)>>", "新"),
    ]
    assert column(ws, "show partitions d.u") == ["dt=1", "dt=empty"] and "t" not in column(ws, "show tables")
    ws.sql("create table p (a int) stored as parquet; insert into p values (300)", write=True)
    for sql, reason in {
        "d.u change f f int": "cannot hold 1 of the values",
        "d.u change n n date": "cannot be read with date",
        "d.u change f f double first": "moves no values",
        "d.u change dt day string": "partition column",
        "d.u change n f string": "two columns called 'f'",
        "d.u add columns (DT int)": "two columns called 'dt'",
        "d.u add columns (x money)": "column 32: .*money",
        "d.u rename to p": "already exists",
        "d.u rename to nowhere.u": "no database",
        "d.u rename to sqlkit_work.u": "own scratch",
        "p change a b int": "by name",
        "p change a a tinyint": "cannot hold 1",
        "v add columns (x int)": "is a view",
        "biz_emp add columns (x int)": "defined in tables/",
        "biz_emp rename to x": "defined in tables/",
    }.items():
        with pytest.raises(Error, match=reason):
            ws.sql(f"alter table {sql}", write=True)
    ws.sign("d.u", "1")
    with pytest.raises(Error, match="signed off"):
        ws.sql("alter table d.u rename to w", write=True)


@pytest.mark.large
def test_a_column_that_is_added_in_tables_comes_before_the_partition_columns(ws):
    ws.write("tables/t.sql", "create table t (a int) partitioned by (dt string)")
    ws.sql("insert into t partition (dt='1') values (1)", write=True)
    ws.edit("tables/t.sql", "a int", "a int, b int")
    ws.sql("insert into t partition (dt) select * from t", write=True)
    assert rows(ws, "select * from t") == [(1, None, "1")] * 2


@pytest.mark.large
def test_an_undo_outlives_added_columns_and_a_pin_stops_a_rename(ws):
    script = """create table t (a int); insert into t values (1); truncate table t;
        alter table t add columns (b int)"""
    emptied = results(ws, script)[2].run
    ws.pin(emptied)
    with pytest.raises(Error, match="pinned"):
        ws.sql("alter table t rename to u", write=True)
    ws.undo(emptied)
    assert rows(ws, "select * from t") == [(1, None)]


@pytest.mark.large
def test_sensitive_columns_and_their_copies_stay_masked(ws):
    script = """create table t (pin int, n int) tblproperties ('sqlkit.sensitive.columns'='pin');
        create table c (x int, n int); insert into t values (1, 2); insert into c select pin, n from t;
        alter table t change pin code int; alter table t add columns (pin int); alter table t rename to u;
        create table t (pin int); alter table c change x y int; alter table c rename to e"""
    results(ws, script)
    assert "code" in masked(ws, "u") and masked(ws, "e") == ["y"]


@pytest.mark.large
@pytest.mark.parametrize("committed", [False, True])
def test_the_next_script_settles_an_interrupted_alter(ws, monkeypatch, committed):
    def crash(*arguments):
        raise SystemExit

    ws.sql("create table t (a int comment 'kept'); insert into t values (1)", write=True)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(metastore, "end_alters", crash)
        if not committed:
            patch.setattr(DuckDB, "alter", crash)
        ws.sql("alter table t rename to u", write=True)
    [name] = column(ws, "show tables like 't|u'")
    assert name == "tu"[committed] and column(ws, f"select a from {name}") == [1]
    assert rows(ws, f"describe {name}") == [("a", "int", "kept")]
