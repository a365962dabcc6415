import pytest
from playwright.sync_api import expect

from tests.ui import small

pytestmark = pytest.mark.browser


def closes(workspace, year):
    sql = f"select closePrice from {small.QUOTES} where year = '{year}' order by tradeDate, secID"
    return [close for (close,) in small.rows_of(workspace, sql)]


def test_choose_a_year_a_stock_and_its_prices(app):
    def drawn_closes():
        plot = app.chart("Candles").locator(".js-plotly-plot")
        return plot.evaluate("plot => [plot.data[0].x, Array.from(plot._fullData[0].close)]")

    app.go("stocks", from_="2016")
    app.expect_text("Suspended on 1 day")
    assert drawn_closes() == [["2016-01-04", "2016-01-06", "2016-01-07"], [20, 11, 12]]
    app.click("Adjusted", "radio")
    app.expect_text("No factor on 1 day")
    app.pick("Stock", "南山")
    assert app.params["stock"] == "000002.XSHE"
    app.click_bar("Rows by year", 0)
    app.expect_text("Prices in 2015")
    app.pick("To year", "2016")
    app.expect_text("Prices in 2015 to 2016")


def test_a_stock_that_never_traded_has_no_chart(app, workspace, tmp_path):
    idle = small.response(tmp_path / "2014.json", [small.quote("2014-01-02", 9, traded=0)])
    loads = [workspace.load("sensitop.equd_json_tmp", idle), workspace.run("stock_reload", "2014")]
    try:
        app.go("stocks", from_="2014")
        app.expect_text("No price for 600001.XSHG")
        expect(app.chart("Candles")).to_have_count(0)
    finally:
        for run in reversed(loads):
            workspace.undo(run.id)


def test_upload_and_reload_from_preview_to_undo(app, workspace, tmp_path):
    restated = [small.quote("2016-01-06", 11.5), small.quote("2016-01-08", 13)]
    before = [5, 20, 20, 11, 12]
    app.go("stocks", from_="2016")
    app.upload(small.response(tmp_path / "restated.json", restated))
    app.expect_status("Done")
    app.click("Close")
    app.click("Preview the reload")
    app.expect_card("Rows added", "1")
    app.expect_cells("11 → 11.5")
    assert closes(workspace, 2016) == before
    app.confirm()
    assert (closes(workspace, 2015), closes(workspace, 2016)) == ([30], [5, 20, 20, 11.5, 12, 13])
    app.undo()
    assert closes(workspace, 2016) == before


def test_the_shrink_guard_blocks_until_shrinking_is_allowed(app, workspace, tmp_path):
    path = small.response(tmp_path / "2017.json", [small.quote(f"2017-01-0{day}", 9) for day in (3, 4, 5)])
    workspace.load("sensitop.equd_json_tmp", path)
    workspace.run("stock_reload", "2017")
    workspace.load("sensitop.equd_json_tmp", small.response(path, [small.quote("2017-01-03", 9)]))
    app.go("stocks", from_="2017")
    app.click("Preview the reload")
    app.expect_text("Trading days that would be lost: 2")
    expect(app.button("Publish")).to_have_count(0)
    app.click("allow shrinking")
    app.expect_card("Rows removed", "2")
    assert closes(workspace, 2017) == [9, 9, 9]
    app.confirm()
    assert closes(workspace, 2017) == [9]


def test_an_upload_that_cannot_be_parsed_is_refused(app, workspace, tmp_path):
    path = tmp_path / "cut.json"
    path.write_text('{"retCode": 1, "data": [')
    app.go("stocks")
    app.upload(path)
    app.expect_status("Failed")
    expect(app.main.get_by_role("alert")).to_contain_text("cut.json")
    assert not (workspace.root / "landing/equd/cut.json").exists()


def test_a_landing_file_that_cannot_be_parsed_is_named(app, workspace):
    path = workspace.root / "landing/equd/broken.json"
    path.write_text("<html>")
    try:
        app.go("stocks", from_="2015")
        expect(app.main.get_by_role("alert")).to_contain_text("broken.json")
        app.click("Preview the reload")
        app.expect_status("Failed")
        assert closes(workspace, 2015) == [30]
    finally:
        path.unlink()
