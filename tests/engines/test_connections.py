"""Connection settings and connection errors. These tests need no real server."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import sqlkit
from tests.engines.support import CLUSTERS
from tests.servers.commands import HOST


def connect(ws, *lines, engine="hive"):
    usual = ["[connections.prod]", f'engine = "{engine}"', f'host = "{HOST}"']
    ws.write("sqlkit.toml", "\n".join([*usual, *lines]))
    return sqlkit.open(ws.root, "prod")


def problem(workspace):
    [remark] = workspace.doctor()
    assert (remark["subject"], remark["status"]) == ("connection", "problem")
    return remark["message"]


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def web_server():
    """Refuses everyone."""

    class Refuser(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401, explain="The password s3cret! is wrong")

        def log_message(self, *words):
            pass

    with HTTPServer((HOST, 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('password = "s3cret!"', "line 4: a `password` does not belong in this file"),
        ('auth = "LDAP"', "LDAP needs a `password_secret`"),
        ('password_secret = "P"', "line 4: `password_secret` needs auth"),
        ('ca_file = "ca.pem"', "line 4: `ca_file` needs tls"),
        ("writeable = true", "line 4: unknown setting `writeable`"),
        ('port = "10000"', "line 4: Expected `int"),
        ('work_database = "default"', "line 4: `work_database` must be"),
    ],
)
def test_a_wrong_setting_is_named(ws, line, message):
    with pytest.raises(sqlkit.Error, match=message) as caught:
        connect(ws, line)
    assert "s3cret" not in str(caught.value)


def test_engine_settings_may_be_written_with_or_without_quotes(ws):
    opened = connect(ws, "[connections.prod.settings]", 'tez.queue.name = "etl"', '"a.b" = true', "c = 3")
    settings = opened.project().connection("prod").engine_settings
    assert settings == {"tez.queue.name": "etl", "a.b": "true", "c": "3"}


@pytest.mark.parametrize("engine", CLUSTERS)
def test_nothing_listens(ws, engine, closed_port):
    assert "is unreachable: the connection was refused" in problem(
        connect(ws, f"port = {closed_port}", engine=engine)
    )


@pytest.mark.parametrize(
    ("engine", "transport"), [("hive", "binary"), *((name, "http") for name in CLUSTERS)]
)
def test_a_server_that_accepts_and_never_answers(ws, engine, transport):
    with socket.create_server((HOST, 0)) as silent:
        lines = [f"port = {silent.getsockname()[1]}", f'transport = "{transport}"', "connect_timeout = 0.2"]
        assert "did not answer within 0.2 s (connect_timeout)" in problem(connect(ws, *lines, engine=engine))


@pytest.mark.parametrize("engine", CLUSTERS)
def test_a_refused_sign_in(ws, engine, web_server):
    opened = connect(ws, f"port = {web_server}", 'transport = "http"', 'user = "etl"', engine=engine)
    assert "refused the sign-in of etl" in problem(opened)


def test_tls_where_there_is_none(ws, web_server):
    opened = connect(ws, f"port = {web_server}", "tls = true", "connect_timeout = 2", engine="trino")
    assert (
        "connect_timeout" in (message := problem(opened))
        or "Check engine, port, transport and tls" in message
    )


def test_a_secret_comes_from_the_environment_or_from_streamlits_file(ws, web_server, monkeypatch):
    opened = connect(
        ws, f"port = {web_server}", 'transport = "http"', 'auth = "ldap"', 'password_secret = "prod.pw"'
    )
    assert "names neither an environment variable" in problem(opened)
    ws.write(".streamlit/secrets.toml", '[prod]\npw = "s3cret!"')
    assert opened.engine()._credentials.password == "s3cret!"
    assert "s3cret" not in problem(opened) + repr(opened.engine()._credentials)
    monkeypatch.setenv("prod.pw", "other")
    assert opened.engine()._credentials.password == "other"


def test_reading_uses_the_readers_account(ws):
    opened = connect(ws, 'user = "etl"', 'reader = { user = "analyst" }')
    assert [opened.engine(writing)._credentials.user for writing in (True, False)] == ["etl", "analyst"]


def test_a_read_only_cluster_is_refused_before_any_link_is_made(ws, closed_port):
    opened = connect(ws, f"port = {closed_port}")
    with pytest.raises(sqlkit.Error, match=r'read-only\. To allow it, list "sensitop.equd" under writable'):
        opened.run("stock_reload", 1991)
    assert opened.runs() == []


def test_doctor_and_setup_on_the_embedded_engine(ws):
    ws.write("tables/own.sql", "create table own.t (a int)")
    assert [r["subject"] for r in ws.doctor() if r["status"] != "ok"] == [
        "source campus",
        "source hr",
        "own.t",
    ]
    assert [r["subject"] for r in ws.setup() if r["status"] != "ok"] == ["own.t"]
    ws.edit("tables/own.sql", "int", "string")
    assert [r["message"] for r in ws.doctor() if r["status"] == "problem"] == [
        "It does not suit its tasks: a is stored as int, but defined as string."
    ]
