import shutil

import pytest

from tests.runs.backfills.support import define
from tests.support import Bench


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
