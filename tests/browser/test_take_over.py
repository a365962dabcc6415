"""Take over the tables of the old jobs through the pages."""

import pytest
from playwright.sync_api import expect

import sqlkit
from tests.engines.support import Server, Warehouse
from tests.textbook.jobs import THEIR_ZIPPER, OldJobs, accept_proposals

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = sqlkit.init(tmp_path_factory.mktemp("moving"), empty=True).root
    ws = Warehouse.on(Server("duckdb", 0, root), root, "live")
    old_jobs = OldJobs(ws)
    old_jobs.build_zipper()
    old_jobs.build_sales()
    return ws


@pytest.fixture
def mapped(workspace):
    accept_proposals(workspace)
    workspace.allow(True)
    return workspace


def test_mappings_are_proposed_and_damage_is_shown(app, workspace):
    workspace.allow(False)
    app.go("take_over", connection="live")
    app.click("Examine the tables")
    app.expect_text('name = "dw.emp_zipper"')
    app.go("sales", connection="live")
    app.expect_text("Doubled rows on 1 day: 2021-08-02")
    app.expect_text("'max_clas' belong to no group")
    accept_proposals(workspace)
    app.go("history", connection="live", emp_id="2")
    app.expect_text("2 different versions are valid on 2019-07-27")
    app.tab("Repair")
    expect(app.button("Preview the repair")).to_be_disabled()


def test_a_shadow_shows_the_size_of_the_difference(app, mapped):
    app.go("take_over", connection="live", task="sale_daycount", view="shadow")
    app.click("Run the shadow")
    app.expect_text("-39.39% on production's 165.00")
    app.pick("Compare", "Platform fees")
    expect(app.chart("Shadow beside production")).to_contain_text("2021-08-02")
    assert b"2021-08-02,all,sale_amt,130.00,65.00,-65.00" in app.download("All totals")


def test_adopt_repair_pin_and_undo(app, mapped):
    before = OldJobs(mapped).content(THEIR_ZIPPER)
    app.go("take_over", connection="live", task="employee_zipper", view="adopt")
    app.click("Preview adopting")
    app.expect_text("Would adopt dw.emp_zipper through 20190727")
    app.expect_text("The Repair tab of the history page fixes")
    expect(app.main).not_to_contain_text("sqlkit repair")
    app.click("Adopt dw.emp_zipper")
    app.expect_status("Done")
    app.go("history", connection="live", view="repair")
    app.click("Preview the repair")
    app.confirm()
    assert mapped.damage("employee_zipper")["emp_id"].to_pylist() == ["6"]
    app.click("Pin")
    app.expect_text("Pinned: possible at any time")
    app.go("runs", connection="live", view="restore")
    app.expect_text("Puts back what dw.emp_zipper held")
    app.undo()
    assert OldJobs(mapped).content(THEIR_ZIPPER) == before
