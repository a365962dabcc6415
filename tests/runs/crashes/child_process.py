"""Do some work in a child process, and inject a fault at a chosen moment.

A *moment* is the point just before a statement on the warehouse, a write to the ledger or a change to a file.
"""

import errno
import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlkit.admin.backup
import sqlkit.admin.restore
import sqlkit.engines.external_tables
import sqlkit.interpreter.session
import sqlkit.runs.journal
from sqlkit.engines import Engine
from sqlkit.engines.duckdb import DuckDB
from sqlkit.engines.duckdb_file import SharedFile
from sqlkit.errors import EngineError
from sqlkit.runs.ledger import Ledger
from sqlkit.runs.worker import workers
from tests.runs.crashes.faults import Fault, Kill

TIMEOUT_SECONDS = 180
_FILE_EVENTS = ("open", "os.rename", "os.remove", "os.rmdir", "sqlite3.connect")
# Each child is forked from one process that has done the imports, and has no threads or locks.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["pandas", "pyarrow.dataset", "sqlglot.dialects.duckdb", "tests.runs.crashes.scenarios", __name__]
)


@dataclass(frozen=True)
class ChildResult:
    killed: bool
    moments: list[str]
    error: str = ""
    checked: object = None
    """What `then` returned."""


def run_in_child(root, work, fault=None, then=None):
    """Call `work(root)`, and `then(root)` after the fault. `work` may raise only sqlkit's and OS errors."""
    ours, theirs = _FORKS.Pipe(duplex=False)
    child = _FORKS.Process(target=_in_child, args=(root, work, fault or Fault(-1), then, theirs))
    child.start()
    theirs.close()
    try:
        assert ours.poll(TIMEOUT_SECONDS), f"It hangs after {fault}."
        result = ours.recv()
    except EOFError:
        result = ChildResult(True, [])
    finally:
        child.join(5)
        child.kill()
        child.join()
        ours.close()
    assert not result.killed or (child.exitcode == -signal.SIGKILL and isinstance(fault, Kill)), fault
    return result


def _in_child(root, work, fault, then, pipe):
    moments, mutex, message = [], threading.Lock(), ""

    def moment(label, error=None):
        with mutex:
            moments.append(label)
            number = len(moments) - 1
        fault.on_moment(root, number, label, error)

    fault.prepare(root)
    _patch_moments(Path(root), moment)
    try:
        work(root)
    except (sqlkit.Error, OSError) as error:
        message = str(error)
    for worker in workers():
        worker.join()
    fault.end(root)
    pipe.send(ChildResult(False, moments.copy(), message, then and then(root)))


def _patch_moments(root, moment):
    # Progress is saved by the clock, and the moments must be the same each time.
    sqlkit.runs.journal._PROGRESS_SECONDS = float("inf")
    statement, transaction, recording = Engine._statement, DuckDB._transaction, Ledger.transaction
    detach = SharedFile._detach

    def phase():
        journal = getattr(threading.current_thread(), "_journal", None)
        return journal.run.phase if journal and not journal.run.is_parent else ""

    def on_statement(engine, sql):
        moment(f"{phase()} {sql.split()[0].lower()}".strip(), EngineError("Injected."))
        return statement(engine, sql)

    @contextmanager
    def on_transaction(engine):
        with transaction(engine) as cursor:
            yield cursor
            moment(f"{phase()} commit".strip(), EngineError("Injected."))

    def on_detach(file, connection):
        moment("checkpoint")
        detach(file, connection)

    @contextmanager
    def on_recording(ledger):
        with ledger._mutex:
            is_whole, changes = not ledger._db.in_transaction, ledger._db.total_changes
            with recording(ledger):
                yield
                if is_whole and ledger._db.total_changes > changes:
                    moment(f"ledger {_caller()}", sqlite3.OperationalError("Injected"))

    def on_file(event, arguments):
        if event not in _FILE_EVENTS or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        if str(root) in str(arguments[0]) and "/locks" not in str(arguments[0]):
            moment(f"{phase()} {event}".strip(), OSError(errno.EIO, "Injected"))

    Engine._statement, DuckDB._transaction, Ledger.transaction = on_statement, on_transaction, on_recording
    SharedFile._detach = on_detach
    sys.addaudithook(on_file)


def _caller():
    frame = sys._getframe(2)
    while frame.f_code.co_name in ("__exit__", "save", "_execute_many"):
        frame = frame.f_back
    return frame.f_code.co_name
