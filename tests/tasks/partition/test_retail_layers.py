"""The tasks from ODS to DWB, and from DWS to RPT. tests/engines/test_layers.py runs them all in a row."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from tests import layers
from tests.models.rollup import dws_rows
from tests.support import DWS, ORDERS, line, refusal

DAY = "2021-03-10"


def summed(lines, **shop):
    return dws_rows(lines, [{**layers.SHOP_ROWS[0], **shop}], layers.GOODS_ROWS)


@pytest.mark.large
def test_weeks_at_the_edges_of_years_and_stores_that_tie_move_or_are_renamed(ws):
    days = [str(date(year, 1, 1) + timedelta(n)) for year in (2020, 2021, 2022) for n in range(-4, 5)]
    dws = summed(
        [line("o1", 10, day) for day in [*days, "2020-02-29"]] + [line("o2", 10, "2020-02-29", store_id="s2")]
    )
    dws += summed([line("o1", 7, "2021-01-20")], store_name="a new name")
    dws += summed([line("o1", 7, "2022-01-20")], trade_area_id="t2")
    ws.load_rows(DWS, dws)
    layers.run_tasks(ws, layers.ABOVE_DWS, "2019-01-01", "2022-01-31")
    layers.assert_holds(ws, layers.modelled_marts(dws))
    weeks = ws.sql(f"select distinct period, dt from {layers.DM} where time_type = 'week'").to_pylist()
    assert {("2020-W01", "2019-12-30"), ("2020-W53", "2020-12-28"), ("2021-W52", "2021-12-27")} < {
        tuple(week.values()) for week in weeks
    }


@pytest.mark.large
def test_a_corrected_day_changes_four_partitions_of_dm(ws):
    lines = [line("o1", 10, f"2021-03-{day:02}") for day in range(7, 17)]
    ws.load_rows(DWS, summed(lines))
    ws.run("dm_sale", start="2021-01-01", end="2021-03-31")
    ws.load_rows(DWS, summed([line("o1", 11, DAY)]))
    outcomes = ws.outcomes(ws.run("dm_sale", start="2021-01-01", end="2021-03-31"))
    changed = [day for day, outcome in outcomes.items() if outcome == "changed"]
    assert changed == ["2021-01-01", "2021-03-01", "2021-03-08", DAY]


@pytest.mark.parametrize(("subject", "column"), [("order", "plat_fee"), ("order_goods", "total_price")])
def test_copies_that_disagree_block_their_day(ws, subject, column):
    row = {"order_id": "o1", "is_pay": 1, "update_time": datetime(2021, 3, 10), "dt": DAY}
    ws.load_rows(f"yp_ods.ods_{subject}", [{**row, column: Decimal(amount)} for amount in (1, 2)])
    assert "repeated_keys" in ws.findings(refusal(ws.run, f"dwd_{subject}", DAY))


@pytest.mark.large
def test_rows_that_join_with_nothing_are_reported(ws):
    rows = layers.ods_rows([DAY])
    rows["order"].append({**rows["order"][0], "order_id": "no lines"})
    for subject in ("order_goods", "evaluation", "refund"):
        rows[subject].append({**rows[subject][0], "order_id": f"stray {subject}"})
    layers.load_ods(ws, rows)
    runs = layers.run_tasks(ws, layers.BELOW_DWS, DAY, DAY).values()
    found = {
        name: {row["order_id"] for row in f.sample} for run in runs for name, f in ws.findings(run).items()
    }
    assert found == {
        "lines_without_order": {"stray order_goods"},
        "orders_without_lines": {"no lines"},
        "stray_reviews_and_refunds": {"stray evaluation", "stray refund"},
    }
    layers.assert_holds(ws, {ORDERS: layers.modelled(rows)[ORDERS]})


def test_a_day_loaded_straight_into_dwb_is_not_emptied(ws):
    ws.load_rows(ORDERS, [line("o1", 10, DAY)])
    assert ws.outcomes(refusal(ws.run, "dwb_order_detail", DAY)) == {DAY: "blocked"}
