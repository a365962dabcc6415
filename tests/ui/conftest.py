import shutil

import pytest

import sqlkit
from sqlkit.tasks import read_task
from tests.ui import small


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """A workspace with a few rows, shared by the tests that only read."""
    return small.build(tmp_path_factory.mktemp("ui") / "workspace")


@pytest.fixture
def own_copy(filled, tmp_path):
    return sqlkit.open(shutil.copytree(filled.root, tmp_path / "workspace"))


@pytest.fixture
def task_named(filled):
    return lambda name: read_task(filled.project(), name)
