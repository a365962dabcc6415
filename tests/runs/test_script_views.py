"""A task reads a script's view as it would the view's own SELECT."""

import pytest

from sqlkit.errors import InputError
from sqlkit.tasks.lineage import Lineage
from tests.runs.support import BY_DAY, DAY, NEXT_DAY, define
from tests.support import bag, refusal


@pytest.fixture
def viewed(ws):
    define(ws, "select dt, id, v from outer_view where dt in (${partitions})")
    ws.load_text("src", f"id,v,dt\n1,10,{DAY}\n2,20,{NEXT_DAY}")
    script(
        ws, "create view inner_view as select * from src; create view outer_view as select * from inner_view"
    )
    return ws


def script(ws, text):
    ws.sql(text, write=True)


def states(ws):
    return [each["state"] for each in ws.status("t")]


def test_its_days_follow_the_tables_and_the_text_of_the_views(viewed):
    assert states(viewed) == ["missing", "missing"]
    viewed.confirm(viewed.run("t", start=DAY, end=NEXT_DAY, dry_run=True).id)
    assert (viewed.rows("tgt"), states(viewed)) == (viewed.rows("src"), ["done", "done"])
    viewed.load_text("src", f"id,v,dt\n1,11,{DAY}")
    assert states(viewed) == ["stale", "done"]
    script(viewed, "create or replace view inner_view as select id, v + 1 as v, dt from src")
    assert states(viewed) == ["stale", "stale"]


@pytest.mark.parametrize(
    "change",
    [
        f"insert into src partition (dt = '{DAY}') values (3, 30)",
        "create or replace view inner_view as select id, 0 as v, dt from src",
    ],
)
def test_a_change_under_the_view_ends_a_preview(viewed, change):
    preview = viewed.run("t", DAY, dry_run=True)
    script(viewed, change)
    assert "out of date" in refusal(viewed.confirm, preview.id).message


def test_lineage_and_downstream_runs_pass_through_it(viewed):
    viewed.write("tables/raw.sql", f"create table raw (id int, v int) {BY_DAY};")
    viewed.write("tasks/first/task.toml", 'kind = "partition"\ntarget = "src"')
    viewed.write("tasks/first/select.sql", "select * from raw where dt in (${partitions})")
    viewed.load_text("raw", f"id,v,dt\n1,77,{DAY}")
    assert Lineage(viewed.project()).upstream["t"] == ["first"]
    viewed.confirm(viewed.run("first", DAY, downstream=True, dry_run=True).id)
    assert viewed.rows("tgt") == bag([(1, 77, DAY)])


def test_a_view_that_reads_the_clock_is_refused(viewed):
    script(viewed, "create or replace view inner_view as select * from src where dt < current_date")
    with pytest.raises(InputError, match=r"the view inner_view.* reads the clock"):
        viewed.run("t", DAY)
