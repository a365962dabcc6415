import pytest

import sqlkit
from tests.ui import small

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return sqlkit.init(tmp_path_factory.mktemp("empty") / "workspace", empty=True)


def test_each_empty_page_leads_to_its_first_rows(app, workspace, tmp_path):
    app.go("runs")
    app.expect_text("Nothing has run yet")

    app.click("Stock reload", "link")
    app.expect_text("No quotes yet")
    app.upload(small.response(tmp_path / "quotes.json", small.DAILY_QUOTES))
    app.click("Preview the reload")
    app.confirm()
    app.expect_text("Prices in 2015 to 2016")

    app.click("Employee history", "link")
    app.click("Import a file into biz_emp", "link")
    assert app.params == {"table": "biz_emp"}
    app.click("Employee history", "link")
    small.load(workspace, "biz_emp", small.CHANGES)
    app.click("Preview the merge")
    app.confirm()
    app.tab("One person")
    app.expect_card("Name", "Ann Wu")

    app.click("Sales metrics", "link")
    app.expect_text("Load its sources first")
    small.load(workspace, small.ORDERS, small.LINES)
    app.click("Preview rebuilding 4 days")
    app.confirm()
    app.tab("Overview")
    app.expect_card("Sales", "125.00")
