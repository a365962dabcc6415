import gc
import shutil

import pytest

import sqlkit
from tests.support import Bench


def pytest_collection_finish():
    """Or a sixth of the time goes on searching the imported modules for garbage."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def empty_folder(tmp_path_factory):
    return sqlkit.init(tmp_path_factory.mktemp("empty"), empty=True).root


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """With all the demo rows. Copy it before a write."""
    return Bench(sqlkit.init(tmp_path_factory.mktemp("demo")).root)


@pytest.fixture
def ws(empty_folder, tmp_path):
    """An empty workspace on the embedded engine."""
    return Bench(shutil.copytree(empty_folder, tmp_path / "a workspace 仓库"))


@pytest.fixture
def prod(ws):
    """The same workspace, on a second embedded warehouse that has no tables."""
    ws.write("sqlkit.toml", "[connections.prod]\nengine = 'duckdb'")
    return Bench(ws.root, "prod")
