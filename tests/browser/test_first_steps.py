"""A new user's first five minutes. With SQLKIT_RECORD=1, the tour also saves the manual's pictures."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

import sqlkit
from tests.browser import harness
from tests.support import DWS, Bench

pytestmark = pytest.mark.browser
SUBJECTS = {"Employee history", "Stock reload", "Sales metrics", "Night exits"}


def picture(app, name, top):
    """Save the page, from the element `top` down."""
    if os.environ.get("SQLKIT_RECORD"):
        app.page.set_viewport_size({"width": 1366, "height": 940})
        top.evaluate("top => { top.style.scrollMarginTop = '4rem'; top.scrollIntoView(); }")
        app.page.mouse.move(0, 0)
        app.page.wait_for_timeout(1000)
        app.page.screenshot(path=Path(__file__).parents[2] / f"docs/images/{name}.png")


def listed_subjects(app):
    links = app.page.get_by_test_id("stSidebarNavLink").all_inner_texts()
    return {title for title in SUBJECTS if any(title in link for link in links)}


def test_the_tour_leads_from_a_corrected_day_to_its_undo(browser, demo, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "demo")
    ws = Bench(shutil.copytree(demo.root, tmp_path / "demo"))
    before = ws.rows(DWS)
    with harness.serve(ws.root) as address, harness.open_app(browser, address) as app:
        app.go()
        assert listed_subjects(app) == SUBJECTS
        app.expect_card("Stale", "0")
        app.click("Deliver a corrected day")
        app.expect_card("Stale", "1")
        picture(app, "stale", app.main.get_by_role("heading", name="Overview"))

        app.click("Preview the backfill", "link")
        app.click("Preview 1 day")
        app.expect_text("The day's order amount would go from 98,500.56 to 102,515.30.")
        app.expect_status("Preview")
        assert ws.rows(DWS) == before
        app.expect_cells("Sales +3,990.74")
        picture(app, "preview", app.main.get_by_role("heading", name="Backfill dwd_order"))

        app.confirm()
        app.expect_text("The day's order amount went from 98,500.56 to 102,515.30.")
        assert ws.rows(DWS) != before
        app.go()
        app.expect_card("Stale", "0")
        app.click("Go on to undo", "link")
        app.undo()
        app.expect_text("Every table is as it was")
        assert ws.rows(DWS) == before

        app.click("Start over")
        app.go()
        app.expect_card("Stale", "0")
        expect(app.button("Deliver a corrected day")).to_be_visible()


def test_a_blank_workspace_says_how_to_begin_and_lists_the_subjects_that_it_serves(browser, tmp_path):
    ws = sqlkit.init(tmp_path / "blank", blank=True)
    with harness.serve(ws.root) as address, harness.open_app(browser, address) as app:
        app.go()
        app.expect_text("sqlkit new my_task")
        assert listed_subjects(app) == set()
        for page in (
            "backfill",
            "runs",
            "schedules",
            "catalog",
            "qa",
            "diff",
            "workbench",
            "import",
            "sales",
        ):
            app.go(page)
            assert not app.page.get_by_test_id("stAlertContentError").count(), page
        ws.new("metrics", kind="rollup")
        app.go()
        assert listed_subjects(app) == {"Sales metrics"}
        assert not app.button("Deliver a corrected day").count()
