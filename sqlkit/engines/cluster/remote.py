"""Send statements to a server: open and close the client, fill in `.sql` templates, and enforce timeouts."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from typing import Any, ClassVar

from sqlglot import exp

from sqlkit.engines.base import ConnectError, Engine, SignInError
from sqlkit.engines.clients.base import Client, ClientReply, ClientRequest, read_credentials
from sqlkit.engines.clients.errors import explain_errors
from sqlkit.errors import EngineError, Error, RefusedError
from sqlkit.project import Project
from sqlkit.sql.files.sql_file import named_statements

Nodes = exp.Expr | Sequence[exp.Expr]


def read_statements(*files: str) -> dict[str, str]:
    """Return the named statements of these `.sql` files. A later file overrides an earlier one."""
    return {k: v for file in files for k, v in named_statements(Path(__file__).with_name(file)).items()}


class RemoteEngine(Engine):
    """The connection handling of `Cluster`. Every statement goes through `_send`."""

    _STATEMENTS: ClassVar[Mapping[str, str]]

    def __init__(self, project: Project, name: str, writing: bool) -> None:
        super().__init__(project, name, writing)
        self._credentials = read_credentials(project, name, writing)
        self._writing = writing and not self._credentials.connection.read_only
        self._client: Client | None = None
        self._session_depth = 0
        self._parent: RemoteEngine | None = None
        self._script: list[str] | None = None
        """While `replace_sql` builds a script, writes are appended here and are not sent."""

    @abstractmethod
    def _connect(self) -> Client: ...

    @contextmanager
    def session(self) -> Iterator[None]:
        if self._parent and not self._session_depth:
            self._take_session(self._parent)
        self._session_depth += 1
        try:
            yield
        finally:
            self._session_depth -= 1
            if not self._session_depth:
                if self._parent and self._parent._session_depth and not self._parent._client:
                    self._parent._take_session(self)
                self._disconnect()

    def share_session(self, parent: Engine) -> None:
        if isinstance(parent, RemoteEngine) and parent._credentials == self._credentials:
            self._parent = parent

    def _take_session(self, other: Any) -> None:
        """Move the client over from an engine of the same class, so that only one thread ever has it."""
        self._client, other._client = other._client, None

    def _interrupt(self) -> None:
        """Do nothing: `_send` polls for a cancel while it waits."""

    def _sql(self, name: str, /, **nodes: Nodes) -> str:
        """Return a statement of this engine's `.sql` file, with a rendered tree for each `$name`."""
        rendered = {
            key: ", ".join(map(self.render, [value] if isinstance(value, exp.Expr) else value))
            for key, value in nodes.items()
        }
        return Template(self._STATEMENTS[name]).substitute(rendered).rstrip(";")

    def _send_named(self, name: str, /, **nodes: Nodes) -> ClientReply:
        return self._send(ClientRequest(self._sql(name, **nodes)))

    def _write(self, name: str, /, **nodes: Nodes) -> None:
        if self._script is None:
            self._send(ClientRequest(self._sql(name, **nodes), "write"))
        else:
            self._script.append(self._sql(name, **nodes))

    def _send(self, request: ClientRequest) -> ClientReply:
        if request.kind == "write" and not self._writing:
            raise RefusedError(f"The connection {self._name} is read-only.")
        start, limit = time.monotonic(), self._credentials.connection.query_timeout

        def watch() -> None:
            self.stop_if_cancelled()
            if limit and not self._shielded and time.monotonic() - start > limit:
                raise EngineError(f"A statement was cancelled after {limit:g} s (query_timeout).")

        with self.session(), self._statement(request.sql), self._open_client() as client:
            return client.run(request, watch)

    @contextmanager
    def _open_client(self) -> Iterator[Any]:
        """Yield the client, connecting if needed. After a lost connection, the next call connects again."""
        with explain_errors(self._credentials, opening=True):
            client = self._client = self._client or self._connect()
        try:
            with explain_errors(self._credentials, opening=False):
                yield client
        except BaseException as error:
            # After an unexpected error, half of a reply may still be unread.
            if isinstance(error, ConnectError) or not isinstance(error, Error):
                self._disconnect()
            raise

    def _reconnect(self) -> None:
        """Open a new connection, retrying for up to `connect_timeout`."""
        self._disconnect()
        deadline = time.monotonic() + self._credentials.connection.connect_timeout
        while True:
            try:
                with self._open_client():
                    return
            except ConnectError as error:
                # Trying a wrong password again and again could lock the account.
                if time.monotonic() > deadline or isinstance(error, SignInError):
                    raise
                time.sleep(1)

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        with suppress(Error), explain_errors(self._credentials, opening=False):
            if client:
                client.close()
