"""Turn the client libraries' errors into messages that say what to do."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from sqlkit.engines.base import ConnectError, DataError, MissingError, SignInError
from sqlkit.engines.clients.base import Credentials
from sqlkit.errors import EngineError, Error
from sqlkit.project.redaction import redact_message

_LIBRARIES = ("thrift", "pyhive", "trino", "requests", "urllib3", "puresasl", "kerberos", "requests_kerberos")
_MISSING = re.compile(
    r"Table not found|Database does not exist|(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND"
    r"|Table or view not found|(Table|Schema) \S+ (does not exist|not found)"
)
_BAD_VALUE = re.compile(r"CAST_INVALID_INPUT|_OVERFLOW|INVALID_CAST_ARGUMENT|OUT_OF_RANGE|DIVI\w+_BY_ZERO")
_MAX_MESSAGE_LENGTH = 700


class RejectedError(Exception):
    """The server rejected a statement or a session. The text is the server's own."""


@contextmanager
def explain_errors(credentials: Credentials, opening: bool) -> Iterator[None]:
    """Turn the errors of a client into sqlkit's. `opening` says that the block connects and signs in."""
    # The library's error is never kept as the cause: its text could hold the password or a secret setting.
    try:
        yield
    except Error:
        raise
    except RejectedError as error:
        message = _without_password(_shorten(str(error)), credentials)
        if opening:
            raise ConnectError(
                f"{credentials.name} refused a session for {credentials.user}: {message}."
            ) from None
        if _MISSING.search(message):
            raise MissingError(f"{message}.") from None
        kind = DataError if _BAD_VALUE.search(message) else EngineError
        raise kind(f"{redact_message(message, str(error))}.") from None
    except Exception as error:
        # If another kind of server listens on the port, a client can fail with any exception.
        if not (opening or isinstance(error, OSError | EOFError) or _is_from_library(error)):
            raise
        raise _connect_error(error, credentials, opening) from None


def _connect_error(error: Exception, credentials: Credentials, opening: bool) -> ConnectError:
    connection, causes = credentials.connection, list(_causes(error))
    where, text = f"{credentials.name} ({connection.address})", _shorten(str(causes[-1]) or str(error))
    all_text, kind = " ".join(map(str, causes)), ConnectError

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if caused_by(ssl.SSLCertVerificationError):
        reason = next(c.verify_message for c in causes if isinstance(c, ssl.SSLCertVerificationError))
        message = f"The certificate of {where} is not trusted ({reason}). Check host and ca_file."
    elif caused_by(socket.gaierror):
        message = f"{where} is unreachable: no host has that name."
    elif caused_by(ConnectionRefusedError):
        message = f"{where} is unreachable: the connection was refused, so nothing listens on that port."
    elif caused_by(TimeoutError):
        setting = "connect_timeout" if opening else "reply_timeout"
        message = f"{where} did not answer within {getattr(connection, setting):g} s ({setting})."
    elif not opening:
        message = f"The connection to {where} was lost ({text})."
    elif re.search(r"Bad status|\b40[13]\b|Could not start SASL", all_text):
        kind = SignInError
        message = (
            f"{where} refused the sign-in of {credentials.user} with auth = {connection.sign_in} ({text})."
        )
    elif connection.sign_in == "kerberos" and re.search("GSS|Kerberos|kerberos", all_text):
        message = f"No Kerberos ticket for {where} ({text}). Run kinit; check kerberos_service."
    elif any(isinstance(cause, OSError) and "unreachable" in str(cause) for cause in causes):
        message = f"{where} is unreachable: there is no route to it."
    else:
        advice = "Check engine, port, transport and tls."
        if connection.capabilities.hiveserver and connection.transport != "http":
            advice += ' A server set to NOSASL needs auth = "nosasl", and no other server takes it.'
        message = f"{where} does not answer like {connection.engine} ({text}). {advice}"
    return kind(_without_password(message, credentials))


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        yield cause
        cause = getattr(cause, "inner", None) or cause.__cause__ or cause.__context__


def _is_from_library(error: Exception) -> bool:
    return type(error).__module__.split(".")[0] in _LIBRARIES


def _shorten(message: str) -> str:
    """Remove Java's class names, stack trace and query plan from a server's message."""
    message = re.split(r"\n\s+at |\n\s*== SQL|\nDriver stacktrace|;\s*\n", message)[0]
    message = re.sub(r"[\x00-\x08\x0e-\x1f\ufffd]", "", message)
    message = re.sub(r"(?:[a-z]\w*\.){2,}\w+(?:Exception|Error): ", "", message)
    message = re.sub(r"^(Error (while|running) [\w ]+: |FAILED: )+", "", " ".join(message.split()))
    message = re.sub(r"^(\[[A-Z_.]+\] )\1", r"\1", message).rstrip(".")
    return message if len(message) <= _MAX_MESSAGE_LENGTH else f"{message[:_MAX_MESSAGE_LENGTH]} …"


def _without_password(message: str, credentials: Credentials) -> str:
    return message.replace(credentials.password, "***") if credentials.password else message
