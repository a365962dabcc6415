"""Small servers on loopback that imitate a protocol, for what a real server cannot be made to do here."""

import json
import os
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from TCLIService import TCLIService
from TCLIService import ttypes as t
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TFramedTransport, TTransportException

from tests.servers.commands import HOST

_OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)
_SASL_START, _SASL_COMPLETE = b"\1", b"\5\0\0\0\0"


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    return context


@contextmanager
def serving(handler, certificate=None):
    """Yield the port of a server that calls `handler` for each connection."""
    with socketserver.ThreadingTCPServer((HOST, 0), handler) as server:
        server.daemon_threads = True
        if certificate:
            server.socket = server_context(certificate).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def serving_http(answer, certificate=None):
    """`answer` takes the request and its body, and returns a status, a text or JSON, and any headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, body, *headers = answer(self, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *words):
            pass

    return serving(Handler, certificate)


class HiveServer2:
    """Speaks HiveServer2's Thrift with NOSASL or PLAIN. Every result is one TIMESTAMPLOCALTZ of Hive 3."""

    VALUE = "2024-03-01 08:00:00.0 Asia/Shanghai"

    def __init__(self):
        self.statements, self.users, self.sessions, self.down = [], [], set(), False

    def handle(self, connection, *others):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        (transport := TSocket()).setHandle(connection)
        if sasl := connection.recv(1, socket.MSG_PEEK) == _SASL_START:
            for _ in ("mechanism", "credentials"):
                transport.readAll(int.from_bytes(transport.readAll(5)[1:]))
            transport.write(_SASL_COMPLETE)
        protocol = TBinaryProtocol((TFramedTransport if sasl else TBufferedTransport)(transport))
        with suppress(TTransportException):
            while not self.down:
                TCLIService.Processor(self).process(protocol, protocol)

    def OpenSession(self, request):
        self.users.append(request.username)
        self.sessions.add(guid := os.urandom(16))
        handle = t.TSessionHandle(t.THandleIdentifier(guid, guid))
        return t.TOpenSessionResp(_OK, request.client_protocol, handle)

    def CloseSession(self, request):
        self.sessions.discard(request.sessionHandle.sessionId.guid)
        return t.TCloseSessionResp(_OK)

    def ExecuteStatement(self, request):
        self.statements.append(request.statement)
        self._unread = [self.VALUE]
        return t.TExecuteStatementResp(_OK, t.TOperationHandle(request.sessionHandle.sessionId, 0, True))

    def GetOperationStatus(self, request):
        return t.TGetOperationStatusResp(_OK, t.TOperationState.FINISHED_STATE)

    def GetResultSetMetadata(self, request):
        kind = t.TTypeDesc([t.TTypeEntry(t.TPrimitiveTypeEntry(22))])
        return t.TGetResultSetMetadataResp(_OK, t.TTableSchema([t.TColumnDesc("at", kind, 1)]))

    def FetchResults(self, request):
        values, self._unread = self._unread, []
        column = t.TColumn(stringVal=t.TStringColumn(values, b""))
        return t.TFetchResultsResp(_OK, False, t.TRowSet(0, [], [column]))

    def CloseOperation(self, request):
        return t.TCloseOperationResp(_OK)
