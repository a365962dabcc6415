"""The lineage of a workspace that is too large to draw whole."""

import pytest

from tests.ui import large

pytestmark = pytest.mark.browser
SOURCES = large.sources_by_table(large.SUBJECTS[:2])
HUB, SOURCE = "mall_dim.dim_trade_full", "mall_ods.ods_trade_info_full"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return large.build(tmp_path_factory.mktemp("large") / "workspace", SOURCES)


def drawn(app):
    boxes = app.chart("Lineage").locator(".js-plotly-plot").evaluate("plot => plot.data[0].customdata")
    return [table for table, _ in boxes]


def test_search_for_a_table_and_follow_its_neighbours(app, workspace):
    broken = "mall_dws.dws_trade_shop_1d"
    workspace.write("tasks/dws_trade_shop_1d/select.sql", "select from from")
    app.go(table="no.such_table", depth="1")
    app.expect_text("that need attention, with their neighbours")
    app.expect_text("task error")
    assert set(drawn(app)) == {broken, *(table for table in SOURCES if broken in SOURCES[table])}

    app.main.get_by_role("combobox", name="Find a table").fill("dim_trade")
    app.click(HUB, "option")
    assert (app.params["table"], app.params["depth"]) == (HUB, "1")
    neighbours = {*SOURCES[HUB], *(table for table in SOURCES if HUB in SOURCES[table])} - {broken}
    app.expect_text(f"10 of the {len(neighbours)} tables upstream and downstream within 1 step")
    with app.expect_rerun():
        app.main.get_by_text(f"Draw all {len(neighbours)}").click()
    assert set(drawn(app)) == {HUB, *neighbours}

    # A source has no calendar, so a click moves the focus to it.
    app.click_bar("Lineage", drawn(app).index(SOURCE))
    assert app.params == {"table": SOURCE, "depth": "1"}
    assert set(drawn(app)) == {SOURCE, HUB}
    app.click_bar("Lineage", drawn(app).index(HUB))
    assert app.params["task"] == "dim_trade_full"
