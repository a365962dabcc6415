import pytest


@pytest.fixture(scope="session")
def rehearsals(tmp_path_factory):
    return tmp_path_factory.mktemp("rehearsals")
