"""A page's access to the workspace and the warehouse during one Streamlit rerun.

Pages call the functions of this module, and never hold an engine themselves. Results are cached for all tabs.
A cluster is queried in a background job, with a clock and a Cancel button on the page. The embedded warehouse
is queried in the page's own thread, which then keeps it open until the rerun ends.
"""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import pyarrow as pa
import streamlit as st
from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.engines import Engine, MissingError
from sqlkit.errors import CancelledError
from sqlkit.masking.sources import mask_sources, must_mask
from sqlkit.project import Connection, Project
from sqlkit.project.redaction import redacting_all, with_redaction
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.capabilities import Capabilities
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import Table
from sqlkit.starter import start_demo
from sqlkit.ui import auth, formatting
from sqlkit.ui.jobs import Job, QueryCache
from sqlkit.ui.queries import TableMetadata, read_table_metadata

T = TypeVar("T")
_MAX_CACHED_RESULTS = 320
# How long results are kept. This limits how long a write by another program can stay unseen.
_ROWS_SECONDS = 600
_METADATA_SECONDS = 30
_SLOW_RESULT_SECONDS = 120
_POLL_SECONDS = 0.5
_SNAPSHOT = "snapshot"
_CANCELLED_AFTER = "cancelled_query_seconds"


class PageContext:
    """The state of one rerun. `shell.show` opens it with `begin`, around the page's script.

    The versions that go into cache keys are taken first, before the page reads any table or task. A change
    during the rerun then gives the next rerun a new key.
    """

    def __init__(self, snapshot: Workspace) -> None:
        self.snapshot, ledger = snapshot, snapshot.ledger
        self.active_runs = {run.id for run in snapshot.active_runs()}
        self.table_writes = ledger.last_writes(snapshot.connection)
        """For each table, a counter that grows when any sqlkit process writes it."""
        self.metadata_version = ledger.writes, definitions_version(snapshot.root)
        self.engine = snapshot.engine()
        self.open_session: ExitStack | None = None
        """The session that keeps the embedded warehouse open, once the page has needed it."""
        self.queries: list[exp.Query] = []
        """The queries so far, for "SQL behind this page"."""
        self.clock_box = st.container(key="waiting").empty()


_context: ContextVar[PageContext] = ContextVar("page_context")


@contextmanager
def begin(snapshot: Workspace) -> Iterator[PageContext]:
    # After a click on Cancel, the page must not send the same query again by itself.
    if seconds := st.session_state.pop(_CANCELLED_AFTER, None):
        raise CancelledError(f"The query was cancelled after {seconds:.0f} s.")
    token = _context.set(context := PageContext(snapshot))
    try:
        yield context
    finally:
        release_warehouse()
        _context.reset(token)


# The workspace


def workspace() -> Workspace:
    """Return the workspace for this tab's user and connection. Each call on it sees the latest files.

    Use it for every write, because a button's action may run long after the rerun that showed the button.
    """
    default, chosen = default_workspace(), st.session_state.get("connection")
    return default if chosen in (None, default.connection) else workspace_on(chosen)


def default_workspace() -> Workspace:
    """Return the workspace on the connection that the app was started with."""
    return workspace_on(os.environ.get("SQLKIT_CONNECTION"))


def workspace_on(connection: str | None) -> Workspace:
    return _open_workspace(connection).for_user(auth.current_user())


def snapshot() -> Workspace:
    """Return the workspace for reading. A tab keeps its tables and tasks until their files change."""
    if context := _context.get(None):
        return context.snapshot
    current = workspace()
    key = current.root, current.connection, auth.current_user(), definitions_version(current.root)
    if st.session_state.get(_SNAPSHOT, (None,))[0] != key:
        st.session_state[_SNAPSHOT] = key, current.snapshot()
    return cast(Workspace, st.session_state[_SNAPSHOT][1])


def project() -> Project:
    return snapshot().project()


def connection() -> Connection:
    """Return the settings of this tab's connection."""
    current = project()
    return current.connection(current.connection_name)


def capabilities() -> Capabilities:
    return project().capabilities


def role_refusal() -> str | None:
    """Return why this user may not write, as Markdown. The core checks the role again at each write."""
    refusal = project().role_refusal()
    return refusal and formatting.escape(refusal)


def was_active(run_id: int) -> bool:
    """Return whether a run was active when this rerun began."""
    return run_id in _context.get().active_runs


@st.cache_resource(show_spinner="Opening the workspace")
def _open_workspace(connection: str | None) -> Workspace:
    if auth.workspace_folder() is auth.DEMO:
        start_demo(auth.DEMO)
    return Workspace(auth.workspace_folder(), connection)


# Rows


def fetch(query: exp.Query) -> pa.Table:
    """Return a query's rows. For a viewer, sensitive columns are masked.

    The masks become part of the SQL, which is part of the cache key. So a viewer never gets cached rows
    that were read for an operator.
    """
    if must_mask(project()):
        query, _ = mask_sources(project(), query, fetch_unmasked)
    return fetch_unmasked(query)


def fetch_unmasked(query: exp.Query) -> pa.Table:
    """Return a query's true rows, cached until one of its tables changes. The caller masks what it shows."""
    context = _context.get()
    query = project().resolve(query)
    context.queries.append(query)
    versions = [(name, _table_version(name)) for name in sorted(table_names(query))]
    key = ("rows", query.sql("hive"), *versions)
    return _cached(key, lambda engine: context.snapshot.read(query, engine), _ROWS_SECONDS)


def read_work_tables(key: Hashable, work: Callable[[Engine], T]) -> T:
    """Call `work` on an engine that can read a run's work tables, which only the writing account may see."""
    if capabilities().exclusive_sessions:
        return work(_hold_warehouse())
    return _run_in_background(snapshot().connection, key, work, _ROWS_SECONDS, writing=True)


def cached_work_tables(key: Hashable, work: Callable[[Engine], T]) -> T:
    """Do the same as `read_work_tables`, but keep the result on the embedded engine too."""
    if capabilities().exclusive_sessions:
        return _run_in_this_thread(key, work, _ROWS_SECONDS)
    return read_work_tables(key, work)


def render_sql(query: exp.Query) -> str:
    """Return the SQL that the engine is sent for a resolved query."""
    return _context.get().engine.render(query, pretty=True)


def _table_version(stored_name: str) -> Hashable:
    """Return a value that changes when a table's rows change."""
    writes = _context.get().table_writes
    # A write to any table can change the rows of a view.
    any_write = max(writes.values(), default=0)
    if capabilities().own_metastore:
        metadata = require_table_metadata(stored_name)
        return any_write if metadata.is_view else writes.get(stored_name), metadata.version
    if not (table := project().tables.get(stored_name)):
        # It may be a view.
        return any_write
    folders = project().partition_folders(table).values() if project().is_folder_table(table) else ()
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return writes.get(stored_name), _files_version(files)


def definitions_version(root: Path) -> int:
    """Return a value that changes with any file from which tables and tasks are read."""
    metastores = root.glob(".sqlkit/warehouses/*/*.json")
    folders = (*_paths_in(str(root / "tables"), 1), *_paths_in(str(root / "tasks"), 5))
    return _files_version([root / "sqlkit.toml", *metastores, *folders])


def _paths_in(folder: str, depth: int) -> Iterator[os.DirEntry[str]]:
    """Walk a folder. Every rerun does this, and with hundreds of tasks `Path.glob` is far slower."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            yield entry
            if depth > 1 and entry.is_dir():
                yield from _paths_in(entry.path, depth - 1)


def _files_version(paths: Iterable[Path | os.DirEntry[str]]) -> int:
    stamps = set()
    for path in paths:
        # An editor's temporary file can vanish, and its lock file may be a link to nothing.
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps.add((os.fspath(path), status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    return hash(frozenset(stamps))


# Metadata


def table_metadata(name: str) -> TableMetadata | None:
    """Return the metastore's record of a table of tables/, or None if the cluster has no such table."""
    return _stored_table_metadata(project().stored_name(name))


def require_table_metadata(stored_name: str) -> TableMetadata:
    if not (metadata := _stored_table_metadata(stored_name)):
        raise MissingError.of_table(snapshot().connection, stored_name)
    return metadata


def partitions(table: Table) -> list[str] | None:
    """Return the labels of the partitions (see `PeriodColumns`), or None if no metastore knows them."""
    metadata = table_metadata(table.name) if capabilities().own_metastore else None
    return list(map(PeriodColumns.of(table).label_of, metadata.partitions)) if metadata else None


def stored_tables() -> list[str]:
    """Return the names of all tables that the engine lists."""
    return cached(("tables", metadata_version()), lambda engine: engine.tables())


def undefined_tables() -> list[str]:
    """Return the views and cluster tables that the workspace does not define."""
    current = project()
    names = {*current.views, *(stored_tables() if capabilities().own_metastore else ())}
    return sorted(names - {current.stored_name(name) for name in current.tables})


def metadata_version() -> Hashable:
    """Return a value that changes when sqlkit writes, or when someone edits the settings, tables or tasks."""
    return _context.get().metadata_version


def files_version() -> int:
    """Return the `definitions_version` at the start of this rerun."""
    return _context.get().metadata_version[1]


def cached_metadata(key: Hashable, work: Callable[[Project, Engine], T]) -> T:
    """Return `work(project, engine)`, cached until `metadata_version` changes."""
    return cached((key, metadata_version()), partial(work, project()))


def _stored_table_metadata(stored_name: str) -> TableMetadata | None:
    key = ("metadata", stored_name, _context.get().table_writes.get(stored_name))
    return _cached(key, lambda engine: read_table_metadata(engine, stored_name), _METADATA_SECONDS)


# The cache


def cached(key: Hashable, work: Callable[[Engine], T], min_seconds: float = 0) -> T:
    """Return `work(engine)`, cached for a short time. `work` may run in another thread.

    `key` must change when sqlkit writes. All users share the result, so it must not depend on their role.
    """
    with redacting_all(project()):
        work = with_redaction(work)
    seconds = _METADATA_SECONDS if capabilities().cheap_queries else _SLOW_RESULT_SECONDS
    return _cached(key, work, min(max(seconds, min_seconds), _ROWS_SECONDS))


def cached_on(connection: str, key: Hashable, work: Callable[[Engine], T]) -> T:
    """Do the same as `cached`, on a connection other than this tab's."""
    release_warehouse()
    return _run_in_background(connection, key, work, _METADATA_SECONDS)


def refresh() -> None:
    """Forget the cached results of this tab's connection."""
    if name := st.session_state.get("connection"):
        _cache(name).clear()


def release_warehouse() -> None:
    """Let other processes use the embedded warehouse. Call this before the page waits for anything."""
    context = _context.get()
    if session := context.open_session:
        context.open_session = None
        session.close()


def wait_for(job: Job[T], connection: str) -> T:
    """Return a background job's result. If it takes long, show a clock and a Cancel button meanwhile."""
    if job.wait(_POLL_SECONDS):
        return job.result()
    clock_box = _context.get().clock_box
    row = clock_box.container(horizontal=True, vertical_alignment="center", border=True)
    clock, name = row.empty(), formatting.escape(connection)
    row.button("Cancel", f"cancel_query_{id(job)}", on_click=_cancel, args=(job,))
    while not job.wait(_POLL_SECONDS):
        # Streamlit can stop this script for a click only inside one of its own calls, such as this one.
        clock.markdown(f":material/hourglass_top: Reading from **{name}**: {job.seconds:.0f} s")
    clock_box.empty()
    return job.result()


def _cancel(job: Job[T]) -> None:
    job.cancel()
    st.session_state[_CANCELLED_AFTER] = job.seconds


@st.cache_resource(show_spinner=False)
def _cache(connection: str) -> QueryCache:
    return QueryCache(_MAX_CACHED_RESULTS)


def _cached(key: Hashable, work: Callable[[Engine], T], keep_seconds: float) -> T:
    if capabilities().exclusive_sessions:
        return _run_in_this_thread(key, work, keep_seconds)
    return _run_in_background(snapshot().connection, key, work, keep_seconds)


def _run_in_this_thread(key: Hashable, work: Callable[[Engine], T], keep_seconds: float) -> T:
    """Open the warehouse first, and only then add a job to the cache. The other order can deadlock.

    Say that tab A has the warehouse open, and a command waits for it. Tab B queues behind the command. If B's
    job were in the cache already and A needed the same result, A would wait for B, and B for A. For the same
    reason, these keys never match those of background jobs, which do queue while they are in the cache.
    """
    cache, key = _cache(snapshot().connection), ("this thread", key)
    if (job := cache.get(key)) and job.ended:
        return cast(T, job.result())
    engine = _hold_warehouse()
    with st.spinner("Reading"):
        return cache.run(key, lambda: work(engine), keep_seconds)


def _run_in_background(
    connection: str, key: Hashable, work: Callable[[Engine], T], keep_seconds: float, writing: bool = False
) -> T:
    # After an edit of the settings, the same name may mean another server.
    key = ("background", repr(project().connection(connection)), writing, key)
    # All users share the job, so its engine belongs to none of them.
    connect = partial(_open_workspace(connection).engine, writing)
    return wait_for(_cache(connection).start(key, connect, work, keep_seconds), connection)


def _hold_warehouse() -> Engine:
    """Return the embedded engine, and keep its file open until the rerun ends or releases it."""
    context = _context.get()
    if not context.open_session:
        with st.spinner("Waiting for the warehouse"):
            session = ExitStack()
            session.enter_context(context.engine.session())
            context.open_session = session
    return context.engine
