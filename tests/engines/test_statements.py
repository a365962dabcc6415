"""Scripts on every engine."""

import os
import re
import threading

import pytest

from sqlkit.engines.clients.base import ClientRequest
from sqlkit.errors import CancelledError, Error, RefusedError
from sqlkit.interpreter import read_script
from tests.engines.support import CLUSTERS, DAILY, PLAIN, Warehouse
from tests.interpreter import compared
from tests.support import AWKWARD_TEXTS, bag, refusal


def rows(warehouse, sql, **options):
    return bag(warehouse.sql(sql, **options).to_pylist())


def listed(warehouse, sql):
    return warehouse.sql(sql)[0].to_pylist()


@pytest.mark.only("hive2")
def test_the_recorded_answers_are_hives(blank, tmp_path):
    """SQLKIT_RECORD=1 records them again."""
    # Hive would take the space in the usual folder's name for the end of a path.
    (plain := tmp_path / "plain").mkdir()
    (plain / "sqlkit.toml").touch()
    warehouse = Warehouse.on(blank.server, plain)
    engine = warehouse.engine(writing=True)

    def send(sql):
        is_query = re.match(r"show|desc|select|set [^=]*$", sql)
        return engine._send(ClientRequest(sql, "query" if is_query else "write")).rows

    with engine.session():
        send("drop database if exists cmp cascade")
        found = compared.answers(warehouse, send)
    if os.environ.get("SQLKIT_RECORD"):
        compared.record(found)
    assert found == compared.recorded()


@pytest.mark.essential
def test_a_script_writes_and_is_undone(own):
    script = f"""
        use own;
        set mapreduce.job.name=a script;
        insert into daily partition (dt='${{day}}') values (1, 'a'), (2, null);
        select count(*) from {DAILY}"""
    *_, written, counted = own.script_session(write=True).run(read_script(script), {"day": "d1"}, cap=5)
    assert counted.rows[0].to_pylist() == [2]
    assert listed(own, "show partitions own.daily") == ["dt=d1"]
    own.undo(written.run)
    assert listed(own, "show partitions own.daily") == []


def test_partitions_are_written_added_and_dropped(own):
    own.sql(f"insert into {PLAIN} values (1, 'a'), (2, 'b'), (3, null)", write=True)
    unnamed, value = "__HIVE_DEFAULT_PARTITION__", "note"
    if own.engine().dialect not in ("duckdb", "hive"):
        with pytest.raises(Error, match="some rows have no dt"):
            own.sql(f"insert into {DAILY} partition (dt) select id, note, note from {PLAIN}", write=True)
        unnamed, value = "0", "coalesce(note, '0')"
    own.sql(
        f"""use own;
        insert overwrite table daily partition (dt) select id, note, {value} from plain;
        insert into daily partition (dt='a') select id + 10, concat(note, '!') from plain where id = 1;
        alter table daily add partition (dt='new')""",
        write=True,
    )
    everything = bag([(1, "a", "a"), (11, "a!", "a"), (2, "b", "b"), (3, None, unnamed)])
    assert rows(own, f"select * from {DAILY}") == everything
    own.sql("alter table own.daily drop partition (dt >= 'b')", write=True, allow_shrink=True)
    assert listed(own, "show partitions own.daily") == [f"dt={unnamed}", "dt=a"]
    own.undo(own.runs()[0].id)
    assert rows(own, f"select * from {DAILY}") == everything
    assert "dt=new" in listed(own, "show partitions own.daily")


def test_tables_are_created_loaded_and_described(own):
    own.write("landing/people.txt", "1,ann\nx,张三\n")
    script = """use own;
        create table people (id int comment 'who', name string) row format delimited fields terminated by ',';
        load data local inpath 'landing/people.txt' into table people;
        create table copied stored as orc as select id, upper(name) as name from people;
        create table alike like daily;
        create view known as select name from copied where id is not null;
        select * from known"""
    results = list(own.script_session(write=True).run(read_script(script)))
    assert "line 2" in " ".join(results[2].notes)
    assert results[-1].rows.to_pylist() == [{"name": "ANN"}]
    assert listed(own, "show tables in own") == ["alike", "copied", "daily", "known", "people", "plain"]
    assert listed(own, "use own; show views") == ["known"]
    assert listed(own, "describe own.people") == ["id", "name"]
    assert listed(own, "show columns in own.alike") == ["id", "note", "dt"]
    assert "people" in " ".join(listed(own, "show create table own.people"))
    assert "own" in listed(own, "show databases") and "sqlkit_work" not in listed(own, "show databases")
    own.load("own.people", own.write("more.csv", "name,id\neve,3\n"), append=True)
    assert rows(own, "select id from own.people") == bag([(1,), (None,), (3,)])


def test_values_stay_values_and_rows_are_capped(own):
    texts = {f"v{n}": text for n, text in enumerate(AWKWARD_TEXTS)}
    listing = ", ".join(f"({n}, '${{{name}}}')" for n, name in enumerate(texts))
    own.sql(f"insert into {PLAIN} values {listing}", texts, write=True)
    script = read_script(f"select note, id from {PLAIN} order by id")
    [capped] = own.script_session().run(script, cap=2)
    assert (capped.rows[0].to_pylist(), capped.truncated) == (AWKWARD_TEXTS[:2], True)
    assert "LIMIT 3" in capped.sent[-1]
    assert capped.fetch_all()[0].to_pylist() == AWKWARD_TEXTS
    [plan] = own.script_session().run(script, explain=True)
    assert "plain" in " ".join(plan.rows["plan"].to_pylist()).lower()
    with pytest.raises(Error, match="line 2, column 7") as caught:
        own.sql(f"select id,\n      nothing from {PLAIN}")
    assert "nothing" in caught.value.message


@pytest.mark.only(*CLUSTERS)
def test_a_cluster_keeps_its_tables(own):
    own.sql(f"insert into {PLAIN} values (1, 'a')", write=True)
    own.allow([PLAIN])
    for sql, reason in {
        f"drop table {PLAIN}": "never drops",
        f"drop table if exists {PLAIN}": "never drops",
        f"alter table {PLAIN} rename to own.other": "may not write",
        "drop database own cascade": "never drops",
        f"alter table {PLAIN} set tblproperties ('EXTERNAL'='TRUE')": "never drops",
        f"insert into {DAILY} partition (dt='a') values (1, 'a')": "may not write",
        "create table own.other (id int)": "may not write",
        "create database other": "may not write",
        f"load data inpath '/tmp/x' into table {PLAIN}": "cannot be undone",
    }.items():
        with pytest.raises(RefusedError, match=reason):
            own.sql(sql, write=True)
    assert "allow-shrink" in refusal(own.sql, f"truncate table {PLAIN}", write=True).message
    assert rows(own, f"select id from {PLAIN}") == bag([(1,)])
    own.sql(f"truncate table {PLAIN}", write=True, allow_shrink=True)
    assert not rows(own, f"select id from {PLAIN}")


def test_a_cancelled_write_leaves_the_table(own):
    own.load_rows(PLAIN, [{"id": n, "note": "a"} for n in range(3000)])
    slow = f"""insert overwrite table {PLAIN} select max(a.id + b.id * c.id), 'b'
        from {PLAIN} a cross join {PLAIN} b cross join {PLAIN} c"""
    session = own.script_session(write=True, allow_shrink=True)
    threading.Timer(1.0, session.cancel).start()
    with pytest.raises(CancelledError):
        list(session.run(read_script(slow)))
    assert own.one(f"select count(*) from {PLAIN}") == 3000
