"""The context that a statement runs in, and the result that it produces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, connect
from sqlkit.errors import CancelledError, InputError
from sqlkit.interpreter.temporary_tables import TemporaryTables
from sqlkit.project import Project
from sqlkit.sql.capabilities import Capabilities
from sqlkit.sql.parsing.script_reader import SourceStatement
from sqlkit.sql.scripts.statements import StatementKind

if TYPE_CHECKING:
    from sqlkit.runs.ledger import Ledger


@dataclass(frozen=True)
class SessionOptions:
    """The permissions and the state that all statements of a session share."""

    ledger: Callable[[], "Ledger"]
    write: bool = False
    allow_shrink: bool = False
    any_file: bool = False
    """LOCATION and LOAD DATA may read outside landing/. Only the command line grants this."""
    mapped: bool = False
    """Queries use the names of tables/, which the connection's mappings translate to the stored ones."""
    any_function: bool = False
    """Queries may call code on the server. The app does not grant this to its visitors."""
    cancelled: Event = field(default_factory=Event)
    engines: list[Engine] = field(default_factory=list)


@dataclass
class StatementResult:
    """The rows or the message of one statement. `Session.run` yields it to the command or the page."""

    text: str
    line: int
    kind: StatementKind
    rows: pa.Table | None = None
    truncated: bool = False
    """Whether the query has more rows than the row cap."""
    sent: list[str] = field(default_factory=list)
    """The SQL that was sent to the engine."""
    seconds: float = 0.0
    message: str = ""
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    """The id of the run that wrote the rows, if it can be undone."""
    refetch: Callable[[int | None], pa.Table] | None = field(default=None, repr=False)

    def fetch_all(self, cap: int | None = None) -> pa.Table:
        """Return all rows, up to `cap`. If they were truncated, this statement alone is sent again."""
        if self.rows is None:
            raise InputError("This statement gives no rows.")
        return (self.refetch(cap) if self.truncated and self.refetch else self.rows).slice(0, cap)


@dataclass
class Context:
    """Everything that one statement needs. `Session` creates it, and the handler fills in its `result`."""

    project: Project
    options: SessionOptions
    settings: dict[str, str]
    """The values that the script has SET so far."""
    source: SourceStatement
    result: StatementResult
    cap: int | None
    temporary: TemporaryTables

    @property
    def connection(self) -> str:
        return self.project.connection_name

    @property
    def capabilities(self) -> Capabilities:
        return self.project.capabilities

    @cached_property
    def engine(self) -> Engine:
        """The engine for reading. On a cluster it signs in with the read-only account."""
        return self._connect(writing=False)

    @cached_property
    def writer(self) -> Engine:
        assert self.options.write
        return self._connect(writing=True) if self.capabilities.remote else self.engine

    @contextmanager
    def ignore_cancel(self) -> Iterator[None]:
        """Let the block clean up, even if the user has cancelled."""
        before, self.options = self.options, replace(self.options, cancelled=Event())
        try:
            with self.engine.shielded():
                yield
        finally:
            self.options = before

    def is_temporary(self, name: str) -> bool:
        return name in self.project.temporary

    def stop_if_cancelled(self) -> None:
        if self.options.cancelled.is_set():
            raise CancelledError("Cancelled.")

    def resolve(self, query: exp.Query) -> exp.Query:
        """Return the query with its views expanded and, for a saved query, its mappings applied."""
        return self.project.resolve(query) if self.options.mapped else self.project.with_views(query)

    def note(self, *notes: str) -> None:
        self.result.notes += [note for note in dict.fromkeys(notes) if note not in self.result.notes]

    @contextmanager
    def hide_sql(self) -> Iterator[None]:
        """Leave the block's SQL out of `result.sent`. It is for lookups that the user did not ask for."""
        before = len(self.result.sent)
        yield
        del self.result.sent[before:]

    def _connect(self, writing: bool) -> Engine:
        engine = connect(self.project, self.connection, writing)
        engine.on_statement = lambda sql, seconds: self.result.sent.append(sql)
        self.options.engines.append(engine)
        self.stop_if_cancelled()
        return engine
