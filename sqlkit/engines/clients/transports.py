"""Thrift transports for PyHive, whose own have no timeout and check no certificate."""

import io
import logging
import ssl
import struct

from puresasl.client import SASLClient
from thrift.transport.TSocket import TSocket
from thrift.transport.TSSLSocket import TSSLSocket
from thrift.transport.TTransport import TTransportBase
from thrift_sasl import TSaslClientTransport

from sqlkit.engines.clients.base import Credentials
from sqlkit.engines.clients.http import kerberos_library, kerberos_service, scheme, web_session

# Thrift logs, with a traceback, each failure that it also raises.
logging.getLogger("thrift").setLevel(logging.CRITICAL)


class BinaryTransport(TSaslClientTransport):
    def __init__(self, credentials: Credentials) -> None:
        connection = credentials.connection
        place = (connection.host, connection.server_port)
        if connection.tls:
            context = ssl.create_default_context(cafile=credentials.ca_file)
            self._socket = TSSLSocket(*place, ssl_context=context, socket_keepalive=True)
        else:
            self._socket = TSocket(*place, socket_keepalive=True)
        if connection.sign_in == "kerberos":
            kerberos_library("kerberos")
            mechanism, options = "GSSAPI", {"service": kerberos_service(credentials)}
        else:
            mechanism, options = (
                "PLAIN",
                {"username": credentials.user, "password": credentials.password or "none"},
            )
        client = SASLClient(connection.host, mechanism=mechanism, **options)
        super().__init__(lambda: _Sasl(client), mechanism, self._socket)

    def wait_at_most(self, seconds: float) -> None:
        self._socket.setTimeout(seconds * 1000)

    def close(self) -> None:
        if self._socket.handle:
            self._socket.handle.close()


class _Sasl:
    """pure-sasl, as thrift_sasl expects a client. PyHive's own adapter mixes up encrypting and decrypting."""

    def __init__(self, client: SASLClient) -> None:
        self._client = client

    def start(self, mechanism: str) -> tuple[bool, str, bytes]:
        return True, mechanism, self._client.process() or b""

    def step(self, challenge: bytes) -> tuple[bool, bytes]:
        return True, self._client.process(challenge or b"") or b""

    def encode(self, plain: bytes) -> tuple[bool, bytes]:
        sealed = self._client.wrap(plain)
        return True, plain if sealed == plain else struct.pack(">I", len(sealed)) + sealed

    def decode(self, frame: bytes) -> tuple[bool, bytes]:
        return True, self._client.unwrap(frame[4:])


class HttpTransport(TTransportBase):
    def __init__(self, credentials: Credentials) -> None:
        connection = credentials.connection
        self._url = f"{scheme(credentials)}://{connection.address}/{connection.http_path.strip('/')}"
        self._session = web_session(credentials)
        self._session.headers["Content-Type"] = "application/x-thrift"
        self._request, self._reply = io.BytesIO(), io.BytesIO()
        self._seconds = connection.connect_timeout

    def wait_at_most(self, seconds: float) -> None:
        self._seconds = seconds

    def open(self) -> None:
        """Each request connects by itself."""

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
