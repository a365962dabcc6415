import pytest
from playwright.sync_api import expect

from tests.browser import harness
from tests.support import QUOTES, quote, response

pytestmark = pytest.mark.only("hive2")


@pytest.mark.essential
def test_switch_to_hive_upload_reload_a_year_and_undo(blank):
    ws = blank.keep_only("stocks").ready()
    ws.through("viewer", writable=None)
    quotes = [quote("600000.XSHG", f"1991-10-2{day}", 10 + day, secShortName="浦发") for day in (1, 2)]
    with (
        harness.serve(ws.root) as address,
        harness.chromium() as browser,
        harness.open_app(browser, address) as app,
    ):
        badge = app.page.locator(".sk-connection")
        app.go("stocks")
        expect(badge).to_have_text("local · DuckDB")
        app.switch_to("test")
        expect(badge).to_have_text("test · Hive")
        app.upload(ws.write("in/1991.json", response(*quotes)))
        app.expect_text("Wrote 1 file")
        app.wait_until_idle()
        app.click("Preview the reload")
        app.expect_card("Rows added", "2")
        # The page is still fetching the changed rows, and this Hive cannot run two jobs at once.
        app.wait_until_idle()
        assert not ws.rows(QUOTES)
        app.confirm()
        app.expect_text("Prices in 1991")
        assert ws.one(f"select sum(closePrice) from {QUOTES} where year = '1991'") == 23

        jobs = ws.server.jobs()
        app.click("Adjusted", "radio")
        app.page.reload()
        app.wait_until_idle()
        assert (ws.server.jobs(), app.params["connection"]) == (jobs, "test")

        app.switch_to("local")
        app.expect_text("No quotes yet")
        app.switch_to("viewer")
        expect(badge).to_have_text("viewer · Hive · read-only")
        # A read-only connection counts a preview, but takes no file.
        expect(app.button("Preview the reload")).to_be_enabled()
        expect(app.main.locator("input[type=file]")).to_be_disabled()
        app.click("Runs", "link")
        app.expect_text("Nothing has run yet")
        app.switch_to("test")
        app.undo()
        assert not ws.rows(QUOTES)
