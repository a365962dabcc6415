"""MySQL and MariaDB as a source. Rows arrive one by one, in the server's own spelling."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE

from sqlkit.errors import CancelledError, EngineError, InputError
from sqlkit.project.config_files import read_secret
from sqlkit.project.settings import SourceSettings
from sqlkit.readers.databases.base import Kind, SourceDatabase
from sqlkit.sql.files.sql_file import named_statements

_STATEMENTS = named_statements(Path(__file__).with_suffix(".sql"))
_KINDS: dict[int, Kind] = {
    FIELD_TYPE.DATE: "time",
    FIELD_TYPE.DATETIME: "time",
    FIELD_TYPE.TIMESTAMP: "time",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.BIT: "bits",
}
_LOST = (pymysql.constants.CR.CR_SERVER_LOST, pymysql.constants.CR.CR_SERVER_GONE_ERROR)
_POLL_SECONDS = 0.1


@contextmanager
def opened(
    name: str, source: SourceSettings, root: Path, cancelled: Callable[[], bool]
) -> Iterator[SourceDatabase]:
    link, where = _link(source, root), f"The source {name} ({source.address})"
    signed_in, deadline = False, time.monotonic() + source.connect_timeout

    def overdue() -> bool:
        return not signed_in and time.monotonic() > deadline

    try:
        with ExitStack() as stack:
            wire = stack.enter_context(
                socket.create_connection((source.host, source.port), source.connect_timeout)
            )
            stack.enter_context(_cut_when(lambda: cancelled() or overdue(), wire))
            stack.callback(_hang_up, link)
            link.connect(wire)
            signed_in = True
            cursor = link.cursor(pymysql.cursors.SSCursor)
            # Left to itself, a cursor reads all its remaining rows before it goes.
            stack.callback(setattr, cursor, "connection", None)
            if source.time_zone:
                cursor.execute(_STATEMENTS["time_zone"], [source.time_zone])
            for statement in ("configure", "isolate", "begin"):
                cursor.execute(_STATEMENTS[statement])
            yield SourceDatabase(cursor, "mysql", _KINDS)
    except Exception as error:
        # Once signed in, any other error is the caller's own.
        if signed_in and not isinstance(error, pymysql.MySQLError):
            raise
        if cancelled():
            raise CancelledError("Cancelled.") from None
        cause = TimeoutError() if overdue() else error
        raise EngineError(f"{where} {_explain(cause, source, signed_in)}") from None


def _link(source: SourceSettings, root: Path) -> Any:
    try:
        trusted = source.ca_file and root / Path(source.ca_file).expanduser()
        context = ssl.create_default_context(cafile=trusted) if source.tls else None
    except OSError as error:
        raise InputError(f"The ca_file {source.ca_file} cannot be read: {error.strerror}.") from None
    return pymysql.Connection(
        host=source.host,
        port=source.port,
        user=source.user,
        # Given as text, it would be sent in Latin-1.
        password=read_secret(source.password_secret, root).encode() if source.password_secret else b"",
        database=source.database,
        charset="utf8mb4",
        conv=pymysql.converters.encoders,
        ssl=context,
        read_timeout=source.reply_timeout,
        write_timeout=source.reply_timeout,
        defer_connect=True,
    )


@contextmanager
def _cut_when(due: Callable[[], bool], wire: socket.socket) -> Iterator[None]:
    """Nothing else wakes a thread that waits for the server."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if due():
                with suppress(OSError):
                    twin.shutdown(socket.SHUT_RDWR)

    # TLS takes the socket over, and leaves this twin usable.
    with wire.dup() as twin:
        watcher = threading.Thread(target=watch, name="sqlkit source watch", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


def _hang_up(link: Any) -> None:
    if link._result:
        # PyMySQL has no other way to give up a result.
        link._result.unbuffered_active = False
    link.close()


def _explain(error: Exception, source: SourceSettings, signed_in: bool) -> str:
    cause = error.__context__ if isinstance(error.__context__, OSError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({cause.verify_message}). Check host and ca_file."
    if isinstance(cause, TimeoutError):
        setting = "reply_timeout" if signed_in else "connect_timeout"
        return f"did not answer within {getattr(source, setting):g} s ({setting})."
    if isinstance(error, OSError):
        return f"is unreachable: {error.strerror}."
    code, said = error.args if isinstance(error, pymysql.MySQLError) and len(error.args) == 2 else (0, "")
    if signed_in and (code in _LOST or not said):
        return "was lost before all rows had come."
    if said and code not in _LOST:
        return f"{'stopped the query' if signed_in else 'refused the sign-in'}: {said.rstrip('.')}."
    return "does not speak as MySQL. Check host, port and tls."
