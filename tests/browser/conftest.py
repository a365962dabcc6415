import shutil

import pytest

import sqlkit
from tests.browser import harness
from tests.ui import small


@pytest.fixture(scope="package")
def browser():
    with harness.chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def template(tmp_path_factory):
    return small.build(tmp_path_factory.mktemp("template") / "workspace").root


@pytest.fixture(scope="module")
def workspace(template, tmp_path_factory):
    """A server takes seconds to start, so a module's tests share one. None relies on another's writes."""
    return sqlkit.open(shutil.copytree(template, tmp_path_factory.mktemp("app") / "workspace"))


@pytest.fixture(scope="module")
def address(workspace):
    with harness.serve(workspace.root) as address:
        yield address


@pytest.fixture(scope="module")
def app(browser, address):
    """A module's tests share one tab, which caches the app's JavaScript. `go` starts a new session in it."""
    with harness.open_app(browser, address) as app:
        yield app
