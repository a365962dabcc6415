"""What sqlkit asks of an engine."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Literal

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import CancelledError, EngineError, Error
from sqlkit.project import Project
from sqlkit.project.redaction import is_redacting, without_literals
from sqlkit.project.sensitive_columns import has_sensitive_columns
from sqlkit.sql import build
from sqlkit.sql.capabilities import CAPABILITIES, Capabilities
from sqlkit.sql.rewriting.render import abridge
from sqlkit.sql.slices import Partition, Slice
from sqlkit.sql.tables import Column, Table, short_name

_INSIST_SECONDS = 0.2
_UPLOADS_ROWS = re.compile(r"base64\(", re.IGNORECASE)
_log = logging.getLogger("sqlkit.engines")


class DataError(EngineError):
    """A statement failed on a value, so it may work on other partitions."""


class MissingError(EngineError):
    """A table or a database is not there."""

    @classmethod
    def of_table(cls, connection: str, name: str) -> "MissingError":
        return cls(
            f"{connection} has no table {short_name(name)}. `sqlkit -c {connection} setup` creates it, "
            "and `doctor` looks for it under another name."
        )


class ConnectError(EngineError):
    """The server could not be reached, refused the sign-in, or went away."""


@dataclass(frozen=True)
class Replacement:
    table: Table
    slice: Slice
    rows: str
    """The work table that holds the slice's new rows."""
    emptied: Sequence[Partition] = ()
    """Partitions of the slice that get no rows, yet go on existing."""
    dropped: Sequence[Partition] = ()
    """Partitions of the slice that get no rows, and cease to exist."""
    rest: str | None = None
    """Where a slice of keys cannot be replaced by itself: the work table with all the other rows."""


class Engine(ABC):
    dialect: str
    """sqlglot's name for its SQL."""
    embedded = False
    """Runs in this process: statements are cheap, and external tables are the workspace's landing folders."""
    casts_quietly = False
    """A value that does not fit a type becomes NULL, and is no error."""
    work_database = "sqlkit_work"
    """Where staged and kept rows live."""

    def __init__(self, project: Project, name: str, writing: bool) -> None:
        self._project, self._name = project, name
        self.on_statement: Callable[[str, float], None] = lambda sql, seconds: None
        self.seconds = 0.0
        """How long its statements have taken."""
        self.work_prefix = f"{self.work_database}."
        """The start of the work tables of the run that it serves."""
        self._cancelled = Event()
        self._shielded = False
        self._statement_ended = Event()
        self._statement_ended.set()

    @abstractmethod
    def session(self) -> AbstractContextManager[None]:
        """Keep the link open across several calls. Calls work without it, and it nests."""

    @abstractmethod
    def render(self, tree: exp.Expr, pretty: bool = False) -> str:
        """The SQL that this engine is sent for `tree`."""

    @abstractmethod
    def query(self, query: exp.Query) -> pa.Table:
        """All rows of a SELECT, which can write nothing."""

    @abstractmethod
    def partitions(self, table: Table) -> list[Partition]:
        """The partitions that exist, empty ones too, in order."""

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def tables(self) -> list[str]:
        """The names of the user's tables, in every database that can be listed."""

    @abstractmethod
    def databases(self) -> list[str]:
        """The user's databases, in order."""

    @abstractmethod
    def tables_in(self, database: str) -> list[str]:
        """The full names of a database's tables and views, in order."""

    @abstractmethod
    def explain(self, query: exp.Query) -> list[str]:
        """The lines of the engine's plan for a SELECT, which is not run."""

    @abstractmethod
    def describe(self, name: str) -> Table:
        """A table as it is stored."""

    @abstractmethod
    def differences(self, table: Table, written: bool) -> list[str]:
        """How the stored table differs from its definition, and what else forbids a write."""

    @abstractmethod
    def prepare(self, table: Table, written: bool = False) -> None:
        """Make sure that a run can use the stored table, or say why not. The table is not changed."""

    @abstractmethod
    def create(self, table: Table) -> None:
        """Create a table and its database, unless they are there."""

    @abstractmethod
    def stage(self, name: str, query: exp.Query) -> None:
        """Create a work table from a SELECT."""

    def stage_scratch(self, name: str, query: exp.Query) -> None:
        """A work table that need not outlive the present `session`."""
        self.stage(name, query)

    @abstractmethod
    def upload(self, name: str, rows: pa.Table) -> None:
        """Create a work table from local rows."""

    @abstractmethod
    def work_tables(self) -> list[str]: ...

    @abstractmethod
    def drop(self, names: Sequence[str]) -> None:
        """Drop work tables; on the embedded engine, any."""

    @abstractmethod
    def replace(self, replacements: Sequence[Replacement]) -> None:
        """The only call that changes a user's table."""

    @abstractmethod
    def view_text(self, name: str) -> str | None:
        """A view's definition in the engine's words; '' for a table, and None if there is neither."""

    @abstractmethod
    def replace_view(self, name: str, query: exp.Query | None) -> None:
        """With no query, the view is dropped."""

    @abstractmethod
    def replace_sql(self, replacements: Sequence[Replacement]) -> list[str]:
        """Statements that do what `replace` would, from any client. None is sent."""

    @abstractmethod
    def row_hash(self, columns: Sequence[Column]) -> exp.Expr:
        """A whole number that differs between unequal rows and can be summed. It is never stored for long."""

    @abstractmethod
    def _interrupt(self) -> None: ...

    def stable_row_hash(self, columns: Sequence[Column]) -> exp.Expr:
        """Return a row hash that an upgrade of the engine does not change. Sign-offs store it."""
        return self.row_hash(columns)

    def require_known_format(self) -> None:  # noqa: B027
        """Refuse a warehouse that a newer version has written. It is called before a run is recorded."""

    def columns_of(self, query: exp.Query) -> list[Column]:
        """Those of a table that is created as `query`, which gives no rows."""
        return [Column(field.name, field.type) for field in self.query(query).schema]

    def describe_with_view(self, name: str) -> tuple[Table, str | None]:
        """Return a table as it is stored, and its definition if it is a view."""
        return self.describe(name), self.view_text(name) or None

    def show(self, what: Literal["columns", "describe", "definition", "view"], name: str) -> pa.Table:
        """Return the server's own DESCRIBE or SHOW CREATE output for a table. Needs `own_metastore`."""
        raise NotImplementedError

    def create_database(self, name: str) -> None:
        """Create a database, unless it exists. Needs `own_metastore`."""
        raise NotImplementedError

    def add_partition(self, table: Table, partition: Partition) -> None:
        """Add a partition, and keep any files that its folder already has. Needs `own_metastore`."""
        raise NotImplementedError

    def create_own_tables(self) -> None:  # noqa: B027
        """Before a write: create those that `prepare` found missing, unless `replace` will."""

    def columns_to_add(self, names: Collection[str]) -> dict[str, list[str]]:
        """Per stored table, those that a `replace` in these tables would add. A cluster adds none."""
        return {}

    def drop_blank_columns(self, name: str, columns: Sequence[str]) -> None:
        """Take back those of these added columns that hold no value."""
        raise NotImplementedError

    def partition_versions(self, table: Table) -> dict[str, str] | None:
        """Per value of the first partition column, or for '': a text that moves when anyone writes there.

        It comes from metadata, and is None where only the rows themselves can tell.
        """
        return None

    def unstorable_condition(self, table: Table) -> exp.Expr | None:
        """True for a row that the stored table would give back changed; None if it holds any row."""
        return None

    def needs_trial(self, table: Table) -> bool:
        """Whether only a write to a table like it can show that the stored table holds some rows exactly."""
        return False

    def create_like(self, name: str, table: Table) -> None:
        """Create an empty work table in a stored table's format. Only needed for a trial."""
        raise NotImplementedError

    def atomicity_note(self, table: Table) -> str:
        """What readers may see while all of a table is replaced; '' if only the old rows or the new."""
        return ""

    def stop_writing(self, rows: str) -> None:  # noqa: B027
        """End what is left on the server of a `replace` that was cut short. `rows` are its first one's."""

    def register_table(self, table: Table, rows: pa.Table) -> AbstractContextManager[None]:
        """Let an external table stand for local rows. Only an embedded engine needs this."""
        raise NotImplementedError

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES[self.dialect]

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """From any thread: stop the running statement, and refuse the following ones."""
        self._cancelled.set()
        if not self._shielded:
            self._interrupt()
            Thread(target=self._insist, args=(self._statement_ended,), daemon=True).start()

    def _insist(self, ended: Event) -> None:
        """An interrupt is lost if it comes while the statement is on its way to the engine."""
        while not ended.wait(_INSIST_SECONDS) and not self._shielded:
            self._interrupt()

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """For work that must go on after a cancel: finding out what was written, and cleaning up."""
        before, self._shielded = self._shielded, True
        try:
            yield
        finally:
            self._shielded = before

    def stop_if_cancelled(self) -> None:
        if self._cancelled.is_set() and not self._shielded:
            raise CancelledError("Cancelled.")

    @contextmanager
    def _statement(self, sql: str) -> Iterator[None]:
        """Wrap the sending of a statement: make it cancellable, time it, log it and report it."""
        self._statement_ended = ended = Event()
        try:
            self.stop_if_cancelled()
            with self._logged(sql):
                start = time.perf_counter()
                try:
                    yield
                finally:
                    self.seconds += (seconds := time.perf_counter() - start)
                    self.on_statement(sql, seconds)
        finally:
            ended.set()

    @contextmanager
    def _logged(self, sql: str) -> Iterator[None]:
        """Log a statement with its duration, at DEBUG. Its parameters and settings are never logged."""
        start = time.perf_counter()
        try:
            yield
        finally:
            if _log.isEnabledFor(logging.DEBUG):
                _log.debug("%s, %.3f s: %s", self._name, time.perf_counter() - start, self._redact(sql))

    def _redact(self, sql: str) -> str:
        """Return a statement for the log, without literals if it uploads rows or could hold a sensitive value.

        Nothing shows which column a literal is meant for, so one sensitive column anywhere masks them all.
        """
        # If a broken file hides which columns are sensitive, any may be.
        with suppress(Error, OSError):
            if not (_UPLOADS_ROWS.search(sql) or has_sensitive_columns(self._project) or is_redacting()):
                return abridge(sql)
        return without_literals(abridge(sql), self.dialect, keep_short_numbers=False)


def view_statement(name: str, query: exp.Query | None) -> exp.Expr:
    if query is None:
        return exp.Drop(tables=[build.table(name)], kind="VIEW", exists=True)
    return exp.Create(this=build.table(name), kind="VIEW", replace=True, expression=query.copy())
