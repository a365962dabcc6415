"""The clients for Trino (its own library) and Presto (PyHive). Each statement is a separate HTTP request."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from urllib.parse import quote

from sqlkit.engines.clients.base import (
    Client,
    ClientReply,
    ClientRequest,
    Credentials,
    http_session,
    url_scheme,
)
from sqlkit.engines.clients.errors import RejectedError
from sqlkit.engines.clients.retries import RetryingAdapter
from sqlkit.errors import Error


class _CoordinatorClient(Client):
    def __init__(self, credentials: Credentials, settings: Mapping[str, str]) -> None:
        self._credentials, self._settings = credentials, settings
        self._session = http_session(credentials)
        self._retries = RetryingAdapter(credentials)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, self._retries)
        # HTTP has no session to open. A first query shows whether the server can be reached at all.
        self.run(ClientRequest("SELECT 1"), lambda: None)
        self._retries.timeout_setting = "reply_timeout"

    def run(self, request: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        self._retries.may_resend, self._retries.watch = request.kind == "query", watch
        return self._run(request, watch)

    def close(self) -> None:
        self._session.close()

    @property
    def _seconds(self) -> float:
        return getattr(self._credentials.connection, self._retries.timeout_setting)

    @abstractmethod
    def _run(self, request: ClientRequest, watch: Callable[[], None]) -> ClientReply: ...


class TrinoClient(_CoordinatorClient):
    def _run(self, request: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        from trino import dbapi, exceptions

        connection = self._credentials.connection
        # The client keeps a statement's settings among the session's headers.
        self._session.headers.pop("X-Trino-Session", None)
        client = dbapi.Connection(
            f"{url_scheme(self._credentials)}://{connection.address}",
            user=self._credentials.user,
            source=request.source,
            catalog=connection.catalog,
            session_properties={**self._settings, **request.settings},
            http_session=self._session,
            # Its own retries would send a write twice.
            max_attempts=1,
            request_timeout=(connection.connect_timeout, self._seconds),
            legacy_primitive_types=True,
            timezone=connection.timezone,
        )
        cursor = client.cursor(stats_callback=lambda stats: watch())
        try:
            rows = cursor.execute(request.sql).fetchall()
        except exceptions.TrinoQueryError as error:
            raise RejectedError(f"{error.message} ({error.error_name})") from error
        except Error:
            with suppress(exceptions.Error, exceptions.HttpError, Error):
                cursor.cancel()
            raise
        columns = cursor.description or []
        return ClientReply(
            [column.name for column in columns], [column.type_code for column in columns], rows
        )


class PrestoClient(_CoordinatorClient):
    def _run(self, request: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        from pyhive import exc, presto

        connection = self._credentials.connection
        host, _, port = connection.address.rpartition(":")
        settings = {name: quote(value) for name, value in {**self._settings, **request.settings}.items()}
        cursor = presto.Cursor(
            host,
            port,
            self._credentials.user,
            catalog=connection.catalog,
            poll_interval=0,
            source=request.source,
            session_props=settings,
            protocol=url_scheme(self._credentials),
            requests_session=self._session,
            requests_kwargs={"timeout": (connection.connect_timeout, self._seconds)},
        )
        with closing(cursor):
            try:
                cursor.execute(request.sql)
                # An INSERT whose result is not fetched writes nothing.
                while cursor.poll():
                    watch()
            except exc.OperationalError:
                raise
            except exc.DatabaseError as error:
                [failure] = error.args
                raise RejectedError(f"{failure.get('message')} ({failure.get('errorName')})") from error
            except Error:
                with suppress(exc.Error, OSError, Error):
                    if cursor._nextUri:
                        cursor.cancel()
                raise
            columns = cursor.description or []
            return ClientReply([c[0] for c in columns], [c[1] for c in columns], cursor.fetchall())
