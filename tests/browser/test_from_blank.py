"""From a blank workspace to an edited pipeline, with no shell. Each test goes on from the one before."""

from datetime import date, datetime, timedelta

import pytest

import sqlkit
from tests.browser.harness import free_port
from tests.browser.workbench import drop_file, editor, write
from tests.readers.support import workbook

pytestmark = pytest.mark.browser
MARCH = [date(2021, 3, 1) + timedelta(n) for n in range(31)]
SELECT = "tasks/paid/select.sql"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return sqlkit.init(tmp_path_factory.mktemp("blank") / "workspace", blank=True)


def import_sheet(app, path, rows):
    path.write_bytes(workbook(Sheet=rows))
    app.go("import")
    drop_file(app, path)
    app.click(f"Create {path.stem} and load")
    app.expect_status("Done")


def follow(app, name):
    with app.expect_rerun():
        app.main.get_by_role("link", name=name).click()


def total(workspace, column, table):
    return workspace.sql(f"select sum({column}) from {table}")[0][0].as_py()


def test_a_spreadsheet_becomes_a_zipper(app, workspace, tmp_path):
    changes = [("p1", "Lamp", 10, 1), ("p2", "Desk", 80, 1), ("p1", "Lamp", 12, 4)]
    rows = [[key, name, price, datetime(2021, 3, day, 9)] for key, name, price, day in changes]
    import_sheet(app, tmp_path / "products.xlsx", [["product_id", "name", "price", "updated_at"], *rows])
    app.go("tasks")
    follow(app, "New zipper")
    app.expect_text('key = ["product_id"]')
    app.click("Save, and open its calendar")
    app.click("Preview")
    app.confirm()
    versions = workspace.sql(
        "select price, start_date from products_history where product_id = 'p1' order by 2"
    )
    assert [tuple(row.values()) for row in versions.to_pylist()] == [(10, "20210301"), (12, "20210304")]
    app.go("history")
    app.expect_text("Product history")
    assert "mployee" not in app.page.locator("body").inner_text()


def test_a_query_is_backfilled_for_a_month_and_rolled_up(app, workspace, tmp_path):
    rows = [[f"o{day.day}-{shop}", shop, 10.25, day] for day in MARCH for shop in ("North", "South", "West")]
    import_sheet(app, tmp_path / "orders.xlsx", [["order_id", "shop", "amount", "sold_on"], *rows])
    app.go("workbench")
    write(app, "select order_id, shop, amount from orders where sold_on = ${dt}")
    app.enter_date("dt", "2021-03-01")
    app.click("Save as task")
    app.type("Task", "paid")
    app.click("Save, and open its calendar")
    app.go("backfill", task="paid")
    app.click("Preview 31 days")
    app.confirm()
    app.go("tasks", new="rollup", table="paid")
    app.click("Save, and open its calendar")
    app.click("Preview 31 days")
    app.confirm()
    assert total(workspace, "amount", "paid_totals where group_type = 'all'") == 93 * 10.25
    app.go("sales")
    app.expect_text("Paid totals")


def test_a_check_and_a_schedule_are_added(app, workspace):
    app.go("tasks", task="paid", view="checks")
    app.click("Add the check")
    app.expect_cells("not_null:order_id")
    app.go("qa", table="paid", view="columns")
    app.click("Add a check")
    app.click("Check: No order_id repeats")
    assert {"not_null:order_id", "unique:dt+order_id"} <= {each["check"] for each in workspace.check("paid")}
    app.go("tasks", task="paid", view="schedule")
    app.type("Cron", "61 2 * * *")
    app.expect_text("cron is wrong")
    app.type("Cron", "30 3 1 1 *")
    app.expect_text("At 03:30")
    app.click("Save and start")
    assert [(each["task"], each["cron"], each["paused"]) for each in workspace.schedules()] == [
        ("paid", "30 3 1 1 *", False)
    ]


def test_an_edit_is_tried_applied_from_a_date_and_restored(app, workspace):
    app.go("tasks", task="paid", view="edit")
    saved = editor(app, SELECT).input_value()
    editor(app, SELECT).fill(saved.replace("amount", "\namuont"))
    app.expect_text("select.sql, line 2:")
    write(app, saved.replace("amount", "amount - 1 as amount, 1 as fee"), SELECT)
    app.click("tables/paid.sql", "radio")
    definition = editor(app, "tables/paid.sql").input_value()
    write(app, definition.replace("\n)", ",\n  fee int\n)", 1), "tables/paid.sql")
    app.expect_text("paid gains fee int")
    app.expect_cells("paid_totals", "Gets its value")
    assert (workspace.root / SELECT).read_text() == saved

    app.pick("From", "2021-03-30")
    app.click("Try the draft")
    app.expect_cells("61.50", "55.50", "-6.00")
    app.click("Apply from 2021-03-30")
    app.expect_text("Applied as version")
    app.click("Publish")
    app.expect_text("Wrote 2 tables")
    assert (total(workspace, "fee", "paid"), total(workspace, "amount", "paid_totals")) == (
        6,
        2 * (93 * 10.25 - 6),
    )
    assert {status["state"] for status in workspace.status("paid")} == {"done"}

    app.tab("Versions")
    app.expect_cells("Before 2021-03-30", "From 2021-03-30")
    app.pick("Show", "Version 2")
    app.click("Restore version 2")
    app.click("All history", "radio")
    app.click("Apply to all history")
    app.click("Publish")
    app.expect_text("Wrote 2 tables")
    assert (total(workspace, "fee", "paid"), total(workspace, "amount", "paid_totals")) == (
        None,
        2 * 93 * 10.25,
    )


def test_a_connection_is_saved_without_its_password_and_tested(app, workspace):
    app.go()
    app.click("Connections", "link")
    for label, text in {
        "Name": "prod",
        "Host": "127.0.0.1",
        "Port": free_port(),
        "Password": "hunter2",
    }.items():
        app.main.get_by_label(label, exact=True).fill(str(text))
    app.main.get_by_role("combobox", name="Sign-in").click()
    app.page.get_by_role("option", name="User and password").click()
    app.click("Save and test")
    app.expect_text("1 problem")
    assert (
        "hunter2" not in (workspace.root / "sqlkit.toml").read_text() + app.page.url + app.main.inner_text()
    )
    assert "hunter2" in (workspace.root / ".streamlit/secrets.toml").read_text()
