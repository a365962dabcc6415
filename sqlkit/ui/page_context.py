"""One drawing of a page: its workspace, its link to the engine, and the SQL that it asked."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar, cast

import pyarrow as pa
import streamlit as st
from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.engines import Engine, MissingError
from sqlkit.masking.sources import mask_sources, must_mask
from sqlkit.project import Connection, Project
from sqlkit.project.redaction import redacting_all, with_redaction
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.tables import Table
from sqlkit.starter import create_workspace
from sqlkit.ui import current_user, formatting, middleware, waiting
from sqlkit.ui.catalog.data.facts import TableMetadata, read_table_metadata
from sqlkit.ui.query_cache import QueryCache

T = TypeVar("T")
_ROWS_SECONDS = 600
_FACTS_SECONDS = 30
_SURVEY_SECONDS = 120


@dataclass
class PageContext:
    project: Project
    engine: Engine
    held: ExitStack
    at_work: set[int]
    """The runs that were active when the drawing began."""
    writes: dict[str, int]
    """Each table's count of sqlkit's own writes, whichever process made them."""
    queries: list[exp.Query] = field(default_factory=list)
    has_file: bool = False


class _NoFileError(Exception):
    """The answer is not cached, and this drawing does not have the embedded warehouse open."""


_current: ContextVar[PageContext] = ContextVar("visit")


@st.cache_resource(show_spinner="Opening the workspace. The first time, this makes the demo rows.")
def _opened(connection: str | None) -> Workspace:
    if middleware.folder() is middleware.DEMO and not middleware.DEMO.exists():
        create_workspace(middleware.DEMO, empty=False)
    return Workspace(middleware.folder(), connection)


def first_workspace() -> Workspace:
    """On the connection that the app was started with."""
    return workspace_on(os.environ.get("SQLKIT_CONNECTION"))


def workspace() -> Workspace:
    """On the connection that this tab has chosen."""
    first, chosen = first_workspace(), st.session_state.get("connection")
    return first if chosen in (None, first.connection) else workspace_on(chosen)


def workspace_on(connection: str | None) -> Workspace:
    return _opened(connection).for_user(current_user.visitor())


def role_refusal() -> str | None:
    """Why this person may not write, as Markdown. The core refuses them whatever a page offers."""
    refusal = workspace().project().role_refusal()
    return refusal and formatting.escape(refusal)


def connection() -> Connection:
    opened = workspace()
    return opened.project().connection(opened.connection)


@contextmanager
def begin() -> Iterator[PageContext]:
    opened = workspace()
    with ExitStack() as held:
        at_work = {run.id for run in opened.ledger.active()}
        writes = opened.ledger.last_writes(opened.connection)
        visit = PageContext(opened.project(), opened.engine(), held, at_work, writes)
        token = _current.set(visit)
        try:
            yield visit
        finally:
            _current.reset(token)


def was_active(run_id: int) -> bool:
    return run_id in _current.get().at_work


def release_warehouse() -> None:
    """Free the embedded warehouse for others before the page waits."""
    visit = _current.get()
    visit.held.close()
    visit.has_file = False


def fetch(query: exp.Query) -> pa.Table:
    """A query's rows. For a viewer, it reads its tables with their sensitive columns masked."""
    project = _current.get().project
    return fetch_unmasked(mask_sources(project, query, fetch_unmasked)[0] if must_mask(project) else query)


def fetch_unmasked(query: exp.Query) -> pa.Table:
    """The true rows, which are kept for as long as the tables keep their versions. Mask what is shown."""
    visit, opened = _current.get(), workspace()
    query = visit.project.resolve(query)
    visit.queries.append(query)
    names, sql = sorted(table_names(query)), query.sql("hive")
    if visit.engine.embedded:
        stamps = tuple(_version(visit, name) for name in names)
        return _cached(lambda: _rows(opened.connection, stamps, sql, query))
    versions = []
    for name in names:
        if not (found := _stored_facts(name)):
            raise MissingError.of_table(opened.connection, name)
        versions.append((visit.writes.get(name), found.version))
    return _awaited((sql, *versions), lambda engine: opened.read(query, engine), _ROWS_SECONDS)


def _version(visit: PageContext, name: str) -> str:
    """Moves when an embedded table's rows do. A view's move with any write, an external's with its files."""
    table, files = visit.project.tables.get(name), []
    if table and table.external and table.location:
        folders = visit.project.partition_folders(table).values()
        found = ((path, path.stat()) for folder in folders for path in folder.rglob("*") if path.is_file())
        files = sorted((path, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size) for path, facts in found)
    return repr(
        (visit.writes.get(name) if table else max(visit.writes.values(), default=0), hash(tuple(files)))
    )


def table_metadata(name: str) -> TableMetadata | None:
    """What a cluster has for a table of tables/, if anything."""
    return _stored_facts(_current.get().project.stored_name(name))


def _stored_facts(name: str) -> TableMetadata | None:
    key = (name, _current.get().writes.get(name))
    return _awaited(key, lambda engine: read_table_metadata(engine, name), _FACTS_SECONDS)


def partitions(table: Table) -> list[str] | None:
    """The values of the first partition column, where the metastore knows them."""
    found = None if _current.get().engine.embedded else table_metadata(table.name)
    return [first for first, *_ in found.partitions] if found else None


def read_work_tables(key: Hashable, work: Callable[[Engine], T]) -> T:
    """Read a run's work tables. They never change, and only the writing account may see them."""
    if _current.get().engine.embedded:
        return work(_held_engine())
    return _awaited(key, work, _ROWS_SECONDS, writing=True)


def cached(key: Hashable, work: Callable[[Engine], T]) -> T:
    """What `work` finds out. `key` must cover sqlkit's own writes; others' show after a short while."""
    with redacting_all(_current.get().project):
        work = with_redaction(work)
    if _current.get().engine.embedded:
        return cast(T, _cached(lambda: _worked_out(workspace().connection, repr(key), work)))
    return _awaited(key, work, _SURVEY_SECONDS)


def cached_on(connection: str, key: Hashable, work: Callable[[Engine], T]) -> T:
    """As `worked_out`, on another connection than the page's."""
    release_warehouse()
    settings = _current.get().project.connection(connection)
    answer = _answers(connection, False).get((repr(settings), key), work, _FACTS_SECONDS)
    return waiting.result_of(answer, connection)


def refresh() -> None:
    if name := st.session_state.get("connection"):
        _answers(name, False).forget()


def _awaited(key: Hashable, work: Callable[[Engine], T], keep_seconds: float, writing: bool = False) -> T:
    name = workspace().connection
    # With other settings, the name may stand for another server.
    answer = _answers(name, writing).get((repr(connection()), key), work, keep_seconds)
    return waiting.result_of(answer, name)


@st.cache_resource(show_spinner=False)
def _answers(name: str, writing: bool) -> QueryCache[Engine]:
    opened = _opened(name)
    return QueryCache(lambda: opened.engine(writing))


def _held_engine() -> Engine:
    """The embedded engine, kept open until the page is drawn."""
    visit = _current.get()
    visit.held.enter_context(visit.engine.session())
    visit.has_file = True
    return visit.engine


def _cached(look_up: Callable[[], T]) -> T:
    """Queue for the file outside the cache.

    Streamlit locks an entry while it is worked out. A tab that queued with that lock would stop the tab that
    has the file and wants the same entry, and with it any process that is ahead in the queue.
    """
    with suppress(_NoFileError):
        return look_up()
    with st.spinner("Waiting for the warehouse"):
        _held_engine()
    return look_up()


def _engine_if_held() -> Engine:
    if not (visit := _current.get()).has_file:
        raise _NoFileError
    return visit.engine


@st.cache_resource(max_entries=256, ttl=_ROWS_SECONDS, show_spinner="Reading")
def _rows(connection: str, versions: tuple[str, ...], sql: str, _query: exp.Query) -> pa.Table:
    return workspace().read(_query, _engine_if_held())


@st.cache_resource(max_entries=64, ttl=_FACTS_SECONDS, show_spinner="Looking at the partitions")
def _worked_out(connection: str, key: str, _work: Callable[[Engine], object]) -> object:
    return _work(_engine_if_held())
