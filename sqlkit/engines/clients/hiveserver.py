"""HiveServer2 and the Spark Thrift Server, through PyHive."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from pyhive import exc, hive
from TCLIService import ttypes

from sqlkit.engines.clients.base import Client, ClientReply, ClientRequest, Credentials
from sqlkit.engines.clients.errors import Rejected
from sqlkit.engines.clients.transports import BinaryTransport, HttpTransport
from sqlkit.errors import Error

_STATE = ttypes.TOperationState
_AT_WORK = (_STATE.INITIALIZED_STATE, _STATE.PENDING_STATE, _STATE.RUNNING_STATE)
_FETCH_ROWS = 10_000
_LONGEST_PAUSE = 0.5


class HiveServerClient(Client):
    def __init__(self, credentials: Credentials, settings: Mapping[str, str]) -> None:
        connection = credentials.connection
        self._transport = (HttpTransport if connection.transport == "http" else BinaryTransport)(credentials)
        self._transport.wait_at_most(connection.connect_timeout)
        with _answers():
            self._session = hive.Connection(
                thrift_transport=self._transport, username=credentials.user, configuration=dict(settings)
            )
        self._transport.wait_at_most(connection.reply_timeout)
        self._credentials, self._in_step = credentials, True

    @property
    def session_id(self) -> bytes:
        handle = self._session.sessionHandle.sessionId
        return handle.guid + handle.secret

    def end_session(self, session_id: bytes) -> None:
        """Stop whatever another link's session still runs. One that has ended already is no error."""
        handle = ttypes.TSessionHandle(ttypes.THandleIdentifier(session_id[:16], session_id[16:]))
        self._session.client.CloseSession(ttypes.TCloseSessionReq(handle))

    def run(self, statement: ClientRequest, watch: Callable[[], None]) -> ClientReply:
        cursor = self._session.cursor(arraysize=_FETCH_ROWS)
        try:
            with _answers():
                # With no parameters, PyHive leaves a % alone.
                cursor.execute(statement.sql, async_=True)
                _wait(cursor, watch)
                return self._fetch(cursor, watch) if statement.kind == "query" else ClientReply()
        except (Rejected, Error):
            raise
        except BaseException:
            self._in_step = False
            raise
        finally:
            # Closing a statement cancels it, if it still runs.
            if self._in_step:
                with suppress(exc.Error):
                    cursor.close()

    def close(self) -> None:
        try:
            if self._in_step:
                self._transport.wait_at_most(self._credentials.connection.connect_timeout)
                self._session.close()
        finally:
            self._transport.close()

    def _fetch(self, cursor: hive.Cursor, watch: Callable[[], None]) -> ClientReply:
        # PyHive's description leaves out a decimal's digits.
        request = ttypes.TGetResultSetMetadataReq(cursor._operationHandle)
        columns = self._session.client.GetResultSetMetadata(request).schema.columns
        rows: list[Any] = []
        while more := cursor.fetchmany(_FETCH_ROWS):
            rows += more
            watch()
        return ClientReply([column.columnName for column in columns], [_type_of(c) for c in columns], rows)


def _wait(cursor: hive.Cursor, watch: Callable[[], None]) -> None:
    start = time.monotonic()
    while (status := cursor.poll(get_progress_update=False)).operationState in _AT_WORK:
        watch()
        time.sleep(min((time.monotonic() - start) / 20, _LONGEST_PAUSE))
    if status.operationState != _STATE.FINISHED_STATE:
        raise Rejected(status.errorMessage or "The statement was stopped on the server.")


def _type_of(column: Any) -> str:
    entry = column.typeDesc.types[0].primitiveEntry
    name = ttypes.TTypeId._VALUES_TO_NAMES.get(entry.type, "") if entry else ""
    if name == "DECIMAL_TYPE":
        digits = entry.typeQualifiers.qualifiers
        return f"decimal({digits['precision'].i32Value},{digits['scale'].i32Value})"
    return name.removesuffix("_TYPE").lower()


@contextmanager
def _answers() -> Iterator[None]:
    try:
        yield
    except exc.OperationalError as error:
        status = error.args[0].status
        raise Rejected(status.errorMessage or "".join((status.infoMessages or [])[:1])) from None
