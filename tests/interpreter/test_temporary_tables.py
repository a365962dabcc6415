"""Temporary tables hide lasting ones, end with their script, and pass sensitive marks on."""

import subprocess
import sys

import pytest

from sqlkit.errors import Error
from sqlkit.interpreter import read_script
from sqlkit.masking.columns import sensitive_in
from tests.interpreter.support import column, results
from tests.support import Bench


def leftovers(ws):
    state = ws.root / ".sqlkit"
    files = [
        *state.glob("sessions/*/*"),
        *state.glob("sensitive/*/sqlkit_work*"),
        *state.glob("locks/script*"),
    ]
    return [*files, *(name for name in ws.engine().work_tables() if name.startswith("sqlkit_work.t"))]


def values(script_results):
    return [
        [tuple(r.values()) for r in each.rows.to_pylist()] for each in script_results if each.rows is not None
    ]


@pytest.mark.large
def test_a_temporary_table_hides_a_lasting_one_until_it_is_dropped(ws):
    ws.write("landing/t.txt", "4\n")
    ws.sql("create table t (a int); insert into t values (1); create view v as select a from t", write=True)
    script = """create temporary table t as select a + 1 as a from t; insert into t values (3);
        load data local inpath 'landing/t.txt' into table t;
        select sum(t.a), sum(v.a) from t join v on t.a = v.a;
        alter table t add columns (c char(3)); alter table t change a n bigint;
        insert overwrite table t select max(n), 'x' from t; alter table t rename to u;
        select * from u where c = 'x'; show tables like 't|u'; describe u; select a from t;
        create temporary table t like u; drop table t; truncate table u; select count(*) from u"""
    ran = results(ws, script)
    assert values(ran) == [
        [(9, 9)],
        [(4, "x  ")],
        [("t",), ("u",)],
        [("n", "bigint", ""), ("c", "char(3)", "")],
        [(1,)],
        [(0,)],
    ]
    assert ran[1].message == "Rows in the temporary table t: 2." and len(ws.runs()) == 1
    assert column(ws, "show tables like 't|u'") == ["t"] and not leftovers(ws)
    for sql, reason in {
        "insert into x values (1, 2)": "but needs 1",
        "insert into x select 1, 2": ": x takes 1 columns",
        "create view w as select * from x": "'x', which is a temporary table",
        "create temporary table x (a int)": "already exists",
        "create temporary table y (a int) partitioned by (d int)": "no partitions",
        "alter table x set tblproperties ('a'='b')": "cannot be changed",
    }.items():
        with pytest.raises(Error, match=reason):
            ws.sql(f"create temporary table x (a int); {sql}", write=True)
    assert not leftovers(ws)


def test_it_needs_no_writable_name_and_its_rows_can_be_downloaded_and_explained(ws):
    ws.write("sqlkit.toml", "[connections.kept]\nwritable = ['mine.*']")
    kept = Bench(ws.root, "kept")
    script = "create temporary table t as select explode(array(1, 2, 3)) as a; select a from t order by a"
    shown = results(kept, script, cap=1)[-1]
    assert shown.truncated and shown.fetch_all()[0].to_pylist() == [1, 2, 3]
    assert len(list(kept.script_session().run(read_script(script), explain=True))) == 2
    with pytest.raises(Error, match="may not write t"):
        kept.sql(f"{script}; drop table t; drop table t", write=True)


@pytest.mark.large
def test_sensitive_values_stay_masked_when_they_pass_through_one(ws):
    script = """create table s (pin int, n int) tblproperties ('sqlkit.sensitive.columns'='pin');
        insert into s values (1, 2); create table c (x int, y int);
        create temporary table t (a int, b int); insert into t select pin, n from s;
        alter table t change a k int; create temporary table c as select k as x, b as y from t;
        alter table c rename to u; insert into c select * from u; create table e as select * from t"""
    results(ws, script)
    project = ws.project()
    assert [sensitive_in(project, project.table(name)) for name in "ce"] == [["x"], ["k"]]
    assert not leftovers(ws)


@pytest.mark.large
def test_the_next_script_drops_those_of_a_killed_one_but_not_those_of_a_running_one(ws):
    script = "create temporary table t as select 1 as a; select a from t"
    killed = f"""import os, sys, sqlkit; from sqlkit.interpreter import read_script
for _ in sqlkit.open(sys.argv[1]).script_session(write=True).run(read_script({script!r})): os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed, ws.root], check=True, timeout=60)
    assert leftovers(ws)
    running = ws.script_session(write=True).run(read_script(script))
    next(running)
    ws.sql("select 1")
    assert values(running) == [[(1,)]] and not leftovers(ws)
