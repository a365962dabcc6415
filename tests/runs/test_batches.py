"""A day's rows never depend on the days that were run with it."""

import random

import duckdb
import pytest

from sqlkit.sql.analysis.batching import keeps_partitions_apart
from sqlkit.sql.parsing.parse import parse_query
from sqlkit.sql.parsing.user_sql import parse_user_query
from sqlkit.tasks import read_tasks
from sqlkit.tasks.select_task import SelectTask
from tests.runs.support import define
from tests.support import RESPONSES, bag, quote, refusal

DAYS = [f"2021-01-0{day}" for day in range(1, 5)]
RANGE = {"start": DAYS[0], "end": DAYS[-1]}
DAY = "(select * from src where dt in P)"
APART = [
    "select * from src where dt in P",
    "select distinct dt, id from src s where (s.dt in P and v > 1)",
    "select dt, sum(v) from src where dt in P group by dt having count(*) > 1",
    "select trim(t) as dt, count(*) from src where TRIM(src.t) in P group by trim(t)",
    "select dt, id, sum(v) from src where dt in P group by grouping sets ((dt, id), (dt))",
    "select dt, sum(v) over (partition by id, dt) from src where dt in P",
    "select dt, sum(v) over w from src where dt in P window w as (partition by dt)",
    "select * from (select dt, sum(v) over (partition by id order by dt) n from src) x where dt in P",
    "select a.dt, b.v from src a join src b on a.id = b.id where a.dt in P",
    f"select a.dt, b.v from {DAY} a join {DAY} b on a.id = b.id and a.dt = b.dt",
    f"select a.dt, b.v from {DAY} a left join {DAY} b using (dt)",
    "select a.dt, b.v from src a left join src b on b.dt = a.dt and b.dt in P and b.v > 3 where a.dt in P",
    "select dt, id from src where dt in P and v > (select avg(v) from src)",
    f"with d as {DAY} select dt, id from d union select dt, v from d",
]
MIXING = [
    "select dt, sum(v) over (partition by id) from src where dt in P",
    "select dt, sum(v) over w from src where dt in P window w as (partition by id)",
    f"select dt from (select dt, rank() over (partition by id order by dt) n from {DAY} d) x where n = 1",
    "select dt, id from src where dt in P order by v, dt, id limit 3",
    "select max(dt) as dt, id from src where dt in P group by id",
    "select dt, sum(v) from src where dt in P group by rollup (dt)",
    "select dt, id, sum(v) from src where dt in P group by grouping sets ((dt, id), (id))",
    "select substr(t, 1, 10) as dt from src where dt in P",
    "select dt, id from src where dt in P or v = 1",
    "select dt, id from src where dt not in P",
    "select dt, id from src where dt in P and substr(t, 1, 10) in P",
    "select dt, substr(t, 1, 10) in P from src where dt in P",
    f"select dt, id from src where dt in P and v > (select avg(v) from {DAY} d)",
    f"with d as {DAY} select dt, id from d where v in (select max(v) from d)",
    f"with d as {DAY} select dt, v - (select min(v) from d) from d",
    f"select a.dt, b.v from {DAY} a join {DAY} b on a.id = b.id",
    f"select a.dt, n from {DAY} a cross join (select count(*) n from {DAY} d) b",
    f"select a.dt, b.id from {DAY} a join (select distinct id from {DAY} d where v = 1) b on a.id = b.id",
    f"select a.dt, b.v from {DAY} a left join {DAY} b on a.id = b.id",
    "select a.dt, b.v from src a left join src b on a.id = b.id and b.dt in P where a.dt in P",
    f"select a.dt from src a left join {DAY} b on a.dt = b.dt",
    f"select b.dt, count(*) from {DAY} a left join {DAY} b on a.dt = b.dt and b.v > 99 group by b.dt",
    f"select b.dt from {DAY} a right join src b on a.dt = b.dt",
    f"select dt, id from {DAY} d union all select dt, id from src",
    f"select dt, id from {DAY} d except select substr(t, 1, 10), id from {DAY} d",
]


@pytest.fixture(scope="module")
def db():
    rng, db = random.Random(3), duckdb.connect()
    rows = [(rng.choice(DAYS), rng.randint(1, 9), rng.randint(1, 9), rng.choice(DAYS)) for _ in range(30)]
    db.execute("create table src (dt text, id int, v int, t text)").executemany(
        "insert into src values (?, ?, ?, ?)", rows
    )
    return db


@pytest.mark.parametrize("text", [*APART, *MIXING])
def test_a_query_is_shared_only_where_that_gives_each_days_own_rows(db, text):
    def rows(days):
        return bag(db.execute(text.replace("in P", f"in ({str(days)[1:-1]})")).fetchall())

    assert (rows(DAYS) == sum((rows([day]) for day in DAYS), bag([]))) == (text in APART) or (
        # Alone, each day would get rows of other days, which blocks it.
        text in MIXING and any(row[0] != day for day in DAYS for row in rows([day]))
    )
    for parse in (parse_query, parse_user_query):
        query = parse(text.replace("in P", "in (${partitions})"), "select.sql")
        assert keeps_partitions_apart(query, "dt") == (text in APART)


def test_the_built_in_tasks_stay_batched(ws):
    tasks = [t for t in read_tasks(ws.project()).values() if isinstance(t, SelectTask)]
    assert not any(task.mixes_partitions for task in tasks)
    # That its period is the month which it filters by is true of the data, and not of its shape.
    assert {task.name: task.batch for task in tasks if task.batch != 400} == {"rpt_store_rank": 31}


@pytest.mark.parametrize(
    "select",
    [
        f"select dt, id, cast(sum(v) over (partition by id) as int) v from {DAY} d",
        "with d as (select * from src where dt in P) select dt, id, v from d order by dt limit 1",
    ],
)
def test_a_range_gives_what_its_days_give_one_by_one(ws, select):
    define(ws, select.replace("in P", "in (${partitions})"))
    ws.load_text("src", "id,v,dt\n" + "\n".join(f"1,5,{day}" for day in DAYS))
    ws.run("t", **RANGE)
    assert ws.rows("tgt") == bag((1, 5, day) for day in DAYS)
    assert ws.run("t", DAYS[1]).outcomes == {"unchanged": 1}


def test_rows_for_another_day_of_the_batch_block_only_the_day_that_gave_them(ws):
    define(ws, "select t as dt, id, 1 as v from src where dt in (${partitions})", source="id int, t string")
    ws.load_text("src", f"id,t,dt\n1,{DAYS[0]},{DAYS[0]}\n2,{DAYS[0]},{DAYS[1]}")
    run = refusal(ws.run, "t", start=DAYS[0], end=DAYS[1])
    assert (list(ws.outcomes(run).values()), ws.rows("tgt")) == (
        ["changed", "blocked"],
        bag([(1, 1, DAYS[0])]),
    )


def test_a_day_does_not_see_the_landing_files_of_its_batch(ws):
    quotes = f"from {RESPONSES} lateral view explode(data) quotes as q"
    define(ws, f"select 1 as id, cast(count(*) as int) as v {quotes} where '${{dt}}' is not null")
    for day in DAYS[:2]:
        ws.load_response(f"{day}.json", quote("a", day))
    ws.run("t", start=DAYS[0], end=DAYS[1])
    assert [ws.run("t", day).outcomes for day in DAYS[:2]] == [{"unchanged": 1}] * 2
