"""Hive is killed half way through a write, and started again with the metastore that it left."""

import os
import shutil
import threading
from contextlib import ExitStack

import pytest

from sqlkit.engines import Engine
from tests.engines.support import Server, Warehouse
from tests.engines.test_writes import inject_at_write
from tests.runs.backfills import support as chain
from tests.runs.backfills.support import CLEAN, DAYS, MONTHLY, RAW
from tests.runs.crashes.invariants import require_unlocked
from tests.servers.running import free_port, running
from tests.support import bag, refusal

pytestmark = [
    pytest.mark.engine,
    pytest.mark.xdist_group("hive2"),
    pytest.mark.skipif("hive2" not in os.environ.get("SQLKIT_ENGINES", "hive2"), reason="it is for hive2"),
]


class Hive:
    """A server for one test, with its metastore on disk. The shared server keeps it in memory."""

    def __init__(self, folder):
        self.server, self._up = Server("hive2", free_port(), folder), ExitStack()

    def start(self):
        on_disk = {"javax.jdo.option.ConnectionURL": "jdbc:derby:metastore;create=true"}
        self._up.enter_context(running("hive2", self.server.folder, self.server.port, on_disk))

    def kill(self, *ignored):
        self._up.close()


@pytest.fixture
def hive(tmp_path):
    hive = Hive(tmp_path / "hive")
    hive.start()
    yield hive
    hive.kill()


@pytest.fixture
def ws(hive, empty_folder, tmp_path):
    ws = Warehouse.on(hive.server, shutil.copytree(empty_folder, tmp_path / "ws"))
    return chain.define(ws)


def require_at_rest(ws):
    assert (ws.ledger.unfinished(), ws.unneeded_work_tables()) == ([], set())
    require_unlocked(ws.root)


def test_a_backfill_is_resumed_and_undone(hive, ws, monkeypatch):
    def amounts():
        return [amount for *_, amount, _ in sorted(ws.rows(CLEAN), key=lambda row: row[-1])]

    ws.configure("clean", "batch = 1")
    ws.run("clean", start=DAYS[0], end=DAYS[1], downstream=True)
    before = ws.rows(CLEAN), ws.rows(MONTHLY)
    ws.load_rows(RAW, [{"id": 1, "amount": 20, "dt": day} for day in DAYS])

    # The first day is published, and the second is being written by a job.
    with monkeypatch.context() as patch, inject_at_write(monkeypatch, 2, lambda _: _kill_in_job(hive, patch)):
        run = refusal(ws.run, "clean", start=DAYS[0], end=DAYS[1], downstream=True)
    assert run.state == ws.runs()[0].state == "unknown"
    require_unlocked(ws.root)

    hive.start()
    assert ws.runs()[0].state == "failed"
    [(_, outcomes)] = chain.built(ws, run)
    assert outcomes[DAYS[0]] == "changed"
    assert amounts() == [20, {"changed": 20, "failed": 10}[outcomes[DAYS[1]]]]
    ws.resume(run.id)
    assert (amounts(), chain.months(ws)) == ([20, 20], {"2021-02": 40})
    ws.undo(run.id)
    assert (ws.rows(CLEAN), ws.rows(MONTHLY)) == before
    require_at_rest(ws)


def test_a_load_is_put_back_or_found_done(hive, ws, monkeypatch):
    old = ws.rows(RAW)
    monkeypatch.setattr("sqlkit.engines.cluster.base.PARTITIONS_AT_ONCE", 2)
    rows = [{"id": 2, "amount": 20, "dt": day} for day in DAYS]

    # Between its two statements, the table has some of each.
    with inject_at_write(monkeypatch, 2, hive.kill):
        assert refusal(ws.load_rows, RAW, rows).state == "unknown"
    hive.start()
    assert ws.rows(RAW) not in (old, bag(rows))
    run = ws.runs()[0]
    assert (run.state, "the old rows were put back" in run.message, ws.rows(RAW)) == ("failed", True, old)

    # After the last, only the verifying is missing.
    with inject_at_write(monkeypatch, 2, hive.kill, after=True):
        assert refusal(ws.load_rows, RAW, rows).state == "unknown"
    hive.start()
    run = ws.runs()[0]
    assert (run.state, ws.rows(RAW)) == ("done", bag(rows))
    ws.undo(run.id)
    assert ws.rows(RAW) == old
    require_at_rest(ws)


def _kill_in_job(hive, patch):
    """Kill the server at the writer's first check for a cancel after a new job was submitted."""
    jobs, check_cancel = hive.server.jobs(), Engine.stop_if_cancelled

    def watch(engine):
        if threading.current_thread() is writer and hive.server.jobs() > jobs:
            hive.kill()
        check_cancel(engine)

    writer = threading.current_thread()
    patch.setattr(Engine, "stop_if_cancelled", watch)
