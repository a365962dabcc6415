"""What release 61782f1 built stays done only where its SQL meant the same."""

import pytest

from sqlkit.runs.freshness.builds import has_recipe
from sqlkit.tasks import read_task, read_tasks
from sqlkit.tasks.upgrade import released_recipe
from tests.support import Bench

TABLES = (
    "create table t (n int, m decimal(10, 2), x double, f float, s string, day string, at timestamp, "
    "wide decimal(38, 18), tags array<string>) tblproperties ('sqlkit.time.columns' = 'day');"
    "create table texts (v string); create table wholes (v bigint); create table doubles (v double)"
)


def stays_done(tmp_path, target, select, settings=""):
    (tmp_path / "sqlkit.toml").write_text(settings)
    ws = Bench(tmp_path)
    ws.write("tables/t.sql", TABLES)
    ws.write("tasks/mine/task.toml", f'kind = "partition"\ntarget = "{target}"')
    ws.write("tasks/mine/select.sql", select)
    return is_as_released(read_task(ws.project(), "mine"))


def is_as_released(task):
    return has_recipe(task, released_recipe(task))


@pytest.mark.parametrize(
    ("target", "value", "same"),
    [
        ("wholes", "sum(n * 2) + count(distinct s)", True),
        ("doubles", "max(case when s like 'a%' then x / n else m end)", True),
        ("texts", "concat(substr(s, 1, 3), n, date_add(day, 1))", True),
        ("doubles", "sum(m * m) over (partition by to_date(at))", True),
        ("wholes", "cast(s as int)", False),
        ("wholes", "cast(at as bigint)", False),
        ("wholes", "cast(n as tinyint)", False),
        ("texts", "to_date(cast(n as timestamp))", False),
        ("doubles", "cast(m as decimal)", False),
        ("doubles", "stddev(x) over ()", False),
        ("doubles", "avg(m) over ()", False),
        ("doubles", "wide * wide", False),
        ("doubles", "f / 3", False),
        ("wholes", "case s when 1 then 1 end", False),
        ("wholes", "year(s)", False),
        ("wholes", "if(s > at, 1, 0)", False),
        ("wholes", "if(s like 'a%b', 1, 0)", False),
        ("texts", "substr(s, -4)", False),
        ("texts", "concat_ws(',', tags)", False),
        ("wholes", "x", False),
        ("texts", "m", False),
        ("texts", "concat(s, m)", False),
        ("texts", "coalesce(m, s)", False),
        ("texts", "regexp_replace(s, '(1)', '$1*')", False),
        ("doubles", "stddev(x)", False),
        ("doubles", "m / m", False),
        ("wholes", "greatest(n, 1)", False),
        ("wholes", "no_such_function(n)", False),
    ],
)
def test_on_the_embedded_engine(tmp_path, target, value, same):
    assert stays_done(tmp_path, target, f"select {value} as v from t") == same


@pytest.mark.parametrize(
    ("value", "same"),
    [
        ("cast(regexp_replace(s, '(1)', '$1') as int)", True),
        ("own_function(nvl(s, 'a'))", True),
        ("date_format(day, 'yyyy')", True),
        ("date_format(day, 'YYYY')", False),
        ("var_samp(x)", False),
        ("floor(log10(x))", False),
    ],
)
def test_on_hive(tmp_path, value, same):
    settings = "default_connection = 'c'\n[connections.c]\nengine = 'hive'\nhost = '127.0.0.1'"
    assert stays_done(tmp_path, "texts", f"select {value} as v from t", settings) == same


def test_a_time_zone_changes_only_the_tasks_that_follow_it(ws):
    ws.write("tables/t.sql", TABLES)
    for name, value in (("plain", "s"), ("zoned", "from_unixtime(n)")):
        ws.write(f"tasks/{name}/task.toml", 'kind = "partition"\ntarget = "texts"')
        ws.write(f"tasks/{name}/select.sql", f"select {value} as v from t")
    before = {name: read_task(ws.project(), name).recipe for name in ("plain", "zoned")}
    ws.write("sqlkit.toml", "[connections.local]\ntimezone = 'Asia/Shanghai'")
    assert [has_recipe(read_task(ws.project(), name), was) for name, was in before.items()] == [True, False]


def test_the_built_in_tasks_stay_done(ws):
    # An extract with no partitions has no builds: its rows are compared with its formulas.
    tasks = [task for task in read_tasks(ws.project()).values() if task.period or task.kind != "extract"]
    assert len(tasks) > 10 and [task.name for task in tasks if not is_as_released(task)] == []


def test_a_zipper_that_rounded_its_sources_values_is_stale(ws):
    path = ws.root / "tables/employees.sql"
    before, _, after = path.read_text(encoding="utf-8").rpartition("emp_score double")
    path.write_text(f"{before}emp_score int{after}", encoding="utf-8")
    assert not is_as_released(read_task(ws.project(), "employee_zipper"))
