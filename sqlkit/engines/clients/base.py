"""The interface of a client, and the sign-in code that all clients share."""

import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import requests

from sqlkit.errors import InputError
from sqlkit.project import Connection, Project
from sqlkit.project.access import local_user
from sqlkit.project.config_files import read_secret


@dataclass(frozen=True)
class Credentials:
    """A connection's settings, with the account that signs in."""

    name: str
    connection: Connection
    user: str
    ca_file: str | None
    password: str | None = field(repr=False)
    """The password, or with JWT the token."""


@dataclass(frozen=True)
class ClientRequest:
    sql: str
    kind: Literal["query", "command", "write"] = "query"
    """Only a query returns rows. A write is refused on a read-only connection."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """Session settings for this statement only. Only Trino and Presto take them."""
    source: str = "sqlkit"
    """The statement's label in Trino's and Presto's list of queries."""


@dataclass(frozen=True)
class ClientReply:
    names: Sequence[str] = ()
    types: Sequence[str] = ()
    """The engine's own names of the types."""
    rows: Sequence[Sequence[Any]] = ()


class Client(ABC):
    """An open connection to a server, for one thread. `RemoteEngine` creates and calls it.

    It raises its library's own errors, which `errors.explain_errors` turns into sqlkit's.
    """

    @abstractmethod
    def run(self, request: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        """Send a statement and wait. `watch` is polled; if it raises, the server cancels the statement."""

    @abstractmethod
    def close(self) -> None: ...


def read_credentials(project: Project, name: str, writing: bool) -> Credentials:
    """Return a connection's main account if `writing`, and else its reader's."""
    connection = project.connection(name)
    account = connection if writing else connection.reader or connection
    password = read_secret(account.password_secret, project.root) if account.password_secret else None
    if account.token_secret:
        password = read_secret(account.token_secret, project.root, "token_secret").strip()
        # Otherwise the HTTP library would refuse the header, and quote it.
        if not re.fullmatch(r"[\w.~+/=-]+", password, re.ASCII):
            raise InputError(f"the token_secret of {name} must hold only the token.", file="sqlkit.toml")
    ca_file = project.root / connection.ca_file if connection.ca_file else None
    if ca_file and not ca_file.is_file():
        raise InputError(f"the ca_file of {name}, {ca_file}, is not there.", file="sqlkit.toml")
    user = account.user or local_user()
    return Credentials(name, connection, user, str(ca_file) if ca_file else None, password)


def http_session(credentials: Credentials) -> requests.Session:
    """Return an HTTP session with the connection's sign-in and certificate settings."""
    connection, session = credentials.connection, requests.Session()
    # Only sqlkit.toml decides where a password goes and whom to trust: no proxy variable or .netrc.
    session.trust_env = False
    session.verify = credentials.ca_file or ssl.get_default_verify_paths().cafile or True
    if connection.sign_in == "kerberos":
        library = import_kerberos("requests_kerberos")
        session.auth = library.HTTPKerberosAuth(
            library.DISABLED, service=kerberos_service(credentials), force_preemptive=True, send_cbt=False
        )
    elif connection.sign_in == "jwt":
        session.headers["Authorization"] = f"Bearer {credentials.password}"
    elif credentials.password or connection.capabilities.hiveserver:
        # HiveServer2 wants some password even where it checks none.
        session.auth = (credentials.user.encode(), (credentials.password or "none").encode())  # type: ignore[assignment]
    return session


def url_scheme(credentials: Credentials) -> str:
    return "https" if credentials.connection.tls else "http"


def kerberos_service(credentials: Credentials) -> str:
    """Return the configured service name, or else the one that such a server usually has."""
    connection = credentials.connection
    if connection.capabilities.hiveserver:
        usual = "HTTP" if connection.transport == "http" else "hive"
    else:
        usual = "HTTP" if connection.engine == "presto" else connection.engine
    return connection.kerberos_service or usual


def import_kerberos(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            'Kerberos needs an extra: install sqlkit again with pip install ".[kerberos]".'
        ) from error
