from decimal import Decimal

import pytest
from playwright.sync_api import expect

import sqlkit
from sqlkit.starter.demo import write_demo_source
from tests import layers
from tests.support import Bench

pytestmark = pytest.mark.browser
DAYS = ["2021-03-09", "2021-03-10", "2021-03-11"]
TASK, LINES = "dwd_order_goods", "yp_ods.ods_order_goods"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    ws = Bench(sqlkit.init(tmp_path_factory.mktemp("layers"), empty=True).root)
    layers.load_ods(ws, layers.ods_rows(DAYS))
    layers.run_tasks(ws, layers.BELOW_DWS[:-1], DAYS[0], DAYS[-1])
    ws.run("dwb_order_detail", only="missing", downstream=True)
    return ws


def cells(app, state):
    plot = app.chart("Calendar").locator(".js-plotly-plot")
    traces = plot.evaluate("plot => plot.data.map(t => [t.name, (t.customdata || []).map(d => d[0])])")
    return next(days for name, days in traces if state in name)


def test_a_corrected_day_is_repaired_up_to_rpt_and_one_undo_restores_it(app, workspace):
    rows = layers.ods_rows(DAYS)
    before, corrected = layers.modelled(rows), [row for row in rows["order_goods"] if row["dt"] == DAYS[1]]
    for row in corrected:
        row["total_price"] += Decimal(5)
    load = workspace.load_rows(LINES, corrected)
    app.go()
    app.expect_card("Stale", "1")
    labels = app.chart("Lineage").locator(".js-plotly-plot").evaluate("plot => plot.data[0].text")
    # The report has a partition for the day, and for its week, month and year.
    for table, count in {"dwb_order_detail": 1, "dws_sale_daycount": 1, "rpt_daily_sale": 4}.items():
        assert [f" {count} waiting" in label for label in labels if table in label] == [True]
    app.click(TASK, "link")
    app.expect_cells(f"The source {LINES} changed in {DAYS[1]}.")
    assert (cells(app, "Stale"), cells(app, "Done")) == ([DAYS[1]], [DAYS[0], DAYS[2]])

    with app.expect_rerun():
        app.main.get_by_text("Downstream too").click()
    app.expect_cells("rpt_store_rank", "2021-01-01, 2021-03-01, 2021-03-08, 2021-03-10")
    app.click("Preview 1 day")
    app.expect_status("Preview")
    layers.assert_holds(workspace, before)
    app.confirm()
    layers.assert_holds(workspace, layers.modelled(rows))
    assert cells(app, "Done") == DAYS
    done = {
        part.run.name: workspace.outcomes(part.run) for part in workspace.report(int(app.params["run"])).parts
    }
    assert done[TASK] == done["dwb_order_detail"] == done["sale_daycount"] == {DAYS[1]: "changed"}
    assert [day for day, status in done["rpt_daily_sale"].items() if status == "changed"] == [DAYS[1]]

    app.undo()
    layers.assert_holds(workspace, before)
    assert cells(app, "Stale") == [DAYS[1]]
    workspace.undo(load.id)


def test_all_tasks_are_repaired_as_one_backfill_and_a_link_chooses_several(app, workspace):
    rows = layers.ods_rows(DAYS)
    before, corrected = layers.modelled(rows), [row for row in rows["order_goods"] if row["dt"] == DAYS[2]]
    for row in corrected:
        row["total_price"] += Decimal(5)
    load = workspace.load_rows(LINES, corrected)
    app.go("backfill", task="_several", tasks="dwb_order_detail,dwd_order", upstream="yes", only="stale")
    app.expect_cells(TASK, DAYS[2])
    app.go("backfill", task="_all", only="stale")
    app.expect_card("Stale", "1")
    app.expect_cells(TASK, "rpt_store_rank")
    app.click("Preview all tasks")
    app.expect_status("Preview")
    app.confirm()
    layers.assert_holds(workspace, layers.modelled(rows))
    app.expect_card("Stale", "0")
    app.undo()
    layers.assert_holds(workspace, before)
    app.go("runs", run=app.params["run"])
    app.expect_cells("Backfill all tasks")
    workspace.undo(load.id)


def test_choose_by_the_graph_and_the_calendar(app):
    app.go()
    tables = app.chart("Lineage").locator(".js-plotly-plot").evaluate("plot => plot.data[0].customdata")
    app.click_bar("Lineage", [table for table, _ in tables].index(f"yp_dwd.{TASK}"))
    expect(app.button("Preview 1 day")).to_be_visible()
    app.click_bar("Calendar", 0)
    assert (app.params["task"], app.params["from"], app.params["to"]) == (TASK, DAYS[0], DAYS[0])
    app.click_bar("Calendar", 2)
    assert (app.params["from"], app.params["to"]) == (DAYS[0], DAYS[2])


def test_a_calendar_of_one_month_does_not_overlap_its_legend(app):
    app.go("backfill", task=TASK)
    legend, cell = (
        app.chart("Calendar").locator(part).first.bounding_box() for part in (".legend", ".point path")
    )
    assert legend["y"] + legend["height"] <= cell["y"] + 1


def test_an_extract_with_no_partitions_is_run_from_the_page(app, workspace):
    write_demo_source(workspace.root)
    app.go("qa", table="biz_emp")
    app.click("Backfill it", "link")
    app.expect_text("No partitions yet")
    app.enter_date("From", "2021-07-30")
    app.click("Preview the run")
    app.confirm()
    assert "20210730" in cells(app, "Done")
