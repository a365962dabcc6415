"""Settings, SQLite files, and what `doctor` says of sources."""

import pytest

from sqlkit.errors import InputError
from sqlkit.tasks import read_task
from tests.support import refusal
from tests.tasks.extract.support import ACCESS, ids, own_extract, point_at, watermark


def diagnostics(ws):
    return [(r["status"], r["message"]) for r in ws.doctor() if r["subject"] == "source campus"]


def test_an_empty_workspace_says_where_to_name_a_source(ws):
    assert "Point [sources.campus] of sqlkit.toml" in refusal(ws.run, ACCESS).message
    assert not (ws.root / "sources").exists()


@pytest.mark.large
def test_a_broken_source_is_a_problem_only_for_those_who_may_extract(ws, sqlite):
    assert diagnostics(ws)[0][0] == "ok"
    sqlite.run("alter table access_record drop column HZ")
    [(status, message)] = diagnostics(ws)
    assert status == "problem" and "has no column HZ" in message
    sqlite.path.write_text("id,OpDT\n" * 100)
    ws.edit("sqlkit.toml", 'engine = "duckdb"', 'engine = "duckdb"\nwritable = false')
    [(status, message)] = diagnostics(ws)
    assert status == "note" and "not a database" in message


def test_times_in_any_iso_format_meet_the_bounds_and_the_file_is_only_read(ws, sqlite):
    times = ["2017-03-01T10:00:00", "2017-03-01 10:00:00.000", "2017-03-01 10:00", "2017-03-01 10:00:00.001"]
    sqlite.swipes(*enumerate([*times, "2017-03-01"]))
    before = sqlite.path.read_bytes()
    ws.run(ACCESS, "2017-03-01 10:00:00")
    assert (ids(ws), sqlite.path.read_bytes()) == ([0, 1, 2, 4], before)


@pytest.mark.parametrize(
    ("column", "value", "problem"),
    [
        ("OpDT", 1488326400, "is not a time"),
        ("OpDT", "2017/03/01 10:00:00", "is not a time"),
        ("OpDT", "2017-02-30 10:00:00", "is not a time"),
        ("CollDT", "2017-03-01 10:00:00+08:00", "is not a time"),
        ("CardNo", 2**31, "too large for int"),
        ("CardNo", "1,000", "is not a number"),
        ("CardNo", 1.5, "not a whole number"),
        ("name", b"\xff", "not UTF-8"),
    ],
)
def test_a_value_that_does_not_fit_is_named(ws, sqlite, column, value, problem):
    sqlite.swipes((1, "2017-03-01 08:00:00"), (2, "2017-03-01 09:00:00", {column: value}))
    message = refusal(ws.run, ACCESS).message
    assert f"the row with id '2', column {column}: " in message and problem in message
    assert (ids(ws), watermark(ws)) == ([], None)


def test_a_misspelt_column_in_where_is_not_taken_for_text(ws, sqlite):
    ws.edit(f"tasks/{ACCESS}/task.toml", "OutId is not null", "OtuId is not null")
    assert "no such column: t.OtuId" in refusal(ws.run, ACCESS).message


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("watermark = 'when'", "has no column 'when'"),
        ("watermark = 'price'", "a time or a whole number"),
        ("watermark = 'id'\nlook_back = '3 days'", "look_back is one too"),
        ("watermark = 'at'\nlook_back = 3", "seconds, minutes, hours or days"),
        ("watermark = 'at'\nderived = { at = 'null' }", "copied from the source"),
        ("watermark = 'at'\nwhere = 'id in (select 1)'", "columns of one row"),
        ("watermark = 'at'\nwhere = 'at < now()'", "reads the clock"),
        ("watermark = 'at'\nwhere = '1 = 1; drop table own'", "not an SQL expression"),
    ],
)
def test_a_wrong_task_file_is_refused_with_its_line(ws, settings, problem):
    own_extract(ws, "id int, at timestamp, price double", settings)
    with pytest.raises(InputError, match=rf"task.toml, line [67]: .*{problem}"):
        read_task(ws.project(), "own")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"engine": "mysql", "host": "h", "user": "u"}, "needs database"),
        ({"engine": "sqlite", "path": "p", "host": "h"}, "takes no `host`"),
        ({"engine": "mysql", "password": "hunter2"}, "does not belong in this file"),
    ],
)
def test_wrong_settings_of_a_source_are_refused(ws, settings, problem):
    point_at(ws, **settings)
    with pytest.raises(InputError, match=problem) as caught:
        ws.project()
    assert "hunter2" not in str(caught.value)
