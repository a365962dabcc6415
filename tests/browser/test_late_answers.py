"""On a busy server the browser goes on reporting old values. The screen, the URL and each action agree."""

import random
import time
from contextlib import suppress

import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect

from tests.browse import small
from tests.browser import harness
from tests.nights import CASE, SWIPES, VIEW
from tests.support import Bench

pytestmark = pytest.mark.browser
LAG_SECONDS = 2.5
# The open page asks the server every two seconds; this covers such a request and its late answer.
ECHO_SECONDS = 2.2 + LAG_SECONDS


def go_late(app, path, **choices):
    app.go(path, **choices)
    app.lag(LAG_SECONDS)


def wait_for_echoes(app):
    app.page.wait_for_timeout(ECHO_SECONDS * 1000)
    app.drawn()


def test_a_backfill_of_the_default_choices_is_undone(app, workspace):
    def sales():
        sql = f"select sale_amt from {small.SALES} where group_type = 'all' and dt = '2021-01-02'"
        return small.rows_of(workspace, sql)

    load = small.load(workspace, small.ORDERS, [small.line("2021-01-02", "o2", "s3", "44.00")])
    go_late(app, "backfill", task="sale_daycount")
    app.click("Preview 1 day")
    app.confirm()
    assert sales() == [(44,)]
    app.undo()
    assert sales() == [(40,)]
    assert set(app.choices) == {"task", "run"}
    workspace.undo(load.id)


def test_a_reload_covers_the_years_that_the_boxes_show(app, workspace):
    runs = len(workspace.runs())
    go_late(app, "stocks")
    with app.redrawing():
        app.main.get_by_role("combobox", name="From year").click()
        app.page.get_by_role("option", name="2015").click()
        # To year still shows 2016, and is about to follow From year.
        app.button("Preview the reload").click()
    expect(app.page.get_by_test_id("stToast")).to_contain_text("Not done: Preview the reload")
    wait_for_echoes(app)
    assert len(workspace.runs()) == runs
    expect(app.main.get_by_role("combobox", name="To year")).to_have_value("2015")
    with app.redrawing():
        app.button("Preview the reload").dblclick(delay=100)
    app.expect_status("Preview")
    assert [run.scope for run in workspace.runs()[:-runs]] == ["2015"]


def test_a_typed_date_holds_for_a_download_and_a_run(app, workspace):
    go_late(app, "sales", group="all")
    app.enter_date("From", "2021-01-03")
    wait_for_echoes(app)
    app.tab("Wide table")
    assert app.date("From") == app.choices["from"] == "2021-01-03"
    _, *rows = app.download("CSV").decode("utf-8-sig").splitlines()
    assert [row[:10] for row in rows] == ["2021-01-04", "2021-01-03"]
    app.tab("Rebuild")
    app.type_date("To", "2021-01-03")
    app.click("Preview rebuilding")
    app.expect_status("Preview")
    assert workspace.runs()[0].scope == "2021-01-03"


def test_the_link_has_the_chosen_day_and_back_has_the_one_before(app):
    go_late(app, "history", emp_id="1")
    app.enter_date("As of", "2021-01-03")
    wait_for_echoes(app)
    assert app.choices == {"emp_id": "1", "day": "2021-01-03"}
    app.expect_card("Name", "Ann Lee")
    with app.redrawing():
        app.page.go_back()
    assert (app.choices, app.date("As of")) == ({"emp_id": "1"}, "2021-01-05")


def test_a_diff_keeps_its_key(app):
    go_late(app, "diff", table=small.ORDERS, partition="2021-01-01", other_partition="2021-01-04", key="")
    with app.redrawing():
        app.main.get_by_role("combobox", name="Key").click()
        app.page.get_by_role("option", name="order_id", exact=True).click()
        app.page.keyboard.press("Escape")
        # Before the answer, so this request has the URL without the key.
        app.main.get_by_role("radio", name="Removed").click()
    wait_for_echoes(app)
    assert (app.choices["key"], app.choices["effect"]) == ("order_id", "removed")
    app.expect_text("by order_id")
    app.expect_cells("1. Removed")


def test_a_link_to_where_the_tab_has_just_been_is_followed(app):
    app.go("catalog", table=small.ZIPPER)
    app.type("Search", small.ZIPPER)
    app.click(small.ZIPPER, "link")
    app.expect_card("Columns", "7")


PAGES = [
    "",
    "backfill?task=sale_daycount",
    "runs",
    "schedules",
    "history",
    "stocks",
    "sales",
    "night_exits",
    f"catalog?table={small.ORDERS}&view=sample",
    f"qa?table={small.QUOTES}",
    f"diff?table={small.ORDERS}",
    "workbench",
    "import",
    "take_over?view=shadow",
]
_SHOWN = """input[role=combobox], [role=spinbutton], [role=tab][aria-selected=true], input[type=checkbox],
    [role=radio][aria-checked=true], [aria-label="Selected values"], .sk-head, .sk-card, .sk-empty,
    [data-testid=stAlert]"""
_TEXTS = """all => all.map(each => [
    each.ariaLabel,
    each.type === "checkbox" ? each.checked : each.matches("input") ? each.value : each.innerText
])"""
_CONTROLS = """input[role=combobox]:enabled, [role=tab][aria-selected=false],
    [role=radio][aria-checked=false], [data-testid=stDateInputField] [role=spinbutton][aria-label^=year],
    [data-testid=stCheckbox] label:not(:has([aria-label=Write]))"""


def screen_of(app):
    return app.main.locator(_SHOWN).evaluate_all(_TEXTS)


def choose_something(app, chance):
    """As a user would, it may reach for a widget just as a late answer takes it away."""
    controls = app.main.locator(_CONTROLS)
    if not (count := controls.count()):
        return
    control = controls.nth(chance.randrange(count))
    with suppress(BrowserError):
        role = control.get_attribute("role", timeout=2000)
        control.click(timeout=2000)
        if role == "spinbutton":
            app.page.keyboard.type(f"2021010{chance.randint(1, 5)}\n")
        elif role == "combobox":
            options = app.page.get_by_role("option", selected=False)
            options.first.wait_for(timeout=2000)
            options.nth(chance.randrange(max(min(options.count(), 5), 1))).click(timeout=2000)
    app.page.keyboard.press("Escape")


def test_after_random_choices_every_link_shows_what_its_screen_does(app, workspace):
    Bench(workspace.root).load_text(SWIPES, CASE["records"])
    workspace.run(VIEW)
    chance, tabs = random.Random(14), []
    try:
        for path in PAGES:
            tabs.append(tab := harness.App(app.page.context.new_page(), app.address))
            tab.page.goto(f"{app.address}/{path}")
        for tab in tabs:
            tab.drawn()
            tab.lag(LAG_SECONDS)
        first_links = [tab.page.url for tab in tabs]
        for tab in tabs * 2:
            # The second choice comes before the answer to the first.
            choose_something(tab, chance)
            choose_something(tab, chance)
        time.sleep(LAG_SECONDS)
        wait_for_echoes(tabs[-1])
        assert sum(tab.page.url != link for tab, link in zip(tabs, first_links, strict=True)) >= 9
        shown = {}
        for tab in tabs:
            tab.drawn()
            shown[tab.page.url] = screen_of(tab)
    finally:
        for tab in tabs:
            tab.page.close()
    for link, screen in shown.items():
        app.page.goto(link)
        app.drawn()
        assert (app.page.url, screen_of(app)) == (link, screen)
