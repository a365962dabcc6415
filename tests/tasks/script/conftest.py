import pytest

import sqlkit
from tests.support import Bench


@pytest.fixture
def ws(tmp_path):
    """A workspace with no tasks."""
    return Bench(sqlkit.init(tmp_path / "jobs", blank=True).root)
