import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from sqlkit.project.locks import file_lock
from tests.browser import harness
from tests.ui import small

pytestmark = pytest.mark.browser


def sales(workspace, day):
    return small.rows_of(
        workspace, f"select sale_amt from {small.SALES} where group_type = 'all' and dt = '{day}'"
    )


def deliver(workspace, day, price):
    small.load(workspace, small.ORDERS, [small.line(day, f"o{day}", "s1", price)])


@contextmanager
def table_locked(workspace):
    """Hold the sales table's lock, so that runs wait as they would behind another run."""
    with file_lock(workspace.project().state_folder, f"table.local.{small.SALES}"):
        yield


def test_choose_a_run_and_read_its_tabs(app, workspace):
    app.go("runs", name="stock_reload")
    app.expect_card("Rows added", "6")
    app.tab("Checks")
    app.expect_text("Passed Shrink guard")
    app.tab("Parameters")
    app.expect_cells("2015", "2016")
    app.tab("SQL")
    expect(app.main.get_by_test_id("stCode")).to_be_visible()
    app.tab("Timings")
    expect(app.chart("Timings")).to_contain_text("Staging rows")
    app.pick("Task or table", "All")
    # The header is one row high, so this is the second run.
    with app.expect_rerun():
        app.main.get_by_test_id("stDataFrame").first.click(position={"x": 400, "y": 85})
    assert app.params["run"] == str(workspace.runs()[1].id)
    app.expect_text(f"run {workspace.runs()[1].id} ·")


def test_confirm_and_undo_a_preview_made_elsewhere(app, workspace):
    deliver(workspace, "2021-02-01", 7)
    workspace.run("sale_daycount", "2021-02-01", dry_run=True)
    app.go("runs")
    assert sales(workspace, "2021-02-01") == []
    app.confirm()
    assert sales(workspace, "2021-02-01") == [(7,)]
    app.expect_text("Possible until")
    app.undo()
    assert sales(workspace, "2021-02-01") == []
    app.expect_cells("Undone")


def test_a_run_continues_when_its_tab_is_closed(browser, address, workspace):
    deliver(workspace, "2021-03-01", 8)
    preview = workspace.run("sale_daycount", "2021-03-01", dry_run=True)
    with table_locked(workspace), harness.open_app(browser, address) as app:
        app.go("runs", run=preview.id)
        app.click("Publish")
        app.expect_text("Waiting for another run")
    assert workspace.wait(preview.id, harness.TIMEOUT_SECONDS).state == "done"
    assert sales(workspace, "2021-03-01") == [(8,)]


def test_cancel(app, workspace):
    deliver(workspace, "2021-04-01", 9)
    app.go("sales", view="rebuild", from_="2021-04-01", to="2021-04-01")
    with table_locked(workspace):
        app.click("Preview rebuilding")
        app.click("Cancel")
        app.expect_status("Cancelled")
    assert workspace.runs()[0].state == "cancelled"


def test_an_open_page_shows_what_the_command_line_wrote(app, workspace):
    deliver(workspace, "2021-05-01", 1234)
    app.go("sales", from_="2021-05-01", to="2021-05-01")
    app.expect_text("No rows from 2021-05-01")
    subprocess.run([*harness.SQLKIT, "-w", workspace.root, "run", "sale_daycount", "2021-05-01"], check=True)
    app.expect_card("Sales", "1,234.00")
