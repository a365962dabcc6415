"""What every link is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlkit.project import Connection


@dataclass(frozen=True)
class Credentials:
    """A connection, with the account that goes through it."""

    name: str
    connection: Connection
    user: str
    ca_file: str | None
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class ClientRequest:
    sql: str
    kind: Literal["query", "command", "write"] = "query"
    settings: Mapping[str, str] = field(default_factory=dict)
    """For this statement alone; Trino and Presto only."""
    source: str = "sqlkit"
    """How the statement shows in Trino's and Presto's list of queries."""


@dataclass(frozen=True)
class ClientReply:
    names: Sequence[str] = ()
    types: Sequence[str] = ()
    """As the engine spells them."""
    rows: Sequence[Sequence[Any]] = ()


class Client(ABC):
    """For one thread. It raises the client library's own errors; `failures.worded` explains them."""

    @abstractmethod
    def run(self, statement: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        """Calls `watch` while it waits. If that raises, the statement is cancelled on the server."""

    @abstractmethod
    def close(self) -> None: ...
