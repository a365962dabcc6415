"""The client libraries' errors, as sentences that say what to do."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from sqlkit.engines.base import ConnectError, DataError, MissingError
from sqlkit.engines.clients.base import Credentials
from sqlkit.errors import EngineError, Error
from sqlkit.project.redaction import redact_message

_LIBRARIES = ("thrift", "pyhive", "trino", "requests", "urllib3", "puresasl", "kerberos", "requests_kerberos")
_MISSING = re.compile(
    r"Table not found|Database does not exist|(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND"
    r"|Table or view not found|(Table|Schema) \S+ (does not exist|not found)"
)
_BAD_VALUE = re.compile(r"CAST_INVALID_INPUT|_OVERFLOW|INVALID_CAST_ARGUMENT|OUT_OF_RANGE|DIVI\w+_BY_ZERO")
_LONGEST_MESSAGE = 700


class Rejected(Exception):
    """The engine's own answer to a statement."""


@contextmanager
def worded(credentials: Credentials, opening: bool) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Rejected as error:
        message = _without_password(_shortened(str(error)), credentials)
        if opening:
            raise ConnectError(
                f"{credentials.name} refused a session for {credentials.user}: {message}."
            ) from None
        kind = (
            MissingError
            if _MISSING.search(message)
            else DataError
            if _BAD_VALUE.search(message)
            else EngineError
        )
        raise kind(f"{message if kind is MissingError else redact_message(message, str(error))}.") from None
    except Exception as error:
        # Whatever a stranger on that port answers, a client stumbles over it in its own way.
        if not (opening or isinstance(error, OSError | EOFError) or _is_of_a_library(error)):
            raise
        raise ConnectError(_without_password(_explain(error, credentials, opening), credentials)) from None


def _explain(error: Exception, credentials: Credentials, opening: bool) -> str:
    connection, causes = credentials.connection, list(_causes(error))
    where, text = f"{credentials.name} ({connection.address})", _shortened(str(causes[-1]) or str(error))
    said = " ".join(map(str, causes))

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if caused_by(ssl.SSLCertVerificationError):
        reason = next(c.verify_message for c in causes if isinstance(c, ssl.SSLCertVerificationError))
        return f"The certificate of {where} is not trusted ({reason}). Check host and ca_file."
    if caused_by(socket.gaierror):
        return f"{where} is unreachable: no host has that name."
    if caused_by(ConnectionRefusedError):
        return f"{where} is unreachable: the connection was refused, so nothing listens on that port."
    if caused_by(TimeoutError):
        setting = "connect_timeout" if opening else "reply_timeout"
        return f"{where} did not answer within {getattr(connection, setting):g} s ({setting})."
    if not opening:
        return f"The link to {where} was lost ({text})."
    if re.search(r"Bad status|\b40[13]\b|Could not start SASL", said):
        return f"{where} refused the sign-in of {credentials.user} with auth = {connection.sign_in} ({text})."
    if connection.sign_in == "kerberos" and re.search("GSS|Kerberos|kerberos", said):
        return f"No Kerberos ticket for {where} ({text}). Run kinit; check kerberos_service."
    if any(isinstance(cause, OSError) and "unreachable" in str(cause) for cause in causes):
        return f"{where} is unreachable: there is no route to it."
    return f"{where} does not speak as {connection.engine} ({text}). Check engine, port, transport and tls."


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        yield cause
        cause = getattr(cause, "inner", None) or cause.__cause__ or cause.__context__


def _is_of_a_library(error: Exception) -> bool:
    return type(error).__module__.split(".")[0] in _LIBRARIES


def _shortened(message: str) -> str:
    """Without Java's class names, stack and query plan."""
    message = re.split(r"\n\s+at |\n\s*== SQL|\nDriver stacktrace|;\s*\n", message)[0]
    message = re.sub(r"[\x00-\x08\x0e-\x1f\ufffd]", "", message)
    message = re.sub(r"(?:[a-z]\w*\.){2,}\w+(?:Exception|Error): ", "", message)
    message = re.sub(r"^(Error (while|running) [\w ]+: |FAILED: )+", "", " ".join(message.split()))
    message = re.sub(r"^(\[[A-Z_.]+\] )\1", r"\1", message).rstrip(".")
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]} …"


def _without_password(message: str, credentials: Credentials) -> str:
    return message.replace(credentials.password, "***") if credentials.password else message
