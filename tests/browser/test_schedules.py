from datetime import UTC, datetime, timedelta

import pytest

from sqlkit.scheduler import set_paused, upcoming

pytestmark = pytest.mark.browser


def test_unpause_catch_up_and_pause(app, workspace):
    def active():
        return [each.task for each in upcoming(workspace.project()) if not each.paused]

    def click(task, label):
        with app.expect_rerun():
            app.main.locator(f".st-key-schedule_{task}").get_by_role("button", name=label).first.click()

    app.go("schedules")
    app.expect_text("Nothing has fired yet")
    app.expect_text("At 20:00 every day")

    # As if the app had been down for two days: its own scheduler catches up.
    set_paused(workspace.project(), ["stock_reload"], False, datetime.now(UTC) - timedelta(days=2))
    app.expect_text("Catches up on 2 firings. No data.")
    app.go("schedules")
    click("stock_reload", "Pause")
    assert active() == []
    click("sale_daycount", "Unpause")
    app.expect_text("Active")
    assert active() == ["sale_daycount"]

    app.click(f"Run {workspace.runs()[0].id}", "link")
    app.expect_status("Done")
    app.expect_text("stock_reload")
