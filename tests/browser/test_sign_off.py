import shutil
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.qa.shop import DAYS, rewrite, stock_shop
from tests.support import DWS, Bench

pytestmark = pytest.mark.browser


def test_a_failing_check_is_shown_waived_signed_reported_and_reopened(browser, empty_folder, tmp_path):
    ws = Bench(shutil.copytree(empty_folder, tmp_path / "shop"))
    stock_shop(ws)
    rows = ws.fetch(ws.table_range(DWS).rows()).to_pylist()
    next(row for row in rows if (row["dt"], row["group_type"]) == (DAYS[1], "brand"))["sale_amt"] = Decimal(0)
    rewrite(ws, DWS, rows)
    with harness.serve(ws.root) as address, harness.open_app(browser, address) as app:
        app.go("qa", table=DWS, from_=DAYS[0], to=DAYS[1], view="rules")
        assert app.main.locator(".sk-matrix .sk-bad").get_attribute("title") == f"Differs on {DAYS[1]}"
        app.tab("Sign off")
        app.click("Sign off yp_dws")
        app.expect_text("Say why groups_match_total is waived")
        app.main.get_by_label("is waived").fill("*Known* <b>")
        app.click("Sign off yp_dws")
        app.expect_text("Waived groups_match_total: *Known* <b>")
        app.expect_text("This range is signed off")
        assert "*Known* &lt;b&gt;" in app.download("HTML report").decode()

        rewrite(ws, DWS, [row for row in rows if row["dt"] != DAYS[0]])
        app.go("qa", table=DWS)
        app.expect_text(f"The rows of {DAYS[0]} have changed since they were signed off")
        app.tab("Sign off")
        app.main.get_by_label("Why it is reopened").fill("To fix it")
        app.click("Reopen all rows")
        app.expect_text("To fix it")
        assert ws.signoffs(DWS)[0]["state"] == "reopened"

        [signoff] = ws.ledger.signoffs(ws.connection)
        signoff.reopenings[0].time = datetime(2031, 2, 3, 12, tzinfo=UTC)
        ws.ledger.save_signoff(signoff)
        app.go("qa", table=DWS, view="sign")
        expect(app.main.locator(".sk-head", has_text="Reopened")).to_contain_text("2031-02-0")
