from decimal import Decimal

import pytest

from sqlkit import Error
from tests.support import ORDERS, bag, line

BY_STORE = f"""-- Sales by store.
-- param channel: string = ios
select store_id, sum(total_price) as amount, count(*) as `lines`
from {ORDERS} where dt = ${{day}} and order_from = ${{channel}} group by store_id"""


@pytest.fixture
def sales(ws):
    days = [line("o1", 10, "2021-08-01"), line("o2", 5, "2021-08-02"), line("o3", 7, "2021-08-02")]
    ws.load_rows(ORDERS, [*days, line("o4", 99, "2021-08-02", order_from="pcweb")])
    return ws


def test_a_select_becomes_a_task_that_backfills(sales):
    files = sales.save_query_as_task("By_Store", BY_STORE, date=("day", "2021-08-01"), table="adhoc.stores")
    assert files == ["tasks/by_store/task.toml", "tasks/by_store/select.sql", "tables/by_store.sql"]
    assert (sales.root / files[1]).read_text() == f"{BY_STORE}\n"
    assert [(each["partition"], each["state"]) for each in sales.status("by_store")] == [
        ("2021-08-01", "missing"),
        ("2021-08-02", "missing"),
    ]
    run = sales.run("by_store", start="2021-08-01", end="2021-08-02")
    assert sales.rows("adhoc.stores") == bag([("s1", 10, 1, "2021-08-01"), ("s1", 12, 2, "2021-08-02")])
    assert sales.report(run.id).totals == {"amount": (0, Decimal(22))}


def test_a_returned_date_is_the_partition_and_no_date_is_the_whole_table(sales):
    sales.save_query_as_task(
        "days", f"select dt, order_id from {ORDERS} where dt = '${{dt}}'", date=("dt", "2021-08-01")
    )
    sales.save_query_as_task("whole", f"select count(*) as n from {ORDERS};")
    sales.run("days", "2021-08-01")
    sales.run("whole")
    assert (sales.rows("days"), sales.rows("whole")) == (bag([("o1", "2021-08-01")]), bag([(4,)]))


@pytest.mark.parametrize(
    ("select", "options", "message"),
    [
        ("select 1 as a, 2", {}, "Column 2 needs a name"),
        ("select 1 as a, 2 as A", {}, "Column 1 needs a name"),
        ("select null as a", {}, "has no type"),
        ("select rand() as a", {}, "rand"),
        ("select ${x} as a", {}, r"\$\{x\} needs a value"),
        ("select ${x} as a", {"date": ("x", "soon")}, "a date, such as"),
        ("select 1 as a", {"date": ("x", "2021")}, "has no parameter"),
        ("select ${dt} as dt", {"date": ("dt", "2021-08-01")}, "no column but dt"),
        ("select 1 as a; select 2 as b", {}, "(?i)one"),
        ("select 1 as a", {"table": ORDERS}, "There is a table yp_dwb.dwb_order_detail already"),
        ("select 1 as a", {"table": 'x"\nkind = "view'}, "cannot name a table"),
        ("select 1 as a", {"name": "../up"}, "cannot name a task"),
        ("select 1 as a", {"name": "sale_daycount"}, "already exists"),
    ],
)
def test_a_refusal_leaves_no_file(ws, select, options, message):
    def files():
        return {*ws.root.glob("tasks/**/*"), *ws.root.glob("tables/*")}

    before = files()
    with pytest.raises(Error, match=message):
        ws.save_query_as_task(**{"name": "t", "select": select, **options})
    assert files() == before
