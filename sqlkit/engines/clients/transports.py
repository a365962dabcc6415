"""Thrift transports for PyHive. Its own have no timeout, and check no certificate."""

import io
import logging
import ssl
import struct

from puresasl.client import SASLClient
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TBufferedTransport, TTransportBase
from thrift_sasl import TSaslClientTransport

from sqlkit.engines.clients.base import (
    Credentials,
    http_session,
    import_kerberos,
    kerberos_service,
    url_scheme,
)

# Thrift logs, with a traceback, each failure that it also raises.
logging.getLogger("thrift").setLevel(logging.CRITICAL)


def new_transport(credentials: Credentials) -> "HttpTransport | NoSaslTransport | SaslTransport":
    if credentials.connection.transport == "http":
        return HttpTransport(credentials)
    return (NoSaslTransport if credentials.connection.sign_in == "nosasl" else SaslTransport)(credentials)


class _SocketOwner:
    """The socket of a binary transport."""

    def __init__(self, credentials: Credentials) -> None:
        connection = credentials.connection
        address = (connection.host, connection.server_port)
        if connection.tls:
            context = ssl.create_default_context(cafile=credentials.ca_file)
            self._socket = TSSLSocket(*address, ssl_context=context, socket_keepalive=True)
        else:
            self._socket = TSocket(*address, socket_keepalive=True)

    def set_timeout(self, seconds: float) -> None:
        self._socket.setTimeout(seconds * 1000)

    def close(self) -> None:
        if self._socket.handle:
            self._socket.handle.close()


class NoSaslTransport(_SocketOwner, TBufferedTransport):
    def __init__(self, credentials: Credentials) -> None:
        _SocketOwner.__init__(self, credentials)
        TBufferedTransport.__init__(self, self._socket)


class SaslTransport(_SocketOwner, TSaslClientTransport):
    def __init__(self, credentials: Credentials) -> None:
        _SocketOwner.__init__(self, credentials)
        connection = credentials.connection
        if connection.sign_in == "kerberos":
            import_kerberos("kerberos")
            mechanism, options = "GSSAPI", {"service": kerberos_service(credentials)}
        else:
            mechanism, options = (
                "PLAIN",
                {"username": credentials.user, "password": credentials.password or "none"},
            )
        client = SASLClient(connection.host, mechanism=mechanism, **options)
        TSaslClientTransport.__init__(self, lambda: _SaslAdapter(client), mechanism, self._socket)


class _SaslAdapter:
    """Adapts pure-sasl to thrift_sasl. PyHive's own adapter mixes up encrypting and decrypting."""

    def __init__(self, client: SASLClient) -> None:
        self._client = client

    def start(self, mechanism: str) -> tuple[bool, str, bytes]:
        return True, mechanism, self._client.process() or b""

    def step(self, challenge: bytes) -> tuple[bool, bytes]:
        return True, self._client.process(challenge or b"") or b""

    def encode(self, plain: bytes) -> tuple[bool, bytes]:
        wrapped = self._client.wrap(plain)
        return True, plain if wrapped == plain else struct.pack(">I", len(wrapped)) + wrapped

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        return True, self._client.unwrap(frame[4:])


class HttpTransport(TTransportBase):
    def __init__(self, credentials: Credentials) -> None:
        connection = credentials.connection
        self._url = f"{url_scheme(credentials)}://{connection.address}/{connection.http_path.strip('/')}"
        self._session = http_session(credentials)
        self._session.headers["Content-Type"] = "application/x-thrift"
        self._request, self._reply = io.BytesIO(), io.BytesIO()
        self._seconds = connection.connect_timeout

    def set_timeout(self, seconds: float) -> None:
        self._seconds = seconds

    def open(self) -> None:
        """Do nothing: each request connects by itself."""

    def close(self) -> None:
        self._session.close()

    def write(self, data: bytes) -> None:
        self._request.write(data)

    def flush(self) -> None:
        body, self._request = self._request.getvalue(), io.BytesIO()
        response = self._session.post(self._url, body, timeout=self._seconds, allow_redirects=False)
        response.raise_for_status()
        self._reply = io.BytesIO(response.content)

    def read(self, size: int) -> bytes:
        return self._reply.read(size)
