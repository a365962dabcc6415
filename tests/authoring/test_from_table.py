"""Zippers and rollups from a form, with the choices that a profile suggests."""

import pytest

from sqlkit.authoring.from_table import Source, rollup_files, save_files
from sqlkit.errors import InputError, RefusedError
from sqlkit.project.access import User
from tests.authoring.sales import save
from tests.support import ORDERS, ZIPPER, bag, needs_real_data, real_text


def make(ws, kind, table, **changes):
    """Save the task `made` as the form proposes it, and build it. Return the choices."""
    choices, new = save(ws, kind, table, "made", **changes)
    assert ws.validate() == []
    return choices, ws.run(new.tasks[0], only="missing", downstream=True)


def test_a_rollup_reports_undated_rows_and_takes_awkward_names(ws):
    ws.sql("create table t (`order` string, group_type string, dt decimal(6,2), `from` bigint)", write=True)
    ws.load_text("t", "order,group_type,dt,from\na,x,1.5,20210301\nb,x,2,20210301\nb,y,4,20210302\nc,y,8,\n")
    _, run = make(ws, "rollup", "t", levels=["group_type"], sums=["dt"], counts=["order"])
    assert ws.sql(
        "select dt, order_count, row_count from made where group_type_ = 'all' order by dt_"
    ).to_pylist() == [
        {"dt": 3.5, "order_count": 2, "row_count": 2},
        {"dt": 4, "order_count": 1, "row_count": 1},
    ]
    assert [f.count for f in ws.report(run.id).parts[0].findings if f.check == "undated_rows"] == [1]


def test_daily_snapshots_of_shops_become_a_zipper(ws):
    ws.sql("create table shops (shop_id int, city string) partitioned by (day string)", write=True)
    ws.load_text(
        "shops",
        "shop_id,city,day\n1,Oslo,2021-03-01\n2,Rome,2021-03-01\n1,Bern,2021-03-02\n2,Rome,2021-03-02",
    )
    assert make(ws, "zipper", "shops")[0] == {
        "key": ["shop_id"],
        "tracked": ["city"],
        "modified": None,
        "created": None,
        "noun": "shop",
    }
    assert ws.rows("made") == bag(
        [
            (1, "Oslo", "20210301", "20210302"),
            (1, "Bern", "20210302", "99991231"),
            (2, "Rome", "20210301", "99991231"),
        ]
    )
    assert ws.task("made").label == "Shop history"


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("../x", "", "cannot name a task"),
        ("x", "a/b", "cannot name a table"),
        ("sales", "t", "already exists"),
        ("x", ZIPPER, "already"),
    ],
)
def test_a_bad_name_writes_nothing(ws, name, table, cause):
    orders, before = ws.project().table(ORDERS), sorted(ws.root.glob("t*/*"))
    with pytest.raises((InputError, RefusedError), match=cause):
        save_files(
            ws.project(),
            rollup_files(ws.project(), name, Source(orders, "dt", orders.period), levels=[], table=table),
        )
    assert sorted(ws.root.glob("t*/*")) == before


def test_a_viewer_saves_nothing(ws):
    orders = ws.project().table(ORDERS)
    new = rollup_files(ws.project(), "x", Source(orders, "dt", orders.period), levels=[])
    with pytest.raises(RefusedError, match="read-only"):
        save_files(ws.for_user(User(None, read_only=True)).project(), new)


@needs_real_data
@pytest.mark.large
def test_the_proposed_zipper_gives_the_known_history_of_congress(ws):
    ws.load_text("biz_emp", real_text("congress/biz_emp.csv"))
    choices, _ = make(ws, "zipper", "biz_emp")
    assert (choices["key"], choices["created"], choices["modified"]) == (
        ["emp_id"],
        "createtime",
        "modifytime",
    )
    names = ", ".join(ws.project().table(ZIPPER).names)
    assert bag(ws.sql(f"select {names} from made").to_pylist()) == ws.expected(
        ZIPPER, real_text("congress/expected_zipper.csv")
    )


@needs_real_data
@pytest.mark.large
def test_the_proposed_rollup_of_public_orders_adds_up_in_every_group(ws):
    ws.load_text(ORDERS, real_text("olist/dwb_order_detail.csv.gz"))
    choices, _ = make(ws, "rollup", ORDERS)
    assert choices["levels"] and "total_price" in choices["sums"] and choices["counts"] == ["order_id"]
    totals = ws.sql(
        "select sum(total_price) as v, sum(row_count) as n from made group by group_type"
    ).to_pylist()
    assert totals == ws.sql(f"select sum(total_price) as v, count(*) as n from {ORDERS}").to_pylist() * (
        len(choices["levels"]) + 1
    )
