"""Targets with sub-partitions, and partitions by the hour."""

import pytest

from sqlkit import Error
from tests.runs import shapes
from tests.runs.backfills.support import task
from tests.runs.shapes import DAY, NEXT, ddl, partitions, states
from tests.support import refusal
from tests.tasks.extract.support import SqliteSource


def test_a_day_is_replaced_and_restored_with_all_its_sub_partitions(ws):
    shapes.replace_and_restore_branches(ws)


@pytest.mark.large
def test_sub_partitions_are_checked_compared_adopted_and_signed_by_day(ws):
    shapes.define_branches(ws)
    ws.load_text("own.fees", f"id,fee,dt,branch\n0,5,{DAY},a\n1,5,{DAY},a\n2,5,{DAY},old\n0,5,{NEXT},a\n")
    assert ws.outcomes(ws.shadow("fees", start=DAY, end=NEXT)) == {DAY: "differs", NEXT: "same"}
    ws.adopt("fees", NEXT)
    shapes.load_branches(ws, {DAY: ["a", "a", "old", None], NEXT: ["a", "new"]})
    assert states(ws, "fees") == {DAY: "stale", NEXT: "stale"}
    ws.sign("fees", NEXT)
    run = refusal(ws.run, "fees", start=DAY, end=NEXT)
    blocked = {name: finding.partitions for name, finding in ws.findings(run).items()}
    assert blocked == {"no_subpartition": [DAY], "signed_off": [NEXT]}

    ws.edit("tasks/fees/select.sql", "where", "where id < 0 and")
    emptied = ws.run("fees", DAY, allow_shrink=True)
    assert (len(ws.rows("own.fees")), len(partitions(ws, "fees"))) == (1, 3)
    ws.undo(emptied.id)
    assert len(ws.rows("own.fees")) == 4


@pytest.mark.large
def test_an_hour_in_its_own_column_is_rebuilt_with_its_day(ws):
    shapes.rebuild_one_hour_and_its_day(ws, "number")


@pytest.mark.large
@pytest.mark.parametrize("shape", ["one column", "with a space", "text"])
def test_hours_are_run_checked_signed_and_compared(ws, shape):
    load = shapes.rebuild_one_hour_and_its_day(ws, shape)
    hours = ws.task("clean").period.between(NEXT, NEXT)
    assert not ws.validate()
    ws.sign("clean", f"{NEXT} 00")
    load((NEXT, 0, 20), (NEXT, 2, -1))
    run = refusal(ws.run, "clean", start=hours[0], end=hours[2])
    assert list(ws.outcomes(run).values()) == ["blocked", "changed", "blocked"]
    diff = ws.diff("own.raw", partition=f"{NEXT} 00", other_partition=hours[1], key="id")
    assert (diff.added, diff.changed, diff.removed) == (0, 1, 0)
    ws.reopen("clean", NEXT, reason="Late rows")
    load((NEXT, 2, 3))
    one_hour = ws.report(ws.run_all(f"{NEXT} 02").id).parts
    assert [list(ws.outcomes(part.run)) for part in one_hour] == [[hours[2]], [NEXT]]
    assert list(ws.outcomes(ws.report(ws.run_all(NEXT).id).parts[0].run)) == hours
    assert sorted(ws.rows("own.daily")) == [(1, DAY), (223, NEXT)]
    with pytest.raises(Error, match="not an hour"):
        load((NEXT, 24, 1))


@pytest.mark.large
def test_an_extract_and_a_rollup_take_hours_and_sub_partitions(ws):
    source, by_hour = SqliteSource(ws), "yyyy-MM-dd/HH"
    shapes.define(
        ws,
        ddl("rows", "id int, fee int, at timestamp", "dt string, hr int, branch string", by_hour),
        ddl(
            "sums",
            "branch string, fees bigint, loans bigint",
            "dt string, hr int, group_type string",
            by_hour,
        ),
    )
    settings = "source = 'campus'\ntable = 'own'\ntarget = 'own.rows'\nkey = ['id']\nwatermark = 'at'"
    ws.write("tasks/rows/task.toml", f"kind = 'extract'\n{settings}")
    task(ws, "sums", "own.sums", "select * from own.rows where dt = ${dt} and hr = ${hr}", "rollup")
    ws.configure("sums", shapes.ROLLUP)
    source.run("create table own (id integer primary key, fee int, branch text, at text)")
    rows = [(1, "a", "08:59:59"), (2, "a", "09:00:00"), (3, "b", "09:30:00"), (4, "b", "10:00:00")]
    source.put("own", *({"id": n, "fee": n, "branch": b, "at": f"{DAY} {at}"} for n, b, at in rows))
    ws.run_all(start=f"{DAY} 08", end=f"{DAY} 09")
    assert partitions(ws, "rows") == [f"{DAY}/8/a", f"{DAY}/9/a", f"{DAY}/9/b"]
    ws.run("rows", f"{DAY}/10", downstream=True)
    totals = ws.sql("select fees from own.sums where group_type = 'all' order by hr")["fees"].to_pylist()
    assert (totals, set(states(ws, "sums").values())) == ([1, 5, 4], {"done"})
    assert not [row for row in ws.check("sums") if row["count"] and row["severity"] != "note"]


@pytest.mark.parametrize(
    ("columns", "pattern", "select", "message"),
    [
        ("dt string, hr int", "yyyy-MM-dd/HH", "select 1 as id where ${dt} > ''", "uses no ${hr}"),
        ("dt string, hr int", "yyyy-MM-dd/HH", "select 1 as id where '' in (${partitions})", "has no value"),
        ("dt string", "yyyy-MM-dd/HH", "select ${dt} as id", "two partition columns"),
        ("dt string, rate double", "yyyy-MM-dd", "select ${dt} as id", "make rate a string"),
    ],
)
def test_a_shape_that_cannot_work_is_refused(ws, columns, pattern, select, message):
    shapes.define(ws, ddl("rows", "id int", columns, pattern))
    task(ws, "rows", "own.rows", select)
    with pytest.raises(Error) as caught:
        ws.task("rows")
    assert message in str(caught.value)
