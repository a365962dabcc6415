"""Scripts of other shapes than one daily partition, against what a run of the dates in order gives."""

import pytest

from tests.support import bag, refusal
from tests.tasks.script.jobs import JOBS, add_jobs, add_script, by_hand, day, deliver, states

pytestmark = pytest.mark.large

BY_KIND = "create table kinds (n bigint) partitioned by (dt string, kind string)"
TOTAL_OF_KIND = """
insert overwrite table kinds partition (kind = 'KIND', dt = '${dt}')
select sum(n) from (
    select n from kinds where dt = '${before}' and kind = 'READ'
    union all select cast(v as bigint) from ev where dt = '${dt}'
) t
"""


def add_total(ws, name, kind, read=None):
    ws.write("tables/kinds.sql", BY_KIND)
    add_script(ws, name, TOTAL_OF_KIND.replace("KIND", kind).replace("READ", read or kind), target="kinds")


def test_a_reader_sees_the_month_so_far_and_no_later_subpartition(ws):
    deliver(add_jobs(ws), {3: {"a": 1}, 4: {"a": 2}})
    ws.write("tables/more.sql", "create table so_far (n bigint) partitioned by (m string);" + BY_KIND)
    writer = """insert overwrite table so_far partition (m = '${month}')
    select sum(v) from ev where dt <= '${dt}';
    insert overwrite table kinds partition (dt = '${month}', kind = '${dt}')
    select v from ev where dt = '${dt}'"""
    add_script(ws, "so_far", writer)
    reader = """insert overwrite table totals partition (dt = '${dt}')
    select n from so_far where m = '${month}' union all select sum(n) * 10 from kinds where dt = '${month}'"""
    add_script(ws, "totals", reader)
    for name in ("so_far", "totals"):
        ws.edit(f"tasks/{name}/task.toml", "[dates]", '[dates]\nmonth = { format = "yyyy-MM" }')
    ws.run("so_far", day(3))
    ws.run("so_far", day(4))
    ws.run("totals", start=day(3), end=day(4))
    assert ws.rows("totals") == bag([(1, day(3)), (10, day(3)), (3, day(4)), (30, day(4))])
    assert set(states(ws, "totals").values()) == {"done"}


def test_a_later_date_still_removes_what_an_earlier_one_adds(ws):
    deliver(add_jobs(ws), {1: {"a": 1}, 2: {"b": 2}})
    sql = "truncate table late; insert into late partition (dt) select k, v, k from ev where dt = '${dt}'"
    add_script(ws, "late", sql)
    ws.run("late", day(2))
    ws.run("late", day(1))
    assert (ws.rows("late"), set(states(ws, "late").values())) == (bag([("b", 2, "b")]), {"done"})


def test_a_rebuild_of_one_date_leaves_the_others_of_a_stateless_script(ws):
    deliver(add_jobs(ws, "late"), {1: {"a": 1}, 2: {"a": 2}})
    ws.run("late", start=day(1), end=day(2))
    assert not ws.run("late", day(2), rebuild=True).write_order


def test_an_old_build_with_the_same_total_does_not_make_a_date_done(ws):
    deliver(add_jobs(ws, "totals"), {1: {"a": 1}, 2: {"a": 2}})
    ws.run("totals", start=day(1), end=day(2))
    deliver(ws, {1: {"a": 2}, 2: {"a": 1}})
    ws.run("totals", day(1))
    deliver(ws, {2: {"a": 2}})
    assert states(ws, "totals") == {day(1): "done", day(2): "stale"}
    ws.run("totals", day(1))
    assert ws.rows("totals") == bag([(2, day(1)), (4, day(2))])


def test_a_script_leaves_the_partitions_of_other_jobs_alone(ws):
    deliver(add_jobs(ws), {1: {"a": 1}, 2: {"a": 2}})
    add_total(ws, "first", "a")
    ws.run("first", day(1))
    add_total(ws, "reader", "r", read="a")
    assert "Put both jobs into one script" in refusal(ws.run, "reader", day(2)).message
    ws.sql(f"insert into kinds partition (dt = '{day(1)}', kind = 'x') values (7)", write=True)
    ws.run("first", day(2))
    ws.run("first", day(1), rebuild=True)
    # The dates of a task that is gone do not pass to one that writes other partitions.
    (ws.root / "tasks/first").rename(ws.root / "first")
    add_total(ws, "second", "b")
    ws.run("second", day(2))
    assert ws.rows("kinds") == bag([(7, day(1), "x"), (1, day(1), "a"), (3, day(2), "a"), (2, day(2), "b")])


def test_a_new_format_does_not_apply_a_date_twice(ws):
    deliver(add_jobs(ws), {1: {"a": 1}})
    add_script(ws, "log", "insert into log select '${dt}', count(*) from ev")
    ws.run("log", day(1))
    ws.edit("tasks/log/task.toml", "yyyy-MM-dd", "yyyyMMdd")
    assert "another format" in refusal(ws.run, "log", day(1)).message
    ws.run("log", day(1), rebuild=True)
    assert ws.rows("log") == bag([("20240228", 1)])


def test_a_temporary_table_hides_a_lasting_one_only_while_it_exists(ws):
    deliver(add_jobs(ws), {1: {"a": 1}})
    sql = """create temporary table ev as select k, v * 10 v from ev where dt = '${dt}';
    create temporary table latest (k string, v int, tags array<string>);
    insert into latest select ev.k, ev.v, array('x') from ev;
    insert overwrite table late partition (dt = '${dt}') select k, v from latest;
    drop table ev; drop table latest;
    insert overwrite table latest select k, v from ev where dt = '${dt}'"""
    add_script(ws, "late", sql)
    ws.run("late", day(1))
    assert (ws.rows("late"), ws.rows("latest")) == (bag([("a", 10, day(1))]), bag([("a", 1)]))
    deliver(ws, {2: {"a": 2}})
    assert states(ws, "late") == {day(1): "done", day(2): "missing"}


def test_readers_stay_done_when_a_table_is_adopted_again(ws):
    deliver(add_jobs(ws, "open_items"), {n: {"a": n} for n in range(1, 6)})
    reader = "insert overwrite table totals partition (dt = '${dt}') select sum(v) from open_items"
    add_script(ws, "totals", reader)
    ws.run_all(start=day(1), end=day(2))
    by_hand(ws, ["open_items"], [3, 4])
    ws.adopt("open_items", day(4))
    ws.run_all(day(5))
    assert set(states(ws, "open_items").values()) == {"done"}
    assert [states(ws, "totals")[day(n)] for n in (1, 2, 5)] == ["done"] * 3
    assert not ws.run("totals", day(1)).write_order
    assert ws.rows("totals") == bag([(1, day(1)), (3, day(2)), (15, day(5))])


def test_expired_rows_are_dropped_and_their_reader_is_refused(ws):
    deliver(add_jobs(ws, "totals"), {n: {"a": 1} for n in range(1, 6)})
    ws.write("sqlkit.toml", "[limits]\nreplay_dates = 1")
    reader = "insert overwrite table seen partition (dt = '${dt}') select sum(n), 0, 0 from totals"
    add_script(ws, "seen", reader + " where dt = '${dt}'")
    ws.run_all(start=day(1), end=day(4))
    for run in ws.runs_and_parts():
        run.expires = None
        ws.ledger.save(run)
    last = ws.run("totals", day(5))
    assert sum(f"_r{last.id}_" not in name for name in ws.engine().work_tables()) == 1
    assert "those rows are not kept" in refusal(ws.run, "seen", day(1)).message
    ws.edit("tasks/totals/script.sql", "sum(n)", "sum(n + 0)")
    assert ws.status("totals")[0]["reason"].endswith(f"sqlkit adopt totals --through {day(5)}")
    ws.undo(last.id)
    assert not ws.run("totals", day(4)).write_order


def test_an_error_in_a_range_names_its_date(ws):
    deliver(add_jobs(ws), {1: {"a": 1}, 2: {"a": 2}})
    add_script(ws, "log", JOBS["log"] + " and assert_true(v < 2 or dt <> '${dt}') is null")
    assert f"The business date was {day(2)}." in refusal(ws.run, "log", start=day(1), end=day(2)).message


def test_a_month_does_not_start_the_days_that_are_still_to_come(ws):
    deliver(add_jobs(ws), {3: {"a": 1}})
    ws.write("tasks/log/task.toml", 'kind = "script"\ntarget = "log"\nformat = "yyyy-MM"')
    ws.write("tasks/log/script.sql", "insert overwrite table log select '${dt}', 1")
    add_script(ws, "latest", JOBS["latest"] + " and v in (select n from log)")
    ws.run_all(day(3))
    assert (ws.rows("latest"), states(ws, "latest")) == (bag([("a", 1)]), {day(3): "done"})


def test_a_date_depends_only_on_the_landing_folders_that_it_reads(ws):
    add_jobs(ws, "totals")
    ws.edit("tables/jobs.sql", "create table ev", "create external table ev")
    landing = " row format delimited fields terminated by ',' location 'landing/ev'"
    ws.edit("tables/jobs.sql", ";\ncreate table open_items", f"{landing};\ncreate table open_items")
    first_load = "insert overwrite table totals partition (dt = '${dt}') select sum(v) from ev"
    ws.write("tasks/totals/first_load.sql", first_load)
    for number in (1, 2):
        ws.write(f"landing/ev/dt={day(number)}/a.csv", f"a,{number}\n")
    ws.run("totals", start=day(1), end=day(2))
    assert ws.rows("totals") == bag([(1, day(1)), (3, day(2))])
    assert ws.findings(refusal(ws.run, "totals", day(3))).keys() == {"empty_sources"}
    ws.write(f"landing/ev/dt={day(2)}/a.csv", "a,50\n")
    assert states(ws, "totals") == {day(1): "done", day(2): "stale", day(3): "failed"}
