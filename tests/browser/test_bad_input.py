from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

NAMES = (
    "task view find emp_id day version by leavers from to run upload stock prices "
    "group measure within grain mix name status statement"
)


@pytest.mark.parametrize(
    ("path", "view"),
    [
        ("history", "person"),
        ("history", "everyone"),
        ("history", "merge"),
        ("stocks", ""),
        ("sales", "?"),
        ("runs", "sql"),
    ],
)
def test_nonsense_in_the_url_is_ignored(app, path, view):
    app.go(path, **{**dict.fromkeys(NAMES.split(), "²'<b>[-1"), "view": view})
    expect(app.main.get_by_role("alert")).to_have_count(0)
    expect(app.main.locator(".sk-empty, .js-plotly-plot, [data-testid=stDataFrame]").first).to_be_visible()


def test_a_run_that_does_not_exist(app):
    app.go("runs", run=999)
    expect(app.main.get_by_role("alert")).to_contain_text("999")


def test_a_broken_task_is_reported_until_it_is_fixed(app, workspace):
    path = workspace.root / "tasks/employee_zipper/task.toml"
    original = path.read_bytes()
    path.write_bytes(original.replace(b'"emp_score"', b'"emp_scor"'))
    try:
        app.go("sales")
        app.expect_text("A task is left out")
        app.expect_card("Sales", "125.00")
        app.click("Employee history", "link")
        expect(app.main.get_by_role("alert")).to_contain_text("task.toml")
        expect(app.main.get_by_role("alert")).to_contain_text("emp_scor")
    finally:
        path.write_bytes(original)
    app.click("Try again")
    app.expect_card("Name", "Ann Wu")


def test_a_request_for_another_host_name_is_refused(address):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", "/", headers={"Host": "other.invalid"})
    assert connection.getresponse().status == 400
    connection.close()
