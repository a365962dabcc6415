import io
from decimal import Decimal

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.ui import small

pytestmark = pytest.mark.browser


def sales(workspace, day):
    sql = f"select sale_amt from {small.SALES} where group_type = 'all' and dt = '{day}'"
    return [amount for (amount,) in small.rows_of(workspace, sql)]


def test_drill_down_and_back_up(app):
    app.go("sales", from_="2021-01-03", to="2021-01-04")
    app.expect_card("Sales", "75.00 ▲ 50.0%")
    app.expect_card("Refund rate", "33.3%")
    app.click_bar("Top members", 0)
    app.expect_card("Orders", "1")
    app.pick("Drill into", "Pudong")
    app.expect_card("Sales", "20.10")
    assert (app.params["group"], app.params["within"]) == ("store", '["S","Pudong"]')
    app.click("Shanghai")
    app.expect_card("Sales", "50.10")
    app.click("Everything")
    app.expect_card("Sales", "75.00")
    app.pick("Measure", "Refunded orders")
    app.click("Week", "radio")
    app.expect_text("Refunded orders over time")
    app.pick("Group type", "Everything")
    app.expect_text("Top days")


def test_compare_pivot_and_open_the_lines(app):
    def open_cell(x, y):
        with app.expect_rerun():
            app.main.get_by_test_id("stDataFrame").click(position={"x": x, "y": y})
        app.expect_text("Sales for city_id S on 2021-01-03")
        app.click("Open the lines")

    other = {"compare": "dates", "compare_from": "2021-01-02", "compare_to": "2021-01-02"}
    app.go("sales", from_="2021-01-03", to="2021-01-03", **other)
    app.expect_card("Sales", "50.10 ▲ 25.2% from")
    app.click("Change", "radio")
    expect(app.chart("Top members")).to_contain_text("-40.00 (-100%)")
    app.click_bar("Trend", 0)
    app.expect_text("50.10: the sum")
    app.expect_text("Sales on 2021-01-03 are 2 times the usual.")
    app.expect_cells("o3", "Pudong")
    app.tab("Members")
    expect(app.chart("Trends").locator(".legendtext")).to_have_text(["Shanghai", "Beijing"])
    app.tab("Pivot")
    assert app.download("CSV").decode("utf-8-sig").splitlines()[2] == "Shanghai,50.10,50.10"
    app.tab("Wide table")
    open_cell(30, 50)
    assert app.params["figure"] == '["sale_amt","city",["S"],"2021-01-03","2021-01-03"]'
    app.tab("Overview")
    app.card("Orders").get_by_role("link").click()
    app.expect_text("1: distinct order_id")
    assert other.items() <= app.params.items()


def test_the_wide_table_and_its_downloads(app):
    app.go("sales", from_="2021-01-03", to="2021-01-03")
    app.tab("Wide table")
    app.expect_cells("Shanghai")
    header, row = app.download("CSV").decode("utf-8-sig").splitlines()
    assert header.startswith("dt,city_id,city_name,sale_amt,")
    assert row.startswith("2021-01-03,S,Shanghai,50.10,")
    sheet = openpyxl.load_workbook(io.BytesIO(app.download("xlsx"))).active
    assert [cell.value for cell in sheet[2]][:4] == ["2021-01-03", "S", "Shanghai", 50.1]


def test_rebuild_from_preview_to_undo(app, workspace):
    small.load(workspace, small.ORDERS, [small.line("2021-01-02", "o2", "s3", "44.40")])
    app.go("sales", view="rebuild", from_="2021-01-01", to="2021-01-02")
    app.click("Preview rebuilding 2 days")
    app.expect_cells("50.00", "54.40", "+8.80%")
    assert sales(workspace, "2021-01-02") == [40]
    app.confirm()
    assert sales(workspace, "2021-01-02") == [Decimal("44.40")]
    app.tab("Overview")
    app.expect_card("Sales", "54.40")
    app.tab("Rebuild")
    app.undo()
    assert sales(workspace, "2021-01-02") == [40]
    app.tab("Overview")
    app.expect_card("Sales", "50.00")


def test_a_stale_preview_is_not_published(app, workspace):
    small.load(workspace, small.ORDERS, [small.line("2021-02-01", "o6", "s1", "1.00")])
    app.go("sales", view="rebuild", from_="2021-02-01", to="2021-02-01")
    app.click("Preview rebuilding")
    app.expect_status("Preview")
    with app.expect_rerun():
        small.load(workspace, small.ORDERS, [small.line("2021-02-01", "o6", "s1", "2.00")])
    app.click("Publish")
    app.expect_status("Failed")
    expect(app.main.get_by_role("alert")).to_contain_text("dwb_order_detail")
    assert sales(workspace, "2021-02-01") == []


def test_a_blocked_day_shows_the_failing_rows(app, workspace):
    small.load(workspace, small.ORDERS, [small.line("2021-03-01", "o7", "s1", "1.00")])
    twice = small.load(workspace, small.SHOPS, [*small.STORES, small.shop("s1", "Twin", "Bund", "Shanghai")])
    try:
        app.go("sales", view="rebuild", from_="2021-03-01", to="2021-03-01")
        app.click("Preview rebuilding")
        app.expect_status("Blocked")
        app.expect_cells("s1")
        expect(app.button("Publish")).to_have_count(0)
    finally:
        workspace.undo(twice.id)


def test_from_after_to(app):
    app.go("sales", from_="2021-01-04", to="2021-01-01")
    app.expect_text("From, 2021-01-04, is after To, 2021-01-01")
    expect(app.button("Try again")).to_have_count(0)
