"""MySQL and MariaDB as a source. Rows are streamed, with each value as the text that the server sends."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import ER, FIELD_TYPE

from sqlkit.errors import CancelledError, EngineError, InputError
from sqlkit.project.config_files import read_secret
from sqlkit.project.settings import SourceSettings
from sqlkit.readers.databases.base import ColumnKind, SourceDatabase
from sqlkit.sql.files.sql_file import named_statements

_STATEMENTS = named_statements(Path(__file__).with_suffix(".sql"))
_KINDS: dict[int, ColumnKind] = {
    FIELD_TYPE.DATE: "time",
    FIELD_TYPE.DATETIME: "time",
    FIELD_TYPE.TIMESTAMP: "time",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.BIT: "bits",
}
_CONNECTION_LOST = (pymysql.constants.CR.CR_SERVER_LOST, pymysql.constants.CR.CR_SERVER_GONE_ERROR)
_POLL_SECONDS = 0.1


@contextmanager
def connect(
    name: str, source: SourceSettings, root: Path, cancelled: Callable[[], bool]
) -> Iterator[SourceDatabase]:
    connection, where = _new_connection(source, root), f"The source {name} ({source.address})"
    signed_in, deadline = False, time.monotonic() + source.connect_timeout

    def overdue() -> bool:
        return not signed_in and time.monotonic() > deadline

    try:
        with ExitStack() as stack:
            sock = stack.enter_context(
                socket.create_connection((source.host, source.port), source.connect_timeout)
            )
            stack.enter_context(_disconnect_when(lambda: cancelled() or overdue(), sock))
            stack.callback(_close, connection)
            connection.connect(sock)
            signed_in = True
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            # Otherwise the cursor would read all its remaining rows when it is closed.
            stack.callback(setattr, cursor, "connection", None)
            if source.time_zone:
                cursor.execute(_STATEMENTS["time_zone"], [source.time_zone])
            _lift_time_limit(cursor)
            for statement in ("configure", "isolate", "begin"):
                cursor.execute(_STATEMENTS[statement])
            yield SourceDatabase(cursor, "mysql", _KINDS)
    except Exception as error:
        # Once signed in, any other error comes from the caller's block.
        if signed_in and not isinstance(error, pymysql.MySQLError):
            raise
        if cancelled():
            raise CancelledError("Cancelled.") from error
        cause = TimeoutError() if overdue() else error
        raise EngineError(f"{where} {_explain(cause, source, signed_in)}") from error


def _new_connection(source: SourceSettings, root: Path) -> Any:
    try:
        trusted = source.ca_file and root / Path(source.ca_file).expanduser()
        context = ssl.create_default_context(cafile=trusted) if source.tls else None
    except OSError as error:
        raise InputError(f"The ca_file {source.ca_file} cannot be read: {error.strerror}.") from error
    return pymysql.Connection(
        host=source.host,
        port=source.port,
        user=source.user,
        # PyMySQL would send a str in Latin-1.
        password=read_secret(source.password_secret, root).encode() if source.password_secret else b"",
        database=source.database,
        charset="utf8mb4",
        conv=pymysql.converters.encoders,
        ssl=context,
        read_timeout=source.reply_timeout,
        write_timeout=source.reply_timeout,
        defer_connect=True,
    )


def _lift_time_limit(cursor: Any) -> None:
    # A proxy may report any version, and old servers have neither setting. So both are tried.
    for statement in ("no_time_limit", "no_time_limit_mariadb"):
        try:
            cursor.execute(_STATEMENTS[statement])
            return
        except pymysql.MySQLError as error:
            if error.args[:1] != (ER.UNKNOWN_SYSTEM_VARIABLE,):
                raise


@contextmanager
def _disconnect_when(should_disconnect: Callable[[], bool], sock: socket.socket) -> Iterator[None]:
    """Shut the socket down once `should_disconnect` is true. Nothing else wakes a thread that waits on it."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if should_disconnect():
                with suppress(OSError):
                    duplicate.shutdown(socket.SHUT_RDWR)

    # TLS takes the socket over, and leaves this duplicate usable.
    with sock.dup() as duplicate:
        watcher = threading.Thread(target=watch, name="sqlkit source watch", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


def _close(connection: Any) -> None:
    if connection._result:
        # PyMySQL has no other way to abandon a result.
        connection._result.unbuffered_active = False
    connection.close()


def _explain(error: Exception, source: SourceSettings, signed_in: bool) -> str:
    cause = error.__context__ if isinstance(error.__context__, OSError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({cause.verify_message}). Check host and ca_file."
    if isinstance(cause, TimeoutError):
        setting = "reply_timeout" if signed_in else "connect_timeout"
        return f"did not answer within {getattr(source, setting):g} s ({setting})."
    if isinstance(error, OSError):
        return f"is unreachable: {error.strerror}."
    code, message = error.args if isinstance(error, pymysql.MySQLError) and len(error.args) == 2 else (0, "")
    if signed_in and (code in _CONNECTION_LOST or not message):
        return "was lost before all rows had arrived."
    if message and code not in _CONNECTION_LOST:
        return f"{'stopped the query' if signed_in else 'refused the sign-in'}: {message.rstrip('.')}."
    return "does not answer like MySQL. Check host, port and tls."
