"""What every link is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlkit.errors import InputError
from sqlkit.project import Connection, Project
from sqlkit.project.access import local_user
from sqlkit.project.config_files import read_secret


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


def read_credentials(project: Project, name: str, writing: bool) -> Credentials:
    """Return a connection's main account if `writing`, and else its reader's."""
    connection = project.connection(name)
    account = connection if writing else connection.reader or connection
    password = read_secret(account.password_secret, project.root) if account.password_secret else None
    ca_file = project.root / connection.ca_file if connection.ca_file else None
    if ca_file and not ca_file.is_file():
        raise InputError(f"the ca_file of {name}, {ca_file}, is not there.", file="sqlkit.toml")
    user = account.user or local_user()
    return Credentials(name, connection, user, str(ca_file) if ca_file else None, password)
