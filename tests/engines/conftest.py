"""The contract suite: the same tests for every engine. `make test` uses DuckDB, `make test-engines` clusters.

SQLKIT_ENGINES names the servers, as in `hive2,trino`. `NAME:PORT:FOLDER` uses one that is already running.
"""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.engines.support import Server, Warehouse
from tests.servers.running import free_port, running

_SERVERS = [
    pytest.param(entry, id=name, marks=[pytest.mark.engine, pytest.mark.xdist_group(name)])
    for entry in os.environ.get("SQLKIT_ENGINES", "hive2,spark3,trino").split(",")
    for name in entry.split(":")[:1]
]


@pytest.fixture(scope="session", params=["duckdb", *_SERVERS])
def server(request, tmp_path_factory):
    name, *place = request.param.split(":")
    with ExitStack() as stack:
        port, folder = place or (free_port(), tmp_path_factory.mktemp(name))
        if name != "duckdb" and not place:
            stack.enter_context(running(name, folder, port))
        yield Server(name, int(port), Path(folder))


def pytest_collection_modifyitems(items):
    """Deselect a test on the engines that its `only` mark leaves out, so it does not show as skipped."""

    def applies(item):
        only = item.get_closest_marker("only")
        return not only or item.callspec.params["server"].startswith(only.args)

    items[:] = filter(applies, items)


@pytest.fixture
def blank(server, empty_folder, tmp_path):
    """The built-in workspace, on a server that has no tables."""
    root = shutil.copytree(empty_folder, tmp_path / "a workspace 仓库")
    warehouse = Warehouse.on(server, root)
    warehouse.wipe()
    return warehouse


@pytest.fixture
def own(blank):
    """A workspace with two small tables in the database `own`, and no task."""
    blank.keep_only()
    blank.write(
        "tables/own.sql",
        "create table own.daily (id int, note string) partitioned by (dt string) stored as orc;"
        "create table own.plain (id int, note string) stored as orc",
    )
    return blank.ready()
