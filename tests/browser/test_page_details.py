"""Details of the pages: their statements are true, their layout holds, and they link to the next step."""

from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from sqlkit.runs.records import now
from sqlkit.scheduler import set_paused, upcoming
from sqlkit.scheduler.store import Firing, open_store
from tests.browser import harness
from tests.browser.test_runs import deliver, sales, table_locked
from tests.browser.workbench import run
from tests.ui import small
from tests.ui.test_rollup import task_counting

pytestmark = pytest.mark.browser


def test_a_count_of_values_that_recur_comes_from_the_lines(app, workspace):
    path = workspace.root / "tasks/sale_daycount/task.toml"
    original = path.read_bytes()
    task_counting(workspace, "store_id", declared=True)
    rebuilt = workspace.run("sale_daycount", start="2021-01-01", end="2021-01-04")
    try:
        # 1, 1, 2 and 2 stores on the four days, and 4 different ones in all.
        app.go("sales", measure="order_cnt")
        app.expect_card("Orders", "4")
        app.expect_card("Sales", "125.00")
        expect(app.chart("Top members").locator(".bartext")).to_have_text(["2", "1", "1"])
    finally:
        path.write_bytes(original)
        workspace.undo(rebuilt.id)


def test_a_period_with_fewer_days_of_rows_is_compared_by_the_day(app):
    app.go("sales", from_="2021-01-02", to="2021-01-04", group="trade_area", within='["S"]')
    # 50.10 over three days, against 10.00 on one.
    app.expect_card("Sales", "50.10 ▲ 67.0% a day: 3 days with rows, against 1")
    app.tab("Wide table")
    with app.page.expect_download() as started:
        app.button("CSV").click()
    assert started.value.suggested_filename == f"{small.SALES}_trade_area_S_2021-01-02_2021-01-04.csv"


def test_a_negative_bar_does_not_overlap_its_name_or_its_value(app, workspace):
    lines = [small.line("2021-06-01", "r1", "s1", "-123456.78"), small.line("2021-06-01", "r2", "s3", "5")]
    small.load(workspace, small.ORDERS, lines)
    workspace.run("sale_daycount", "2021-06-01")
    app.go("sales", from_="2021-06-01", to="2021-06-01")
    chart = app.chart("Top members")
    name, figure = (
        chart.locator("text", has_text=text).bounding_box() for text in ("Shanghai", "123,456.78")
    )
    bar = chart.locator(".point path").last.bounding_box()
    assert name["x"] + name["width"] <= bar["x"] + 1 and bar["x"] + bar["width"] <= figure["x"] + 1


def test_a_corrected_day_waits_and_is_the_one_offered(app, workspace):
    small.load(workspace, "biz_emp", [small.change("2021-01-04", "11", "Bob", "director")])
    app.go("history", view="merge")
    app.expect_card("Waiting", "1 day")
    assert app.date("From") == app.date("To") == "2021-01-04"
    app.click("Preview the merge")
    app.expect_cells("director")
    app.confirm()
    app.expect_card("Waiting", "Nothing")
    assert {each["state"] for each in workspace.status("employee_zipper")} == {"done"}


def test_the_run_that_blocks_an_undo_is_named_instead_of_the_button(app, workspace):
    runs = []
    for price in (1, 2):
        deliver(workspace, "2021-04-01", price)
        runs.append(workspace.run("sale_daycount", "2021-04-01").id)
    app.go("runs", run=runs[0])
    app.expect_text(f"Undo run {runs[1]} first.")
    assert not app.button("Undo").count()
    workspace.undo(runs[1])
    app.expect_text("Possible until")
    app.undo()
    assert sales(workspace, "2021-04-01") == []


def test_times_are_on_the_browsers_clock_and_name_its_zone(browser, address, workspace):
    zone = "Asia/Kolkata"
    set_paused(workspace.project(), ["stock_reload"], False)
    [due] = (each.next for each in upcoming(workspace.project()) if not each.paused)
    try:
        with harness.open_app(browser, address, timezone_id=zone) as app:
            app.go()
            app.expect_text(f"{due.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M} UTC+05:30")
    finally:
        set_paused(workspace.project(), ["stock_reload"], True)


def test_an_undone_run_can_be_unpinned_and_its_firing_says_so(app, workspace):
    deliver(workspace, "2021-02-01", 7)
    written = workspace.pin(workspace.run("sale_daycount", "2021-02-01").id)
    with open_store(workspace.project(), writing=True) as store:
        store.save(Firing("sale_daycount", now(), state="done", message=written.message, run=written.id))
    undo = workspace.undo(written.id)
    app.go("schedules")
    app.expect_text(f"Run {undo.id} undid what it wrote")
    expect(app.main).not_to_contain_text("Wrote")
    app.click(f"Run {written.id}", "link")
    app.click("Unpin")
    assert not workspace.get_run(written.id).pinned


def test_a_cancelled_backfill_is_resumed_from_its_page(app, workspace):
    deliver(workspace, "2021-03-01", 8)
    with table_locked(workspace):
        stopped = workspace.backfill("sale_daycount", ["2021-03-01"], wait=False).id
        workspace.cancel(stopped)
        assert workspace.wait(stopped).state == "cancelled"
    app.go("backfill", task="sale_daycount")
    app.click("Resume")
    app.expect_status("Done")
    assert sales(workspace, "2021-03-01") == [(8,)]


def test_the_workbench_distinguishes_null_from_empty_and_puts_no_comma_in_years(app):
    app.go("workbench")
    run(app, "select '' as blank, 'NULL' as word, 2021 as y, 1234.50 as amount")
    app.expect_cells("''", "'NULL'", "2021")
    expect(app.main.get_by_test_id("stDataFrame")).not_to_contain_text("2,021")


def test_an_upload_leads_to_its_year(app, tmp_path):
    app.go("stocks", from_="2016")
    app.upload(small.response(tmp_path / "old.json", [small.quote("2013-01-04", 9)]))
    expect(app.main.get_by_role("combobox", name="From year")).to_have_value("2013")
    app.click("Preview reloading 2013")
    app.expect_card("Rows added", "1")
    expect(app.button("Publish")).to_be_in_viewport()


def test_a_suspended_day_puts_no_error_in_the_console(app):
    errors = []
    app.page.on("console", lambda message: errors.append(message.text) if "NaN" in message.text else None)
    app.go("stocks", from_="2016")
    app.expect_text("Suspended on 1 day")
    assert errors == []


def test_on_a_phone_nothing_overlaps(app):
    size = app.page.viewport_size
    app.page.set_viewport_size({"width": 390, "height": 800})
    try:
        app.go("sales")
        title = app.main.get_by_role("heading", level=1).bounding_box()
        for part in (app.page.get_by_test_id("stHeader"), app.page.locator(".sk-connection")):
            box = part.bounding_box()
            assert box["y"] + box["height"] <= title["y"] + 1
        app.go("stocks")
        years = app.chart("Rows by year").locator(".xtick text")
        left, right = years.nth(0).bounding_box(), years.nth(1).bounding_box()
        assert left["x"] + left["width"] <= right["x"]
        assert app.main.evaluate("main => main.scrollWidth <= main.clientWidth")
    finally:
        app.page.set_viewport_size(size)
