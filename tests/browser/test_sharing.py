"""Sign-in and roles, with an OpenID provider on this machine."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from sqlkit.masking import MASK
from tests.browser import harness
from tests.browser.harness import HOST
from tests.browser.provider import EXPIRED, UNVERIFIED, openid_provider
from tests.masking.people import DAY, SECRET, leaks, people
from tests.qa.shop import DAYS, rewrite, shop_lines, stock_shop
from tests.support import ORDERS, Bench, daily_sales

pytestmark = pytest.mark.browser

OPERATOR, VIEWER = "operator@example.test", "viewer@example.test"
ROLES = f'operators = ["{OPERATOR}"]\nviewers = ["*@example.test"]\n'
REBUILD = {"view": "rebuild", "from_": DAYS[0], "to": DAYS[0]}


@pytest.fixture
def shop(empty_folder, tmp_path):
    ws = Bench(shutil.copytree(empty_folder, tmp_path / "shop"))
    stock_shop(ws)
    rewrite(ws, ORDERS, shop_lines(DAYS[0], price=20))
    return ws


@pytest.fixture
def provider():
    with openid_provider() as address:
        yield address


def sign_in(app, name):
    app.go("runs", run=1)
    assert "sale_daycount" not in app.page.content()
    app.button("Sign in").click()
    app.page.get_by_placeholder("Email").fill(name)
    app.button("Authorize").click()


@contextmanager
def signed_in(browser, address, name):
    with harness.open_app(browser, address) as app:
        sign_in(app, name)
        expect(app.button("Sign out")).to_be_visible()
        yield app


def status_of(address, path="/", method="GET", source=HOST, headers=()):
    with closing(HTTPConnection(HOST, urlsplit(address).port, source_address=(source, 0))) as connection:
        connection.putrequest(method, path, skip_host="Host" in dict(headers))
        for header in headers:
            connection.putheader(*header)
        connection.endheaders()
        return connection.getresponse().status


def test_an_operator_writes_a_viewer_reads_and_a_stranger_sees_nothing(browser, shop, provider):
    port = harness.free_port()
    shop.write("sqlkit.toml", f'[sharing]\nsign_in = "oidc"\n{ROLES}')
    settings = {
        "redirect_uri": f"http://{HOST}:{port}/oauth2callback",
        "cookie_secret": secrets.token_hex(32),
        "client_id": "sqlkit",
        "client_secret": secrets.token_hex(8),
        "server_metadata_url": f"{provider}/.well-known/openid-configuration",
    }
    shop.write(".streamlit/secrets.toml", "[auth]\n" + "".join(f'{n} = "{v}"\n' for n, v in settings.items()))
    with harness.serve(shop.root, port=port) as address:
        for name, cause in {"stranger@other.test": "has no role here", UNVERIFIED: "not verified"}.items():
            with signed_in(browser, address, name) as app:
                app.expect_text(cause)
                assert "sale_daycount" not in app.page.content()
        with harness.open_app(browser, address) as app:
            sign_in(app, EXPIRED)
            app.expect_text("Your sign-in has ended")
            assert "sale_daycount" not in app.page.content()
        with signed_in(browser, address, OPERATOR) as operator, signed_in(browser, address, VIEWER) as viewer:
            operator.go("sales", **REBUILD)
            operator.click("Preview")
            operator.expect_status("Preview")
            viewer.go("sales", **REBUILD, run=2)
            viewer.expect_status("Preview")
            expect(viewer.button("Preview")).to_be_disabled()
            assert not viewer.button("Publish").count()

            # The tab was rendered for an operator, who now loses that role.
            shop.edit("sqlkit.toml", OPERATOR, VIEWER)
            operator.click("Publish")
            assert daily_sales(shop)[0] == 42
            viewer.go("runs", run=2)
            viewer.confirm()
            assert daily_sales(shop)[0] == 72
            assert (shop.runs()[0].user, shop.runs()[0].parameters["continued_by"]) == (OPERATOR, VIEWER)
            viewer.expect_text(f"{VIEWER} (begun by {OPERATOR})")
            viewer.expect_cells(VIEWER)

            shop.edit("sqlkit.toml", "*@example.test", "nobody")
            operator.expect_text("has no role here")
            operator.button("Sign out").click()
            operator.expect_text("Sign in to sqlkit")


def test_a_header_counts_only_from_the_proxy(browser, shop):
    shop.write("sqlkit.toml", f'[sharing]\nsign_in = "header"\nhosts = ["app.example.test"]\n{ROLES}')
    name = ("X-Forwarded-User", OPERATOR)
    with harness.serve(shop.root) as address:
        assert (
            status_of(address, headers=[name, ("Host", "app.example.test"), ("X-Forwarded-For", "127.0.0.9")])
            == 200
        )
        assert status_of(address, headers=[name, ("Host", "other.example.test")]) == 400
        assert status_of(address, source="127.0.0.2", headers=[name, ("X-Forwarded-For", HOST)]) == 403
        assert status_of(address, headers=[name, name]) == 403
        with harness.open_app(browser, address) as app:
            app.go("runs")
            app.expect_text("The proxy sent no X-Forwarded-User header")
        with harness.open_app(browser, address, extra_http_headers=dict([name])) as app:
            app.go("import")
            app.main.locator("input[type=file]").set_input_files(shop.write("in/a.csv", "id\nuploaded\n"))
            app.expect_cells("uploaded")
            app.go("runs", run=1)
            app.undo()
    assert shop.runs()[0].user == OPERATOR


def test_a_read_only_app_offers_no_write(browser, shop):
    with (
        harness.serve(shop.root, flags=["--read-only"]) as address,
        harness.open_app(browser, address) as app,
    ):
        app.go("sales", **REBUILD, run=1)
        app.expect_status("Done")
        expect(app.button("Preview")).to_be_disabled()
        assert not app.button("Undo").count()


def test_no_page_of_a_read_only_app_shows_a_sensitive_value(browser, tmp_path):
    ws = people(tmp_path / "people")
    ws.write(
        "tables/more.sql", "create table lines (id int, phone string, start_date string, end_date string)"
    )
    settings = 'source = "people"\ntarget = "lines"\nkey = ["id"]\ntracked = ["phone"]\nsnapshots = true\n'
    ws.write("tasks/lines/task.toml", f'kind = "zipper"\n{settings}[page]\nname = "phone"')
    ws.write("checks/people/odd.sql", "-- warn: Odd ones: {count}.\nselect id, phone as line from new_rows")
    ws.write("sqlkit.toml", "")
    run = ws.run("lines", DAY)
    pages = [
        ("workbench", {"table": "contacts"}),
        ("history", {"id": 1}),
        ("history", {"view": "everyone"}),
        ("qa", {"table": "people"}),
        ("catalog", {"table": "people", "view": "sample"}),
        ("runs", {"run": run.id}),
        ("diff", {"run": run.id}),
    ]
    downloads = []
    with harness.serve(ws.root, flags=["--read-only"]) as address, harness.open_app(browser, address) as app:
        for page, params in pages:
            app.go(page, **params)
            app.expect_cells(MASK)
            assert SECRET.lower() not in app.main.text_content().lower(), page
            for name in ("CSV", "Cells as CSV"):
                if app.page.get_by_role("button", name=name, exact=True).count():
                    downloads.append(app.download(name).decode())
        app.go("qa", table="people")
        for tab in ("Columns", "Heat map", "Rules", "Sign off"):
            app.tab(tab)
            assert not leaks(app.main.inner_html()), tab
        assert not leaks(app.download("HTML report").decode())
    assert [MASK in text and not leaks(text) for text in downloads] == [True] * 3


def test_streamlit_itself_does_not_serve_an_open_app_to_others(ws):
    ws.write("sqlkit.toml", '[sharing]\nhosts = ["app.example.test"]')
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={harness.free_port()}"]
    environment = {**os.environ, "SQLKIT_WORKSPACE": str(ws.root)}
    ended = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=harness.TIMEOUT_SECONDS
    )
    assert "anyone who reaches the app could write" in ended.stdout + ended.stderr
