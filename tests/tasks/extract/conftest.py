import pytest

from tests.tasks.extract.mariadb import running_mariadb
from tests.tasks.extract.support import SqliteSource


@pytest.fixture(scope="session")
def mariadb_server(tmp_path_factory):
    with running_mariadb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture
def mariadb(mariadb_server, ws):
    mariadb_server.reset().serve(ws)
    return mariadb_server


@pytest.fixture
def sqlite(ws):
    return SqliteSource(ws)


@pytest.fixture(params=["sqlite", pytest.param("mariadb", marks=pytest.mark.mariadb)])
def source(request):
    return request.getfixturevalue(request.param)
