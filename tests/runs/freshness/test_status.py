from datetime import date

import pytest

from sqlkit.runs.freshness.builds import BuildRecorder
from sqlkit.sql.analysis.partition_dependencies import ANY_PARTITION, dependency_condition, sources_by_target
from sqlkit.sql.files.sql_file import parse_sql_file
from tests.runs.backfills.support import CLEAN, DAYS, NAMES, RAW, correct, states, task
from tests.support import ORDERS, SHOPS, change, line, quote, refusal


def reasons(ws, task):
    return {each["partition"]: (each["state"], each["reason"]) for each in ws.status(task)}


def test_a_corrected_source_is_stale_until_it_is_rebuilt_or_taken_back(chain):
    assert chain.status("clean")[0] == {
        "partition": DAYS[0],
        "state": "done",
        "reason": "",
        "rows": 1,
        "dimension_changed": False,
    }
    load = correct(chain, DAYS[1], 11)
    assert reasons(chain, "clean")[DAYS[1]] == ("stale", f"The source {RAW} changed in {DAYS[1]}.")
    chain.run("clean", DAYS[1], dry_run=True)
    assert (states(chain, "clean"), states(chain, "monthly")) == (
        ["done", "stale", "done"],
        ["waiting", "done"],
    )
    run = chain.run("clean", DAYS[1])
    assert (states(chain, "clean"), states(chain, "monthly")) == (["done"] * 3, ["stale", "done"])
    chain.undo(run.id)
    assert states(chain, "clean") == ["done", "stale", "done"]
    chain.undo(load.id)
    assert states(chain, "clean") + states(chain, "monthly") == ["done"] * 5


def test_only_what_decides_the_rows_makes_the_sql_stale(chain):
    chain.configure("clean", 'label = "Clean"')
    chain.edit("tasks/clean/select.sql", "select r.id", "-- A comment.\nSELECT\n  r.id")
    assert states(chain, "clean") == ["done"] * 3
    chain.edit("tasks/clean/select.sql", "where", "where amount > 0 and")
    assert reasons(chain, "clean")[DAYS[0]] == ("stale", "The task's SQL or settings changed.")
    assert chain.run("clean", only="stale").outcomes == {"unchanged": 3}
    assert states(chain, "clean") == ["done"] * 3


def test_a_changed_dimension_is_only_a_mark(chain):
    run = chain.run("clean", only="dimension")
    assert run.message == "No partition is in that state."
    chain.load_rows(NAMES, [{"id": 1, "name": "uno"}])
    assert {(each["state"], each["dimension_changed"]) for each in chain.status("clean")} == {("done", True)}
    assert chain.run("clean", start=DAYS[1], end=DAYS[2], only="dimension").outcomes == {"changed": 2}


def test_missing_failed_and_written_by_others(chain):
    correct(chain, "2021-03-03", -1)
    assert states(chain, "clean")[3:] == ["missing", "missing"]
    refusal(chain.run, "clean", only="missing")
    assert states(chain, "clean")[3:] == ["done", "failed"]
    assert "Negative: 1." in chain.status("clean")[-1]["reason"]
    with chain.engine()._open_cursor() as cursor:
        cursor.execute(f"update {RAW} set amount = 5 where dt = '{DAYS[0]}'")
        cursor.execute(f"update {CLEAN} set amount = 5 where dt = '{DAYS[1]}'")
    assert states(chain, "clean")[:3] == ["stale", "stale", "done"]
    assert "outside this task" in chain.status("clean")[1]["reason"]


def test_a_source_that_expires_makes_nothing_stale_but_one_that_is_taken_out_does(chain):
    for day, expected in ((DAYS[1], ["done", "stale", "done"]), (DAYS[0], ["done"] * 3)):
        with chain.engine()._open_cursor() as cursor:
            cursor.execute(f"delete from {RAW} where dt = '{day}'")
        assert states(chain, "clean") == expected


def test_a_landing_file_makes_stale_only_its_years(ws):
    ws.load_response("a.json", quote("x", "1991-01-02"))
    ws.load_response("b.json", quote("x", "1992-01-02"))
    assert ws.run("stock_reload", only="missing").outcomes == {"changed": 2}
    ws.load_response("b.json", quote("x", "1992-01-02", 11.0))
    assert states(ws, "stock_reload") == ["done", "stale"]
    assert "b.json" in ws.status("stock_reload")[1]["reason"]
    ws.undo()
    assert states(ws, "stock_reload") == ["done", "done"]


@pytest.mark.large
def test_a_zippers_days(ws):
    task, days = "employee_zipper", ["20190725", "20190727", "20190728"]
    ws.load_rows("biz_emp", [change("1", day, f"2019-07-{day[6:]} 10:00:00", day) for day in days])
    ws.run(task, days[1])
    assert states(ws, task) == ["done", "done", "done", "missing"]
    ws.load_rows("biz_emp", [change("1", "other", "2019-07-27 10:00:00", days[1])])
    run = ws.run(task, only="missing,stale")
    assert (run.outcomes, states(ws, task)) == ({"changed": 2}, ["done"] * 4)
    ws.undo()
    assert states(ws, task) == ["done", "done", "stale", "missing"]
    with ws.engine()._open_cursor() as cursor:
        cursor.execute('delete from "default".zipper_biz_emp')
    refusal(ws.run, task, days[0])
    assert states(ws, task) == ["failed", "stale", "stale", "missing"]


def test_an_old_day_whose_load_is_undone_has_not_expired(chain):
    load = correct(chain, "2021-02-26", 500)
    chain.run("clean", only="missing")
    chain.undo(load.id)
    assert states(chain, "clean") == ["stale", "done", "done", "done"]


@pytest.mark.large
def test_a_preview_warns_of_a_store_that_would_move(ws):
    ws.load_rows(SHOPS, [{"id": "s1", "city_id": "c1", "trade_area_id": "t1"}])
    ws.load_rows(ORDERS, [line("o1", 10, DAYS[0])])
    ws.run("sale_daycount", DAYS[0])
    ws.load_rows(SHOPS, [{"id": "s1", "city_id": "c1", "trade_area_id": "t2"}])
    [moved] = ws.findings(ws.run("sale_daycount", DAYS[0], dry_run=True))["moved_members"].sample
    assert list(moved.values())[:4] == ["store", "s1", "c1 / t1", "c1 / t2"]


@pytest.mark.parametrize(
    ("sql", "read"),
    [
        ("from s where dt = ${p}", "2"),
        ("from s where x = 1 and (dt in (${p}) or dt = '2021-03-04')", "24"),
        ("from s where dt between date_sub(${p}, 1) and ${p}", "12"),
        ("from s where dt <= '${p}'", "12"),
        ("from o join s on s.dt = o.dt where o.dt = ${p}", "2"),
        ("from o left join s on s.dt = ${p} and s.id = o.id", "2"),
        ("from s where dt = ${p} union all select 1 from s where dt = date_add(${p}, 1)", "23"),
        ("from s where cast(date_add(dt, 1) as string) = ${p}", "1"),
        ("from s where (substr(dt, 0, 10) = ${p} and x = 1) and y = 2", "2"),
        ("from s where trunc(dt, 'MM') > add_months(${p}, -1) and dt < ${p}", "1"),
        ("from (select dt as d, sum(x) as x from s group by dt) t where d = ${p}", "2"),
        ("from (select dt, lag(x) over (order by dt) as x from s) t where dt = ${p}", "1234"),
        ("from s left join o on s.dt = ${p}", "1234"),
        ("from o left join s on s.id = o.id where s.dt is null", "1234"),
        ("from s where dt = ${p} or x = 1", "1234"),
        ("from s where dt = (select max(dt) from s)", "1234"),
        ("from s where my_udf(dt) = ${p}", "1234"),
    ],
)
def test_which_partitions_a_select_reads(sql, read):
    condition = dependency_condition(
        parse_sql_file(f"select 1 {sql}", "test").bind({"p": ANY_PARTITION}), "default.s", "dt"
    )
    found = sources_by_target(condition, ["2021-03-02"], [f"2021-03-0{day}" for day in "1234"])
    assert "".join(day[-1] for day in found["2021-03-02"]) == read


def test_a_task_that_reads_no_table_is_stale_once_its_sql_changes(chain):
    task(chain, "names", NAMES, "select 1 as id, 'one' as name union all select 2 as id, 'two' as name")
    chain.run("names")
    assert states(chain, "names") == ["done"]
    chain.edit("tasks/names/select.sql", "'two'", "'deux'")
    assert states(chain, "names") == ["stale"]


def test_rows_that_a_run_left_no_record_of_are_not_taken_for_another_jobs(chain, monkeypatch):
    correct(chain, "2021-03-02", 5)
    chain.load_rows(CLEAN, [{"id": 1, "name": "one", "amount": 1, "dt": "2021-03-03"}])
    with monkeypatch.context() as patched:
        patched.setattr(BuildRecorder, "builds", lambda *_: [])
        chain.run("clean", "2021-03-02")
    assert states(chain, "clean")[3:] == ["stale", "done"]
    assert chain.run("clean", only="stale", dry_run=True).outcomes == {"unchanged": 1}
    assert states(chain, "clean")[3:] == ["done", "done"]


def sums_of(ws, partitioning, where):
    ws.write("tables/parts.sql", f"create table parts (amount int) partitioned by ({partitioning});")
    select = f"select 1 as id, 'all' as name, sum(amount) as amount from parts where {where}"
    ws.write("tasks/clean/select.sql", select)


def test_a_dropped_partition_that_is_not_a_period_has_not_expired(chain):
    sums_of(chain, "city string, dt string", "dt = ${dt}")
    chain.load_rows("parts", [{"amount": 1, "city": city, "dt": DAYS[0]} for city in ("Lima", "Oslo")])
    chain.run("clean", DAYS[0])
    chain.sql("alter table parts drop partition (city = 'Lima')", write=True)
    assert reasons(chain, "clean")[DAYS[0]] == ("stale", "The source parts changed in Lima.")


@pytest.mark.parametrize(
    ("kind", "where", "read", "unread"),
    [
        ("int", "p < '10' and p < day(${dt})", 9, 10),
        ("date", "p between '${dt} 00:00:00' and '${dt} 23:59:59'", date(2021, 2, 27), date(2021, 2, 28)),
    ],
)
def test_a_sources_partitions_are_compared_in_their_own_type(chain, kind, where, read, unread):
    sums_of(chain, f"p {kind}", where)
    chain.load_rows("parts", [{"amount": 1, "p": read}])
    chain.run("clean", DAYS[0])
    for label, state in ((unread, "done"), (read, "stale")):
        chain.load_rows("parts", [{"amount": 2, "p": label}])
        assert reasons(chain, "clean")[DAYS[0]][0] == state
