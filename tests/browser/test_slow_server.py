"""With a slow server, the browser keeps sending old values. The screen, the URL and actions must agree."""

import random

import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from tests.browser import harness
from tests.browser.workbench import drop_file, editor, run, switch_writing, write
from tests.nights import CASE, SWIPES, VIEW
from tests.support import Bench
from tests.ui import small

pytestmark = pytest.mark.browser
LAG_SECONDS = 2.5


def go_with_lag(app, path, **params):
    app.go(path, **params)
    app.lag(LAG_SECONDS)


def wait_until_stable(app):
    """Wait until the reruns that the browser's old values caused have all ended."""
    before = None
    while before != (now := (app.page.url, app.rerun_number())):
        before = now
        app.page.wait_for_timeout((LAG_SECONDS + 0.3) * 1000)
        app.wait_until_idle()


def test_a_backfill_of_the_default_choices_is_undone(app, workspace):
    def sales():
        sql = f"select sale_amt from {small.SALES} where group_type = 'all' and dt = '2021-01-02'"
        return small.rows_of(workspace, sql)

    load = small.load(workspace, small.ORDERS, [small.line("2021-01-02", "o2", "s3", "44.00")])
    go_with_lag(app, "backfill", task="sale_daycount")
    app.click("Preview 1 day")
    app.confirm()
    assert sales() == [(44,)]
    app.undo()
    assert sales() == [(40,)]
    assert set(app.params) == {"task", "run"}
    workspace.undo(load.id)


def test_a_reload_covers_the_years_that_the_boxes_show(app, workspace):
    runs = len(workspace.runs())
    go_with_lag(app, "stocks")
    with app.expect_rerun():
        app.main.get_by_role("combobox", name="From year").click()
        app.page.get_by_role("option", name="2015").click()
        # To year still shows 2016, and is about to follow From year.
        app.button("Preview the reload").click()
    expect(app.page.get_by_test_id("stToast")).to_contain_text("Not done: Preview the reload")
    wait_until_stable(app)
    assert len(workspace.runs()) == runs
    expect(app.main.get_by_role("combobox", name="To year")).to_have_value("2015")
    with app.expect_rerun():
        app.button("Preview the reload").dblclick(delay=100)
    app.expect_status("Preview")
    assert [run.scope for run in workspace.runs()[:-runs]] == ["2015"]


def test_a_typed_date_applies_to_a_download_and_a_run(app, workspace):
    go_with_lag(app, "sales", group="all")
    app.enter_date("From", "2021-01-03")
    wait_until_stable(app)
    app.tab("Wide table")
    assert app.date("From") == app.params["from"] == "2021-01-03"
    _, *rows = app.download("CSV").decode("utf-8-sig").splitlines()
    assert [row[:10] for row in rows] == ["2021-01-04", "2021-01-03"]
    app.tab("Rebuild")
    app.type_date("To", "2021-01-03")
    app.click("Preview rebuilding")
    app.expect_status("Preview")
    assert workspace.runs()[0].scope == "2021-01-03"


def test_the_link_has_the_chosen_day_and_back_has_the_one_before(app):
    go_with_lag(app, "history", emp_id="1")
    app.enter_date("As of", "2021-01-03")
    wait_until_stable(app)
    assert app.params == {"emp_id": "1", "day": "2021-01-03"}
    app.expect_card("Name", "Ann Lee")
    with app.expect_rerun():
        app.page.go_back()
    assert (app.params, app.date("As of")) == ({"emp_id": "1"}, "2021-01-05")


def test_a_diff_keeps_its_key(app):
    go_with_lag(app, "diff", table=small.ORDERS, partition="2021-01-01", other_partition="2021-01-04", key="")
    with app.expect_rerun():
        app.main.get_by_role("combobox", name="Key").click()
        app.page.get_by_role("option", name="order_id", exact=True).click()
        app.page.keyboard.press("Escape")
        # Before the answer, so this request has the URL without the key.
        app.main.get_by_role("radio", name="Removed").click()
    wait_until_stable(app)
    assert (app.params["key"], app.params["effect"]) == ("order_id", "removed")
    app.expect_text("by order_id")
    app.expect_cells("1. Removed")


def test_no_table_is_created_with_options_that_the_user_did_not_see(app, workspace, tmp_path):
    path = tmp_path / "lamps.csv"
    path.write_text("n,title\n1,desk\n2,floor\n")
    app.go("import")
    drop_file(app, path)
    app.lag(LAG_SECONDS)
    with app.expect_rerun():
        app.main.get_by_role("combobox", name="Header").click()
        app.page.get_by_role("option", name="None").click()
        app.button("Create lamps and load 2 rows").click()
    expect(app.page.get_by_test_id("stToast")).to_contain_text("Not done: Create lamps and load 2 rows")
    assert "default.lamps" not in workspace.project().tables
    app.click("Create lamps and load 3 rows")
    app.expect_status("Done")
    assert "default.lamps" in workspace.project().tables


def test_no_table_is_created_without_the_edits_of_its_ddl(app, workspace, tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text("code,title\n1,desk\n2,floor\n")
    app.go("import")
    drop_file(app, path)
    write(app, editor(app, "DDL").input_value().replace("bigint", "string"), "DDL")
    app.lag(LAG_SECONDS)
    app.main.get_by_label("Name", exact=True).fill("kinds")
    app.click("Create codes and load 2 rows")
    expect(app.page.get_by_test_id("stToast")).to_contain_text("Not done: Create codes")
    assert not {"default.codes", "default.kinds"} & set(workspace.project().tables)


def test_repeated_clicks_on_run_insert_once(app, workspace):
    def count():
        return workspace.sql("select * from tally").num_rows

    workspace.sql("create table tally (n int)", write=True)
    app.go("workbench")
    switch_writing(app)
    write(app, "insert into tally values (1)")
    # The page gets no message until the rows are in, and Run has been pressed twice more.
    with app.hold_messages():
        run_button = app.main.locator('[class*="st-key-run_"] button:visible')
        run_button.click()
        while not count():
            app.page.wait_for_timeout(200)
        for press in (run_button.click, lambda: editor(app).press("Control+Enter")):
            app.page.wait_for_timeout(1500)
            press()
    app.expect_status("Done")
    wait_until_stable(app)
    assert count() == 1
    run(app)
    app.expect_status("Done")
    assert count() == 2


def test_a_click_in_a_fragments_request_is_handled(browser, address):
    fragment_ids = []

    def relay(websocket):
        server = websocket.connect_to_server()

        def send(data):
            request = (message := BackMsg.FromString(data)).rerun_script
            if request.fragment_id:
                fragment_ids.append(request.fragment_id)
            elif any(widget.trigger_value for widget in request.widget_states.widgets):
                request.fragment_id = fragment_ids[-1]
            server.send(message.SerializeToString())

        websocket.on_message(send)

    with harness.open_app(browser, address) as app:
        app.page.route_web_socket("**/stream", relay)
        app.go("sales", view="rebuild")
        while not fragment_ids:
            app.page.wait_for_timeout(200)
        app.click("Preview rebuilding")
        app.expect_status("Preview")


def test_a_link_to_where_the_tab_has_just_been_is_followed(app):
    app.go("catalog", table=small.ZIPPER)
    with app.expect_rerun():
        app.main.get_by_role("textbox", name="Search").fill(small.ZIPPER)
        app.page.keyboard.press("Enter")
    app.click(f"{small.ZIPPER} Employee", "link")
    app.expect_card("Columns", "7")


PAGES = {
    "": {},
    "backfill": {"task": "sale_daycount"},
    "runs": {},
    "schedules": {},
    "history": {},
    "stocks": {},
    "sales": {},
    "night_exits": {},
    "catalog": {"table": small.ORDERS, "view": "sample"},
    "qa": {"table": small.QUOTES},
    "diff": {"table": small.ORDERS},
    "workbench": {"table": small.SHOPS},
    "import": {},
    "take_over": {"view": "shadow"},
}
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


def choose_something(app, rng):
    """Change a random widget, and return whether that worked. A late message may remove the widget first."""
    controls = app.main.locator(_CONTROLS)
    control, timeout = controls.nth(rng.randrange(controls.count() or 1)), {"timeout": 10_000}
    try:
        role = control.get_attribute("role", **timeout)
        control.click(**timeout)
        if role == "spinbutton":
            app.page.keyboard.type(f"2021010{rng.randint(2, 3)}\n")
        elif role == "combobox":
            app.page.get_by_role("option").first.wait_for(**timeout)
            others = app.page.get_by_role("option", selected=False)
            if not (count := min(others.count(), 5)):
                return False
            others.nth(rng.randrange(count)).click(**timeout)
    except BrowserTimeout:
        return False
    finally:
        app.page.keyboard.press("Escape")
    return True


def test_after_random_choices_every_link_shows_what_its_screen_does(app, workspace):
    Bench(workspace.root).load_text(SWIPES, CASE["records"])
    workspace.run(VIEW)
    rng, changed = random.Random(14), 0
    with app.page.context.new_page() as page:
        colleague = harness.App(page, app.address)
        for path, params in PAGES.items():
            go_with_lag(app, path, **params)
            first_link = app.page.url
            if app.main.locator(_CONTROLS).count():
                with app.expect_rerun():
                    # The later choices come before the answer to the first.
                    assert sum(choose_something(app, rng) for _ in range(3))
                wait_until_stable(app)
            changed += app.page.url != first_link
            page.goto(app.page.url)
            colleague.wait_until_idle()
            assert (colleague.params, screen_of(colleague)) == (app.params, screen_of(app)), path
    assert changed >= 10
