import pytest
from playwright.sync_api import expect

import sqlkit
from sqlkit.masking import MASK
from tests.ui import small

pytestmark = pytest.mark.browser

PEOPLE = """
create table crm_ods.people (id int, name string comment '*Full* name', phone string, score double)
tblproperties ('sqlkit.sensitive.columns' = 'phone')
"""


def person(id, name, phone, score):
    return {"id": id, "name": name, "phone": phone, "score": score}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = sqlkit.init(tmp_path_factory.mktemp("catalog") / "workspace", empty=True)
    (workspace.root / "tables/people.sql").write_text(PEOPLE)
    (workspace.root / "sqlkit.toml").write_text("[connections.old]\nengine = 'duckdb'")
    rows = [person(1, "Ann", "13800000001", 1.00001), person(2, "<b>Bo</b>", "13800000002", 5)]
    small.load(sqlkit.open(workspace.root, "old"), "people", rows)
    small.load(workspace, "people", rows)
    rows = [person(1, "Ann", "13800000001", 1.00002), person(2, "<b>Bo</b>", "13800000009", 5)]
    small.load(workspace, "people", [*rows, person(3, "Cy", None, 0)])
    return workspace


def test_from_a_search_to_a_sample_and_a_diff(app):
    app.go("catalog")
    app.expect_text("Source layer")
    app.type("Search", "full")
    app.expect_text("Columns: name (*Full* name)")
    app.click("crm_ods.people", "link")
    app.expect_card("Rows", "3")
    app.tab("Sample")
    app.expect_cells("<b>Bo</b>", MASK)

    with app.expect_rerun():
        app.button("Add a filter").click()
        app.page.get_by_label("Value", exact=True).fill("3")
        app.page.get_by_role("button", name="Filter", exact=True).click()
    app.expect_text("All 1 matching row")
    assert app.params["filter"] == "id:eq:3"

    app.go("catalog", table="people", view="sample", columns="name", filter="phone:has:009")
    app.expect_text("phone is sensitive")
    expect(app.main.get_by_test_id("stDataFrame")).to_have_count(0)
    app.click("phone contains 009")
    app.expect_cells("Cy")

    with app.expect_rerun():
        app.main.get_by_role("link", name="Diff").click()
    app.pick("On", "old")
    app.expect_text("With no key, whole rows are matched")
    app.expect_card("Removed", "3")

    app.go("diff", key="id")
    app.expect_card("Changed", "2")
    app.expect_cells("1.00001 → 1.00002", f"{MASK} → {MASK}")
    app.type("Tolerance", "0.01%")
    app.expect_card("Changed", "1")
    cells = app.download("Cells as CSV").decode("utf-8-sig")
    assert f"1,changed,id=2,phone,{MASK},{MASK}" in cells and "138" not in cells

    app.go("runs", run=3)
    app.expect_cells(MASK)
    assert "13800000" not in app.page.content()
