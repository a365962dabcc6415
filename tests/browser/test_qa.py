from datetime import date, timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

import sqlkit
from sqlkit.masking import MASK
from tests.qa import wide
from tests.qa.shop import rewrite, shop_lines, stock_shop
from tests.support import DWS, ORDERS, Bench

pytestmark = pytest.mark.browser
DAYS = [str(date(2021, 8, 1) + timedelta(number)) for number in range(10)]
AWKWARD = "<b>$5 and *a*</b>"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    ws = Bench(sqlkit.init(tmp_path_factory.mktemp("qa"), empty=True).root)
    stock_shop(ws)
    rewrite(ws, ORDERS, [row for day in DAYS for row in shop_lines(day)])
    ws.run("sale_daycount", start=DAYS[0], end=DAYS[-1])
    rows = ws.fetch(ws.table_range(DWS).rows()).to_pylist()
    rewrite(ws, DWS, [{**row, "ios_sale_amt": Decimal(0)} if row["dt"] == DAYS[6] else row for row in rows])
    people = [(AWKWARD, "13800000001")] * 2 + [(AWKWARD.upper(), "13800000001 ")]
    rewrite(ws, "access_record", [{"name": name, "cellphoneno": phone} for name, phone in people])
    wide.create(ws, 300, 3650)
    return ws


def test_a_finding_opens_its_chart_and_rows_and_is_repaired(app):
    app.go("qa")
    app.expect_card("Blocking", "1")
    app.expect_text(f"ios_sale_amt is 0 on {DAYS[6]}; it is usually about 42.")
    app.expect_text("Sum of ios_sale_amt")
    # The canvas draws 0.00, but the grid's accessible text has the unformatted number.
    app.expect_cells(DAYS[6], "all", "0")
    app.click("See why", "link")
    app.expect_text("It began in dws_sale_daycount.ios_sale_amt, which was changed outside sqlkit")
    app.expect_text("Its sources do not have this change")
    app.go("qa")
    app.tab("Heat map")
    marks = (
        app.chart("Heat map").locator(".js-plotly-plot").evaluate("plot => [plot.data[1].x, plot.data[1].y]")
    )
    assert marks == [[DAYS[6]], ["ios_sale_amt"]]
    app.tab("Findings")
    app.click(f"Preview rebuilding {DAYS[6]}")
    app.expect_status("Preview")
    app.confirm()
    app.expect_card("Blocking", "0")


def test_values_stay_text_and_sensitive_ones_are_masked(app):
    app.go("qa", table="access_record")
    app.expect_text(f"{AWKWARD.upper()!r} beside {AWKWARD!r}")
    app.click("cellphoneno has values")
    app.expect_cells(MASK)
    assert "13800000001" not in app.page.content()
    app.tab("Columns")
    app.expect_text(AWKWARD)
    assert "13800000001" not in app.page.content()


def test_300_columns_an_empty_table_and_an_unknown_one(app):
    app.go("qa", table=wide.TABLE, view="columns", from_="20210301")
    lines = app.main.locator(".sk-profile tbody tr")
    expect(lines).to_have_count(300)
    app.expect_text("3,060 rows")
    app.type("Find a column", "FEE_29")
    expect(lines).to_have_count(1)
    app.go("qa", table="stock_reload")
    app.expect_text("sensitop.equd has no rows")
    app.go("qa", table="biz_em")
    app.expect_text("Did you mean biz_emp?")
