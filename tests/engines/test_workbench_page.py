import re
from decimal import Decimal

import pytest

from tests.browser import harness
from tests.browser.workbench import drop_file, run, switch_writing
from tests.engines.support import PLAIN

pytestmark = pytest.mark.only("hive2")


def test_run_cancel_write_and_import_on_hive(own):
    own.load_rows(PLAIN, [{"id": 1, "note": "a"}])
    sleep = "reflect('java.lang.Thread', 'sleep', cast(id * 600000 as bigint))"
    own.admin(f"create view own.slow as select {sleep} as s from {PLAIN}")
    with (
        harness.serve(own.root, own.connection) as address,
        harness.chromium() as browser,
        harness.open_app(browser, address) as app,
    ):
        app.go("workbench")
        run(app, f"select note from {PLAIN};\nselect s from own.slow sort by s")
        app.expect_text(re.compile(r"Running statement 2 on test: ([5-9]|\d\d) s"))
        app.button("Cancel").click()
        app.expect_text("Cancelled after")
        app.expect_cells("a")
        run(app, f"select id,\n  nope from {PLAIN}")
        app.expect_text("Line 2, column 3")

        switch_writing(app)
        run(app, f"insert into {PLAIN} values (2, 'b')")
        app.undo()
        assert own.rows(PLAIN) == {(1, "a"): 1}

        app.go("import")
        drop_file(app, own.write("in/rents.csv", "code,rent,dt\n007,1200.50,2019-07-26\n"))
        app.type("Name", "dw.rents")
        app.pick("Bucket by", "code")
        app.page.keyboard.press("Escape")
        app.click("Create dw.rents and load 1 row")
        app.expect_status("Done")
        app.click("Close")
        app.expect_text("dw.rents exists already")
        app.click("An existing table", "radio")
        app.pick("Table", "dw.rents")
        app.pick("Rows that are there", "Keep them")
        app.click("Preview the load")
        app.confirm()
        row = {"code": "007", "rent": Decimal("1200.50"), "dt": "2019-07-26"}
        assert own.sql("select * from dw.rents").to_pylist() == [row, row]
        assert own.engine().describe("dw.rents").buckets.columns == ("code",)
