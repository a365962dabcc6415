import pytest

from tests.browser.workbench import write
from tests.support import ORDERS

pytestmark = pytest.mark.browser


def test_a_select_becomes_a_task_that_is_run_and_then_found(app, workspace):
    app.go("workbench")
    write(app, f"select store_id, sum(total_price) from {ORDERS} where dt = ${{day}} group by store_id")
    app.click("Save as task")
    app.type("Task", "by_store")
    app.expect_text("Fill in day above")
    app.enter_date("day", "2021-01-03")
    app.expect_text("Column 2 needs a name")
    write(
        app, f"select store_id, sum(total_price) as sold from {ORDERS} where dt = ${{day}} group by store_id"
    )
    app.expect_text("Its first rows for 2021-01-03")
    app.click("Save, and open its calendar")
    app.click("Preview 1 day")
    app.confirm()
    assert set(workspace.sql("select `day` from by_store")[0].to_pylist()) == {"2021-01-03"}

    app.go("tasks", q="by_st")
    app.expect_cells("by_store", "Partition")
    with app.expect_rerun():
        app.main.get_by_test_id("stDataFrame").click(position={"x": 30, "y": 50})
    app.expect_text("tasks/by_store/select.sql")
    app.tab("Runs")
    app.expect_text("2021-01-03 · done")
    app.tab("Lineage")
    app.expect_text("Computed into by_store.sold")
    with app.expect_rerun():
        app.main.get_by_role("link", name="Run").click()
    app.expect_text("Downstream too")
