from datetime import datetime

import pytest

from sqlkit.errors import InputError
from sqlkit.masking.columns import sensitive_in
from sqlkit.tasks.script.dates import DerivedDate
from tests.support import bag, refusal
from tests.tasks.script.jobs import JOBS, add_jobs, add_script, day, deliver

EVERYTHING = """
use default;
set hive.exec.dynamic.partition.mode=nonstrict;
set hivevar:least=2;
drop table if exists work_${compact};
create table work_${compact} as select k, v from ev where dt = '${hivevar:dt}' and v >= ${least};
create temporary table more (k string, v int) partitioned by (p string);
insert into more partition (p = 'x') values ('m', 5);
from (select k, v from work_${compact} union all select k, v from more) t
insert overwrite table late partition (dt = '${dt}') select k, v
insert overwrite table totals partition (dt = '${dt}') select sum(v);
insert into late partition (dt = '${dt}')
select concat('on ', current_date), count(*) from late where dt = '${dt}';
truncate table log;
insert into log select '${compact}', n from totals where dt = '${dt}';
drop table latest;
create table latest as select k, v from work_${compact};
drop table work_${compact};
analyze table late partition (dt = '${dt}') compute statistics;
"""


def test_statements_read_what_earlier_ones_have_staged(ws):
    deliver(add_jobs(ws), {1: {"a": 1, "b": 2}})
    add_script(ws, "job", EVERYTHING, 'clock = "+1 day"', target="late")
    ws.edit("tasks/job/task.toml", "[dates]", '[dates]\ncompact = { format = "yyyyMMdd" }')
    assert not ws.task("job").cumulative
    preview = ws.run("job", day(1), dry_run=True)
    assert not ws.rows("late")
    ws.confirm(preview.id)
    assert ws.rows("late") == bag([("b", 2, day(1)), ("m", 5, day(1)), (f"on {day(2)}", 2, day(1))])
    assert (ws.rows("log"), ws.rows("latest")) == (bag([("20240228", 7)]), bag([("b", 2)]))
    assert not [name for name in ws.engine().tables() if "work_" in name or "more" in name]


def test_a_script_is_stateful_only_if_it_builds_on_other_dates(ws):
    add_jobs(ws, *JOBS)
    add_script(ws, "own", "insert into late partition (dt = '${dt}') select k, v from ev", target="late")
    tasks = [ws.task(name) for name in (*JOBS, "own")]
    assert [task.name for task in tasks if task.cumulative] == ["open_items", "totals", "log"]
    assert [task.name for task in tasks if task.dates_are_independent] == ["seen", "own"]


def test_what_a_rerun_could_not_repeat_is_refused_at_its_line(ws):
    add_jobs(ws)
    for sql, message in {
        "alter table latest add columns (x int)": "does not alter",
        "drop table log": "for good",
        "create table elsewhere as select 1 n": "elsewhere is not in tables/",
        "load data inpath '/x' into table latest": "moves no files",
        "insert into log select '${other}', 1": r"\$\{other\} has no value",
        "insert into log select current_date, 1": 'clock = "\\+1 day"',
        "insert into log select '', rand()": "other rows on every run",
    }.items():
        add_script(ws, "latest", f"{JOBS['latest']};\n{sql}")
        with pytest.raises(InputError, match=message) as caught:
            ws.task("latest")
        assert (caught.value.file, caught.value.line) == ("tasks/latest/script.sql", 2)
    add_script(ws, "latest", f"add jar hdfs:///udf/ours.jar;\n{JOBS['latest']}")
    assert (
        "line 1, column 1: the jar hdfs:///udf/ours.jar needs Hive"
        in refusal(ws.run, "latest", day(1)).message
    )


def test_sensitive_values_are_followed_by_position_into_every_target(ws):
    add_jobs(ws)
    ws.edit(
        "tables/jobs.sql",
        "by (dt string);\ncreate table open",
        "by (dt string) tblproperties ('sqlkit.sensitive.columns' = 'k');\ncreate table open",
    )
    sql = """create temporary table t (a string, b int); insert into t select k, v from ev;
    insert overwrite table totals partition (dt = '${dt}') select sum(b) from t;
    insert overwrite table log select * from t"""
    add_script(ws, "totals", sql)
    project = ws.project()
    assert [sensitive_in(project, project.table(name)) for name in ("log",)] == [["dt"]]
    assert "n" not in sensitive_in(project, project.table("totals"))


@pytest.mark.parametrize(
    ("shift", "pattern", "value"),
    [
        ("-1 month", "yyyy-MM-dd", "2024-02-29"),
        ("-1 month, start of month", "yyyyMMdd", "20240201"),
        ("Start of week", "yyyy/MM/dd HH", "2024/03/25 00"),
        ("+ 20 hours", "HH", "01"),
    ],
)
def test_derived_dates(shift, pattern, value):
    assert DerivedDate.read(shift, pattern).at(datetime(2024, 3, 31, 5)) == value


def test_a_format_cannot_carry_sql():
    for pattern in ("yyyy' or '1", "yyyy;MM", "yyyy--MM", "yyyy${x}"):
        with pytest.raises(InputError, match="not a date format"):
            DerivedDate.read("", pattern)
