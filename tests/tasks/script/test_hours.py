"""A script whose business date is an hour."""

from datetime import UTC, datetime, timedelta

import pytest

from sqlkit.scheduler.scheduler import Scheduler
from sqlkit.scheduler.timetable import set_paused
from tests.runs import shapes

SETTINGS = """
kind = "script"
target = "own.total"
format = "yyyyMMddHH"
[dates]
day = { format = "yyyy-MM-dd" }
hour = { format = "HH" }
day_before = { shift = "-1 hour", format = "yyyy-MM-dd" }
hour_before = { shift = "-1 hour", format = "HH" }
[schedule]
cron = "5 * * * *"
timezone = "Europe/Berlin"
"""
SCRIPT = """
insert overwrite table own.total partition (dt = '${day}', hr = '${hour}')
select sum(n) from (
    select n from own.raw where dt = '${day}' and hr = '${hour}'
    union all select n from own.total where dt = '${day_before}' and hr = '${hour_before}'
) t
"""


@pytest.mark.large
def test_an_hourly_total_is_scheduled_across_a_skipped_hour_and_replayed(ws):
    tables = (shapes.ddl(name, "n bigint", "dt string, hr int", "yyyy-MM-dd/HH") for name in ("raw", "total"))
    shapes.define(ws, *tables)
    ws.write("tasks/total/task.toml", SETTINGS)
    ws.write("tasks/total/script.sql", SCRIPT)
    ws.load_text("own.raw", "n,dt,hr\n1,2024-03-30,23\n2,2024-03-31,0\n4,2024-03-31,1\n8,2024-03-31,3\n")
    midnight = datetime(2024, 3, 30, 23, tzinfo=UTC)
    set_paused(ws.project(), ["total"], False, midnight)
    [firing] = Scheduler(ws.root, "local", lambda: midnight + timedelta(minutes=190)).fire_due()
    assert (firing.partition, firing.state) == ("2024033023 to 2024033103", "done")
    assert sorted(total for total, *_ in ws.rows("own.total").elements()) == [1, 3, 7, 7, 15]

    ws.load_text("own.raw", "n,dt,hr\n40,2024-03-31,1\n")
    states = list(shapes.states(ws, "total").values())
    assert states[:3] == ["done", "done", "stale"]
    ws.run("total", only="stale")
    assert (max(ws.rows("own.total")), set(shapes.states(ws, "total").values())) == (
        (51, "2024-03-31", 3),
        {"done"},
    )


@pytest.mark.large
@pytest.mark.parametrize(
    "dates",
    [
        "t=${1:-$(date -d '-1 hour' +%Y%m%d%H)}; d=${t:0:8}; h=${t:8:2}",
        "d=$(date -d '-1 hour' +%Y%m%d); h=$(date -d '-1 hour' +%H)",
    ],
)
def test_an_import_finds_the_tables_that_have_a_column_for_the_hour(ws, dates):
    shapes.define(ws)
    tables = {"raw": "hr", "clean": "hour", "by_shop": "shop"}
    ddl = (f"create table {t} (n int) partitioned by (dt string, `{c}` string);" for t, c in tables.items())
    ws.write("old/ddl.sql", "\n".join(ddl))
    rows = "from raw where dt='$d' and hr='$h'"
    writes = f"""insert overwrite table clean partition (dt='$d', hour='$h') select n {rows};
        insert overwrite table by_shop partition (dt='$d', shop='a') select n {rows}"""
    ws.write("old/job.sh", f'{dates}\nhive -e "{writes}"')
    assert {row["status"] for row in ws.import_project(ws.root / "old")} == {"imported"}
    formats = [ws.project().table(name).period.pattern for name in tables]
    assert formats == ["yyyyMMdd/HH", "yyyyMMdd/HH", "yyyyMMdd"]
    ws.load_text("raw", "n,dt,hr\n1,20240229,23\n2,20240301,5\n")
    [task] = ws.project().task_folders
    ws.run(task, 2024022923)
    assert list(ws.rows("clean")) == [(1, "20240229", "23")]
