"""The history page finds the zipper that a script builds, and judges its layout from the rows."""

from datetime import date

import pytest

from sqlkit import Error
from sqlkit.tasks import read_task
from sqlkit.tasks.zipper.in_scripts import find_histories
from sqlkit.ui.task_index import read_index
from sqlkit.ui.task_pages import HISTORY
from sqlkit.ui.zipper.data import DAMAGED, DayHeadcount, Headcount, KeyHistory, count_damage
from sqlkit.ui.zipper.recognition import UnrecognisedError, recognise

MEMBERS = "member_id string, tier string, start_date string, end_date string"


def define(ws, columns, settings="", table="members_zip", partition=""):
    partitioning = f"partitioned by ({partition} string)" if partition else ""
    ws.write("tables/members.sql", f"create table {table} ({columns}) {partitioning} stored as orc")
    ws.write("tasks/members/task.toml", f'kind = "script"\ntarget = "{table}"\n{settings}')
    values = ", ".join(["null"] * (columns.count(",") + 1))
    spec = f"partition ({partition} = 'x')" if partition else ""
    ws.write("tasks/members/script.sql", f"insert overwrite table {table} {spec} select {values}")
    return read_task(ws.project(), "members")


def recognised(ws, table, columns, rows, partition="", settings=""):
    [history] = find_histories(define(ws, columns, settings, table, partition))
    ws.load_rows(table, [dict(zip(history.table.names, row, strict=True)) for row in rows])
    return recognise(history, ws.fetch)


def test_a_target_is_listed_by_its_columns_or_by_its_settings(ws):
    def bounds(*arguments, **options):
        return [(each.start, each.end) for each in find_histories(define(ws, *arguments, **options))]

    for pair in (
        "dw_begin_dt dw_end_dt",
        "valid_from valid_to",
        "effective_date expiry_date",
        "startDate endDate",
    ):
        start, end = pair.split()
        assert bounds(f"id int, {start} string, {end} string, end_time string") == [(start, end)]
    assert bounds(f"{MEMBERS}, plan_start string, plan_end string") == []
    assert bounds(MEMBERS, table="coupons") == []
    recipe = define(ws, "id int, a string, b string").recipe
    assert bounds("id int, a string, b string", '[page]\nstart = "A"\nend = "b"') == [("a", "b")]
    assert read_task(ws.project(), "members").recipe == recipe
    served = list(filter(HISTORY.serves, read_index(ws.project())))
    assert ([task.name for task in served], HISTORY.title_for(served)) == (
        ["employee_zipper", "members"],
        "History",
    )
    for page, cause in [
        ('start = "nope"', "no column 'nope'"),
        ('key = ["end_date"]', "their own columns"),
        ('table = "biz_emp"', "does not write biz_emp"),
        ('keys = ["id"]', "unknown setting"),
    ]:
        with pytest.raises(Error, match=f"task.toml, line .*{cause}"):
            bounds(MEMBERS, f"[page]\n{page}")


def test_a_zipper_with_an_open_partition_is_read_with_inclusive_ends(ws):
    rows = [("m0", "child", "2024-02-28", "2024-02-29"), ("m0", "adult", "2024-03-01", "9999-12-31")]
    rows += [("m1", "adult", "2024-02-28", "2024-02-28"), ("m2", "学生", "2024-02-29", "9999-12-31")]
    versions = recognised(ws, "members_zip", MEMBERS, [(*row, row[-1]) for row in rows], "dt")
    assert (versions.key, versions.tracked, versions.inclusive_end) == (["member_id"], ["tier"], True)
    first, second = KeyHistory(versions, ws.fetch).versions(("m0",))
    assert (first.end, second.changes) == (date(2024, 3, 1), {"tier": ("child", "adult")})
    assert Headcount(versions, ws.fetch, "tier").on(date(2024, 2, 29)) == DayHeadcount(
        {"child": 1, "学生": 1}, 1
    )
    assert count_damage(versions, ws.fetch)[DAMAGED] == 0


@pytest.mark.large
def test_other_layouts_are_judged_from_the_rows(ws):
    day = [date(2024, 3, n) for n in range(1, 4)]
    columns = "sk int, shop_id int, item_id int, item_name string, valid_from date, valid_to date"
    rows = [(1, 1, 1, "a", day[0], day[1]), (2, 1, 1, "b", day[1], None), (3, 1, 2, "c", day[0], None)]
    versions = recognised(ws, "items_hist", columns, rows)
    assert (versions.key, versions.page.name, versions.inclusive_end) == (
        ["shop_id", "item_id"],
        "item_name",
        False,
    )
    assert [each.end for each in KeyHistory(versions, ws.fetch).versions(("1", "1"))] == [day[1], None]
    assert Headcount(versions, ws.fetch, None).on(day[2]).headcount == 2

    rows = [("m", "a", "20240301", "99999999", "20240301"), ("m", "a", "20240301", "20240301", "20240302")]
    versions = recognised(
        ws, "copied_zip", MEMBERS, [*rows, ("m", "b", "20240302", "99999999", "20240302")], "ds"
    )
    assert (versions.partition, count_damage(versions, ws.fetch)[DAMAGED]) == ("20240302", 0)
    by_start = [("m", "a", "20240301", "20240302", "202403"), ("m", "b", "20240302", "99991231", "202403")]
    assert recognised(ws, "monthly_zip", MEMBERS, by_start, "month").partition is None

    twice = [("m", tier, "20240301", "99991231") for tier in "ab"]
    for number, (rows, cause) in enumerate(
        [
            (twice, "tell its open"),
            ([("m", "a", "20240301", "20240302")], "is open"),
            ([("m", "a", "x", "y")], "days"),
        ]
    ):
        with pytest.raises(UnrecognisedError, match=cause):
            recognised(ws, f"odd{number}_zip", MEMBERS, rows)
    versions = recognised(ws, "damaged_zip", MEMBERS, twice, settings='[page]\nkey = ["member_id"]')
    assert count_damage(versions, ws.fetch)[DAMAGED] == 1
