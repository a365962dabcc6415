from datetime import UTC, datetime, timedelta

import pytest

from sqlkit.scheduler import set_paused, upcoming
from tests.servers.commands import HOST
from tests.servers.imitations import serving_http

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


def test_the_button_that_tests_alerts(app, workspace):
    task, secrets = (
        workspace.root / "tasks/stock_reload/task.toml",
        workspace.root / ".streamlit/secrets.toml",
    )
    task.write_text(task.read_text().replace("[schedule]", '[schedule]\nwebhook_secret = "ALERTS"'))
    answers = [{"errcode": 310000, "errmsg": "keywords not in content"}, {"errcode": 0}]
    with serving_http(lambda *request: (200, answers.pop(0))) as port:
        secrets.parent.mkdir(exist_ok=True)
        secrets.write_text(f'ALERTS = "http://{HOST}:{port}/robot/send?access_token=s3cret"')
        app.go("schedules")
        app.click("Test alert")
        app.expect_text("DingTalk: refused with code 310000 (keywords not in content)")
        app.click("Test alert")
        app.page.get_by_text("Test alert delivered: DingTalk.").wait_for()
    assert not answers and "s3cret" not in app.page.content()
