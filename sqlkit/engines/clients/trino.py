"""Trino through its own client, and Presto through PyHive. Each statement is a request of its own."""

from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from urllib.parse import quote

from sqlkit.engines.clients.base import Client, ClientReply, ClientRequest, Credentials
from sqlkit.engines.clients.errors import Rejected
from sqlkit.engines.clients.http import scheme, web_session
from sqlkit.errors import Error


class _CoordinatorClient(Client):
    def __init__(self, credentials: Credentials, settings: Mapping[str, str]) -> None:
        self._credentials, self._settings = credentials, settings
        self._session = web_session(credentials)
        # Nothing else tells a server that is not there from one that went away.
        self._seconds = credentials.connection.connect_timeout
        self.run(ClientRequest("SELECT 1"), lambda: None)
        self._seconds = credentials.connection.reply_timeout

    def close(self) -> None:
        self._session.close()


class TrinoClient(_CoordinatorClient):
    def run(self, statement: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        from trino import dbapi, exceptions

        connection = self._credentials.connection
        # The client keeps a statement's settings among the session's headers.
        self._session.headers.pop("X-Trino-Session", None)
        client = dbapi.Connection(
            f"{scheme(self._credentials)}://{connection.address}",
            user=self._credentials.user,
            source=statement.source,
            catalog=connection.catalog,
            session_properties={**self._settings, **statement.settings},
            http_session=self._session,
            # A second attempt could insert rows twice.
            max_attempts=1,
            request_timeout=(connection.connect_timeout, self._seconds),
            legacy_primitive_types=True,
            timezone=connection.timezone,
        )
        cursor = client.cursor(stats_callback=lambda stats: watch())
        try:
            rows = cursor.execute(statement.sql).fetchall()
        except exceptions.TrinoQueryError as error:
            raise Rejected(f"{error.message} ({error.error_name})") from None
        except Error:
            with suppress(exceptions.Error, exceptions.HttpError):
                cursor.cancel()
            raise
        columns = cursor.description or []
        return ClientReply(
            [column.name for column in columns], [column.type_code for column in columns], rows
        )


class PrestoClient(_CoordinatorClient):
    def run(self, statement: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        from pyhive import exc, presto

        connection = self._credentials.connection
        host, _, port = connection.address.rpartition(":")
        settings = {name: quote(value) for name, value in {**self._settings, **statement.settings}.items()}
        cursor = presto.Cursor(
            host,
            port,
            self._credentials.user,
            catalog=connection.catalog,
            poll_interval=0,
            source=statement.source,
            session_props=settings,
            protocol=scheme(self._credentials),
            requests_session=self._session,
            requests_kwargs={"timeout": (connection.connect_timeout, self._seconds)},
        )
        with closing(cursor):
            try:
                cursor.execute(statement.sql)
                # An INSERT whose result is not fetched writes nothing.
                while cursor.poll():
                    watch()
            except exc.OperationalError:
                raise
            except exc.DatabaseError as error:
                [found] = error.args
                raise Rejected(f"{found.get('message')} ({found.get('errorName')})") from None
            except Error:
                with suppress(exc.Error, OSError):
                    cursor.cancel()
                raise
            columns = cursor.description or []
            return ClientReply([c[0] for c in columns], [c[1] for c in columns], cursor.fetchall())
