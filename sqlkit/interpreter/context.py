"""What a statement runs with, and what it gives."""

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
from sqlkit.interpreter.parse.statements import StatementKind
from sqlkit.project import Project
from sqlkit.project.local_metastore import LocalMetastore
from sqlkit.sql.parsing.script_reader import SourceStatement

if TYPE_CHECKING:
    from sqlkit.runs.ledger import Ledger


@dataclass(frozen=True)
class SessionOptions:
    """What holds for all statements of a session."""

    ledger: Callable[[], "Ledger"]
    write: bool = False
    allow_shrink: bool = False
    any_file: bool = False
    """LOCATION and LOAD DATA may read outside landing/. Only the command line grants this."""
    mapped: bool = False
    """Queries speak of tables as tables/ defines them, and not as they are stored."""
    any_function: bool = False
    """Queries may call code on the server. The app does not grant this to its visitors."""
    cancelled: Event = field(default_factory=Event)
    engines: list[Engine] = field(default_factory=list)


@dataclass
class StatementResult:
    text: str
    line: int
    kind: StatementKind
    rows: pa.Table | None = None
    truncated: bool = False
    """There are more rows than the cap let through."""
    sent: list[str] = field(default_factory=list)
    seconds: float = 0.0
    message: str = ""
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    """The run that wrote its rows, which can be undone."""
    refetch: Callable[[int | None], pa.Table] | None = field(default=None, repr=False)

    def fetch_all(self, cap: int | None = None) -> pa.Table:
        """All rows, up to `cap`. If some were cut, this statement alone is sent again."""
        if self.rows is None:
            raise InputError("This statement gives no rows.")
        return (self.refetch(cap) if self.truncated and self.refetch else self.rows).slice(0, cap)


@dataclass
class Context:
    opened: Project
    shared: SessionOptions
    settings: dict[str, str]
    source: SourceStatement
    result: StatementResult
    cap: int | None

    @cached_property
    def project(self) -> Project:
        return self.opened.as_stored()

    @property
    def connection(self) -> str:
        return self.opened.connection_name

    @property
    def embedded(self) -> bool:
        return self.opened.embedded

    @cached_property
    def engine(self) -> Engine:
        """On a cluster it signs in as the reader."""
        return self._connect(writing=False)

    @cached_property
    def writer(self) -> Engine:
        assert self.shared.write
        return self.engine if self.embedded else self._connect(writing=True)

    def reopen(self, made: LocalMetastore) -> None:
        """See the embedded warehouse as it is now."""
        self.opened.set_metastore(made)
        vars(self).pop("project", None)

    @contextmanager
    def uncancelled(self) -> Iterator[None]:
        """For cleaning up."""
        before, self.shared = self.shared, replace(self.shared, cancelled=Event())
        try:
            with self.engine.shielded():
                yield
        finally:
            self.shared = before

    def stop_if_cancelled(self) -> None:
        if self.shared.cancelled.is_set():
            raise CancelledError("Cancelled.")

    def resolved(self, query: exp.Query) -> exp.Query:
        return self.opened.resolve(query) if self.shared.mapped else self.opened.with_views(query)

    def note(self, *notes: str) -> None:
        self.result.notes += [note for note in dict.fromkeys(notes) if note not in self.result.notes]

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """For what sqlkit asks on its own account."""
        before = len(self.result.sent)
        yield
        del self.result.sent[before:]

    def _connect(self, writing: bool) -> Engine:
        engine = connect(self.opened, self.connection, writing)
        engine.on_statement = lambda sql, seconds: self.result.sent.append(sql)
        self.shared.engines.append(engine)
        self.stop_if_cancelled()
        return engine
