import io
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.browser.workbench import drop_file, editor, run, save, switch_writing, write

pytestmark = pytest.mark.browser

NUMBERS = "(select posexplode(split(space(1499), ' ')) as (n, blank))"


def test_a_script_from_its_errors_to_its_download_and_its_link(app, workspace):
    app.go("workbench")
    app.expect_text("No results yet")
    run(app, "select 1;\nselect ‘a’")
    expect(app.main.get_by_role("alert")).to_contain_text("Line 2, column 8")
    app.expect_text("curly")
    expect(app.main.locator(".error u")).to_have_text("‘")
    app.click("Straighten the quotes")
    expect(editor(app)).to_have_value("select 1;\nselect 'a'")

    write(app, f"select n, n * ${{factor}} as product, '*a* $5' as note from {NUMBERS} t order by n")
    app.type("factor", "3")
    with app.expect_rerun():
        editor(app).press("Control+Enter")
    app.expect_text("The first 1,000 rows")
    app.expect_cells("*a* $5")
    app.click("Get all rows")
    app.expect_text("All 1,500 rows")
    assert pq.read_table(io.BytesIO(app.download("Parquet")))["product"].to_pylist() == list(
        range(0, 4500, 3)
    )
    app.click("Chart", "radio")
    app.expect_text("It covers only the first 1,000 rows")

    save(app, "zipper_as_of")
    expect(app.page.get_by_role("alert")).to_contain_text("There is a saved query zipper_as_of already")
    app.page.get_by_label("Name", exact=True).fill("Products")
    app.click("Save to queries")
    assert workspace.query("products")["product"][1].as_py() == 3
    app.go("workbench", query="products", view="sql", **{"p.factor": 777})
    expect(app.main.get_by_test_id("stCode").last).to_contain_text("777")
    app.click("Explain")
    expect(app.main.get_by_role("heading", name="Plan")).to_be_visible()


def test_writing_takes_the_switch_and_can_be_undone_after_a_reload(app, workspace):
    app.go("workbench")
    run(app, "create table notes (n int);\ninsert into notes values (1), (2)")
    app.expect_text("the Write switch")
    switch_writing(app)
    run(app)
    expect(app.button("Undo")).to_be_visible()
    assert workspace.sql("select * from notes").num_rows == 2
    app.page.reload()
    app.undo()
    assert workspace.sql("select * from notes").num_rows == 0


def test_a_long_script_can_be_cancelled_and_found_in_the_history(app):
    app.go("workbench", shelf="history")
    run(app, f"select max(a.n * b.n + c.n * d.n) from {NUMBERS} a, {NUMBERS} b, {NUMBERS} c, {NUMBERS} d")
    app.button("Cancel").click()
    app.expect_text("Cancelled after")
    app.click("New")
    expect(editor(app)).to_have_value("")
    app.click("cancelled")
    assert editor(app).input_value().startswith("select max")


def test_a_file_becomes_a_table_and_a_second_one_is_loaded_into_it(app, workspace, tmp_path):
    def rows():
        return [tuple(row.values()) for row in workspace.sql("select * from shops order by code").to_pylist()]

    path = tmp_path / "Shops.csv"
    path.write_text("code;城市;rent;opened;dt\n007;北京;1.200,50;26.07.2019;2019-07-26\n", encoding="gb18030")
    app.go("import")
    app.expect_text("No file yet")
    drop_file(app, path)
    app.expect_text("Choose its Encoding")
    app.pick("Encoding", "GB18030")
    app.expect_cells("007", "北京")
    write(app, editor(app, "DDL").input_value().replace("`c2`", "city"), "DDL")
    app.click("Create shops and load 1 row")
    app.expect_status("Done")
    first = ("007", "北京", Decimal("1200.50"), date(2019, 7, 26), "2019-07-26")
    assert rows() == [first]

    path.write_text("城市,code,rent,opened,dt\nSuzhou,010,5,2020-01-02,2019/7/27\n", encoding="utf-8")
    app.go("import")
    drop_file(app, path)
    app.click("Preview the load into shops")
    app.expect_card("Rows added", "1")
    app.confirm()
    assert rows() == [first, ("010", "Suzhou", 5, date(2020, 1, 2), "2019-07-27")]
    app.undo()
    assert rows() == [first]
