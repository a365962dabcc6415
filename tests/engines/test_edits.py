"""An edit that adds or widens a column: tried, applied with ALTER, and undone, on every engine."""

import pytest

from sqlkit.errors import RefusedError
from tests.authoring.sales import DAYS, TABLE, build_sales, by_day, draft, draft_fee, save, states
from tests.support import ZIPPER, change, refusal


@pytest.fixture
def sales(blank):
    return build_sales(blank.keep_only())


@pytest.mark.essential
def test_a_new_column_is_tried_applied_from_a_date_and_undone(sales):
    first, editor = next(run for run in sales.runs() if run.is_parent), draft_fee(sales.editor("paid"))
    trial = sales.try_edit("paid", DAYS[1])
    assert [part.totals for part in sales.report(trial.id).parts] == [
        {"net": (40, 36), "Fee": (0, 4)},
        {"net": (40, 36)},
    ]
    assert sales.engine().describe_stored("own.paid").find("fee") is None
    assert trial.changed + trial.added + trial.removed == 6
    with pytest.raises(RefusedError, match="tried a draft"):
        sales.confirm(trial.id)

    editor.apply(DAYS[1])
    assert sales.engine().describe_stored("own.paid").find("fee")
    assert states(sales, "paid") == ["done", "stale", "stale"]
    assert states(sales, "totals") == ["done", "waiting", "waiting"]
    assert sales.status("paid")[0]["reason"] == "Built by version 1."
    backfill = sales.backfill_edit("paid", DAYS[1])
    assert (by_day(sales, "fee"), by_day(sales, "net", "own.totals")) == ([None, 4, 4], [40, 36, 36])
    assert set(sales.outcomes(sales.run("paid", start=DAYS[0], end=DAYS[-1])).values()) == {"unchanged"}

    assert "changed since" in refusal(sales.undo, first.id).message
    sales.undo(backfill.id)
    assert (by_day(sales, "fee"), by_day(sales, "net")) == ([None] * 3, [40] * 3)
    sales.undo(first.id)
    assert not sales.rows("own.paid") and not sales.rows("own.totals")


def test_a_widened_column_keeps_its_values_its_states_and_its_undo(sales):
    sales.load_text("own.orders", f"id,shop,amount,dt\n1,a,11.25,{DAYS[0]}\n2,b,30,{DAYS[0]}")
    run = sales.run("paid", DAYS[0], downstream=True)
    editor = draft(
        sales.editor("paid"),
        TABLE,
        "id int, shop string, net decimal(8,2)",
        "id bigint, shop string, net decimal(14,4)",
    )
    if sales.server.engine not in ("duckdb", "hive"):
        with pytest.raises(RefusedError, match="apply this through Hive"):
            editor.plan()
        return
    assert not any(part.run.changed for part in sales.report(sales.try_edit("paid", DAYS[0]).id).parts)
    editor.apply()
    assert sales.engine().describe_stored("own.paid").column("net").formatted_type == "decimal(14,4)"
    assert states(sales, "paid") == states(sales, "totals") == ["done"] * 3
    assert by_day(sales, "net") == [41.25, 40, 40]
    sales.undo(run.id)
    assert by_day(sales, "net") == by_day(sales, "net", "own.totals") == [40] * 3


def test_a_zippers_own_tables_get_its_new_column(blank):
    ws, table, settings = (
        blank.keep_only("employees"),
        "tables/employees.sql",
        "tasks/employee_zipper/task.toml",
    )
    whole = {name: (ws.root / name).read_text() for name in (table, settings)}
    head, _, tail = whole[table].partition(ZIPPER)
    ws.write(table, head + ZIPPER + "\n".join(line for line in tail.split("\n") if "org_id" not in line))
    ws.write(settings, whole[settings].replace('"org_id", ', "").replace(', "org_id"', ""))
    rows = [change("1", "P1", "2019-07-25 09:00:00", "20190725")]
    ws.ready().load_rows(
        "biz_emp", [*rows, change("1", "P1", "2019-07-26 09:00:00", "20190726", org_id="o2")]
    )
    ws.run("employee_zipper", start="20190725", end="20190726")
    editor = ws.editor("employee_zipper")
    for name, text in whole.items():
        editor.save(name, text)
    assert editor.plan().column_changes == [
        f"{name} gains org_id string" for name in (ZIPPER, f"{ZIPPER}_events")
    ]
    assert (
        ws.report(ws.try_edit("employee_zipper", start="20190725", end="20190726").id).parts[0].run.added == 1
    )
    with pytest.raises(RefusedError, match="builds on the earlier ones"):
        editor.apply("20190726")
    editor.apply()
    ws.backfill_edit("employee_zipper")
    assert ws.sql(f"select org_id from {ZIPPER} order by org_id")["org_id"].to_pylist() == ["o1", "o2"]
    assert states(ws, "employee_zipper") == ["done", "done"]


def test_forms_make_tasks_over_tables_that_the_workspace_does_not_define(blank):
    ws = blank.keep_only()
    ws.sql(
        "create database if not exists `default`;"
        "create table shops (shop_id int, city string) partitioned by (day string) stored as orc;"
        "create table tickets (city string, fare decimal(6,2), sold_at timestamp) stored as orc",
        write=True,
    )
    ws.load_text("shops", "shop_id,city,day\n1,Oslo,2021-03-01\n1,Bern,2021-03-02")
    ws.load_text("tickets", "city,fare,sold_at\nOslo,1.5,2021-03-01 09:00:00\nOslo,2,2021-03-01 10:00:00")
    save(ws, "zipper", "shops", "moves")
    save(ws, "rollup", "tickets", "fares", sums=["fare"])
    ws.run(["moves", "fares"], start="2021-03-01", end="2021-03-02")
    assert len(ws.rows("moves")) == 2 and ws.one("select fare from fares where group_type = 'all'") == 3.5
