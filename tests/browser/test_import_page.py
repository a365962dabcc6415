"""When a reader refuses a file, the page has the field that the message names."""

import pytest

from tests.browser.workbench import drop_file
from tests.readers.support import workbook

pytestmark = pytest.mark.browser


def test_another_sheet_can_be_chosen_when_the_first_is_refused(app, tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(workbook(Broken=[["a", "b"], ["#N/A", 1], [2, 3]], Good=[["city"], ["Suzhou"]]))
    app.go("import")
    drop_file(app, path)
    app.expect_text("it holds an error, #N/A")
    app.pick("Sheet", "Good")
    app.expect_cells("Suzhou")


def test_the_fields_resolve_an_ambiguous_file_and_reach_the_load(app, workspace, tmp_path):
    path = tmp_path / "lamps.tsv"
    path.write_text('n\ttitle\n1\t"Deluxe lamp\n2\tNULL\n3\tscreen 24"\nend\n')
    app.go("import")
    drop_file(app, path)
    app.pick("Quotes", "Are text")
    app.expect_text("set Footer to Last 1")
    with app.expect_rerun():
        app.main.get_by_role("combobox", name="Footer").click()
        app.page.get_by_role("option", name="Last 1", exact=True).click()
    app.expect_text("add it under Means NULL")
    app.pick("Means NULL", "NULL")
    app.page.keyboard.press("Escape")
    app.click("Create lamps and load 3 rows")
    app.expect_status("Done")
    titles = workspace.sql("select title from lamps order by n")["title"]
    assert titles.to_pylist() == ['"Deluxe lamp', None, 'screen 24"']


def test_a_link_chooses_the_table(app, tmp_path):
    path = tmp_path / "staff.csv"
    path.write_text("who,ds\n7,20190726\n")
    app.go("import", table="biz_emp")
    drop_file(app, path)
    app.expect_text("Preview the load into biz_emp")
