from datetime import date, datetime

import pytest

from tests.support import bag
from tests.tasks.extract.support import (
    ACCESS,
    EMPLOYEES,
    SqliteSource,
    delivered,
    ids,
    own_extract,
    watermark,
    wrote,
)


def test_rows_and_watermark_are_published_and_undone_together(blank):
    ws, source = blank.keep_only("access", tasks=[ACCESS]).ready(), SqliteSource(blank)
    # On that morning clocks went forward in North America.
    source.swipes((1, "2017-03-01 06:00:00", {"name": ""}), (2, "2017-03-12 05:59:59.25", {"name": "张三"}))
    preview = ws.run(ACCESS, dry_run=True)
    assert (ids(ws), watermark(ws)) == ([], None)
    ws.confirm(preview.id)
    first = ws.sql("select name, cellphoneno, subopdt, subsixhour from access_record order by subopdt")
    assert [tuple(row.values()) for row in first.to_pylist()] == [
        ("", None, datetime(2017, 3, 1), date(2017, 3, 1)),
        ("张三", None, datetime(2017, 3, 11, 23, 59, 59, 250000), date(2017, 3, 11)),
    ]
    source.swipes((2, "2017-03-12 05:59:59.25"), (3, "2017-03-11 20:00:00"), (4, "2017-03-13 08:00:00"))
    second = ws.run(ACCESS, "2017-03-13")
    assert (wrote(second), watermark(ws), ws.findings(second)) == ((2, 1, 0), "2017-03-13 08:00:00", {})
    assert not ws.run(ACCESS).can_undo
    ws.undo(second.id)
    assert (ids(ws), watermark(ws)) == ([1, 2], "2017-03-12 05:59:59.250000")


def test_days_are_only_added_to(blank):
    ws, source = blank.keep_only("employees", tasks=[EMPLOYEES]).ready(), SqliteSource(blank)
    source.employees(("1", "a", "2019-01-01 10:00:00"), ("2", "a", None))
    ws.run(EMPLOYEES, "20190725")
    source.employees(("1", "b", "2019-07-26 00:00:00"), ("3", "late", "2019-07-25 23:59:59"))
    run = ws.run(EMPLOYEES, start="20190725", end="20190726")
    full = [("20190725", "1", "a"), ("20190725", "2", "a")]
    assert delivered(ws) == [*full, ("20190725", "3", "late"), ("20190726", "1", "b")]
    ws.undo(run.id)
    assert (delivered(ws), watermark(ws, "biz_emp")) == (full, "2019-01-01 10:00:00")


@pytest.mark.parametrize("days", [{}, {"start": "2021-01-01", "end": "2021-01-02"}], ids=["by key", "by day"])
def test_an_audit_a_new_formula_and_a_rebuild(blank, days):
    ws, source = blank.keep_only(), SqliteSource(blank)
    source.run("create table own (id int, amt int, u text)")
    source.run("insert into own values (1, 10, '2021-01-01'), (2, 20, '2021-01-01'), (3, 30, '2021-01-02')")
    own_extract(ws, "id int, amt int, tax int, u string", "watermark = 'u'\nderived.tax = 'amt * 2'")
    if days:
        ws.edit("tables/own.sql", " stored", " partitioned by (dt string) stored")
        ws.configure("own", "format = 'yyyy-MM-dd'")
    ws.ready().run("own", **days)
    source.run("delete from own where id = 1; update own set amt = 21 where id = 2")
    # Hive drops the fraction on the way into an int.
    ws.edit("tasks/own/task.toml", "amt * 2", "amt * 0.37")
    found = ws.findings(ws.run("own", **days))
    assert set(found) == ({"extract_overwritten"} if days else {"changed_rows", "deleted_rows"})
    assert ws.sql("select tax from own.rows order by tax")[0].to_pylist() == [3, 7, 11]
    ws.run("own", **days, rebuild=True)
    assert bag(ws.sql("select id, amt from own.rows").to_pylist()) == bag([(2, 21), (3, 30)])
