import shutil

import pytest

from tests.runs.backfills.support import define
from tests.support import ORDERS, Bench, line


@pytest.fixture
def sales(ws):
    """Three days that are built, of which the second has since been corrected in the source."""
    ws.load_rows(ORDERS, [line("o1", 10, f"2021-08-0{day}") for day in (1, 2, 3)])
    ws.run("sale_daycount", start="2021-08-01", end="2021-08-03")
    ws.load_rows(ORDERS, [line("o1", 99, "2021-08-02")])
    return ws


@pytest.fixture(scope="session")
def built_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("chain")
    for name in ("tables", "tasks"):
        (root / name).mkdir()
    (root / "sqlkit.toml").touch()
    define(Bench(root)).run("clean", only="missing", downstream=True)
    return root


@pytest.fixture
def chain(built_folder, tmp_path):
    """The three tables, all built."""
    return Bench(shutil.copytree(built_folder, tmp_path / "chain"))
