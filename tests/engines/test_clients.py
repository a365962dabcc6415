"""The clients, against imitations of HiveServer2 and of a gateway in front of Trino or Presto."""

import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import sqlkit
from sqlkit.engines import ConnectError
from sqlkit.engines.base import SignInError
from sqlkit.engines.clients import discovery, retries
from sqlkit.engines.clients.base import ClientRequest
from sqlkit.engines.cluster.base import Cluster
from sqlkit.errors import CancelledError, InputError
from sqlkit.sql import build
from tests.servers.certificates import make_certificate
from tests.servers.commands import HOST, write_pairs
from tests.servers.imitations import HiveServer2, serving, serving_http
from tests.servers.running import free_port, listens

READ, WRITE = ClientRequest("SELECT 7"), ClientRequest("INSERT 7", "write")


@pytest.fixture
def connect(tmp_path):
    def open_engine(engine, *lines):
        usual = ["[connections.prod]", f'engine = "{engine}"', 'user = "etl"', "writable = true"]
        (tmp_path / "sqlkit.toml").write_text("\n".join([*usual, *lines]))
        return sqlkit.open(tmp_path, "prod").engine(writing=True)

    return open_engine


class Gateway:
    """Answers a statement in two pages. `refusals` has the next answers to each method, before those."""

    def __init__(self, scheme="http", token=None):
        self.seen, self.refusals, self._scheme, self._token = [], {}, scheme, token

    def __call__(self, request, body):
        self.seen.append(request.command)
        if self._token and request.headers["Authorization"] != f"Bearer {self._token}":
            return 401, f"Invalid: {request.headers['Authorization']}"
        if waiting := self.refusals.get(request.command):
            return waiting.pop(0)()
        page = {"id": "q", "infoUri": "", "stats": {}}
        if request.command == "POST":
            return 200, {**page, "nextUri": f"{self._scheme}://{request.headers['Host']}/v1/statement/q/1"}
        column = {"name": "n", "type": "bigint", "typeSignature": {"rawType": "bigint", "arguments": []}}
        return (200, {**page, "columns": [column], "data": [[7]]}) if request.command == "GET" else (204, "")

    def refuse(self, **statuses):
        self.seen = []
        self.refusals = {
            method: [each if callable(each) else lambda each=each: (each, "") for each in listed]
            for method, listed in statuses.items()
        }


@pytest.mark.parametrize("name", ["trino", "presto"])
def test_a_gateways_refusals_are_retried_but_no_write_is_sent_twice(connect, monkeypatch, name):
    def cancel():
        engine.cancel()
        return 503, ""

    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.002)
    with serving_http(gateway := Gateway()) as port:
        engine = connect(name, f'host = "{HOST}"', f"port = {port}")
        with engine.session():
            engine._send(READ)
            gateway.refuse(GET=[502, 503, 504, 429])
            assert [*engine._send(WRITE).rows[0], *gateway.seen] == [7, "POST", *["GET"] * 5]
            gateway.refuse(POST=[503, lambda: (429, "", ("Retry-After", "soon"))])
            assert [*engine._send(READ).rows[0], *gateway.seen] == [7, *["POST"] * 3, "GET"]

            gateway.refuse(POST=[504])
            with pytest.raises(ConnectError, match="HTTP 504 to a write"):
                engine._send(WRITE)
            assert gateway.seen == ["POST"]

            engine._send(READ)
            gateway.refuse(GET=[lambda: (429, "", ("Retry-After", "301"))])
            with pytest.raises(ConnectError, match=r"HTTP 429, .* within 300 s \(reply_timeout\)"):
                engine._send(WRITE)
            assert gateway.seen == ["POST", "GET", "DELETE"]

            engine._send(READ)
            gateway.refuse(GET=[cancel], DELETE=[503])
            with pytest.raises(CancelledError):
                engine._send(WRITE)
            assert gateway.seen == ["POST", "GET", "DELETE", "DELETE"]


def test_a_jwt_is_sent_with_each_request_and_never_quoted(connect, monkeypatch, tmp_path):
    def send(token):
        monkeypatch.setenv("TOKEN", token)
        lines = ["tls = true", 'ca_file = "certificate.pem"', 'auth = "JWT"', 'token_secret = "TOKEN"']
        return connect("trino", f'host = "{HOST}"', f"port = {port}", *lines)._send(READ).rows

    with serving_http(Gateway("https", "a.b-c.d"), make_certificate(tmp_path)) as port:
        assert send("a.b-c.d\n") == [[7]]
        for token, kind in (("s3cret.b.c", SignInError), ("s3cret\n.b", InputError)):
            with pytest.raises(kind) as caught:
                send(token)
            assert "s3cret" not in str(caught.value)


def test_settings_that_do_not_fit_together_are_named(connect):
    host, jwt = 'host = "h"', 'auth = "jwt"\ntoken_secret = "T"'
    for engine, lines, message in [
        ("trino", [host, jwt], "only with tls"),
        ("trino", [host, 'auth = "jwt"'], "needs a token_secret"),
        ("trino", [host, 'token_secret = "T"'], "needs auth"),
        ("trino", [host, 'auth = "NOSASL"'], "does not take the `auth` nosasl"),
        ("hive", [host, jwt], "does not take the `auth` jwt"),
        ("trino", ['zookeeper = ["z"]'], "only for Hive and Spark"),
        ("hive", [host, 'zookeeper = ["z"]'], "the place of host and port"),
        ("hive", ['zookeeper = ["z:2181/hive"]'], "line 5: Expected `str` matching"),
    ]:
        with pytest.raises(InputError, match=message):
            connect(engine, *lines)


def test_one_session_serves_a_parent_and_its_parts_and_sends_no_use(connect):
    with serving((server := HiveServer2()).handle) as port:
        parent, *parts = (connect("hive", f'host = "{HOST}"', f"port = {port}") for _ in range(3))
        with parent.session():
            for part in parts:
                part.share_session(parent)
                part._send(WRITE)
            rows = parent.query(build.select([build.column("at")], "t"))
        assert rows.to_pylist() == [{"at": server.VALUE}]
        assert (server.users, server.sessions) == (["etl"], set())
        assert [sql.split()[0] for sql in server.statements] == ["INSERT", "INSERT", "SELECT"]
        # A part that outlives its parent closes its own session.
        parts[0]._send(WRITE)
        assert (len(server.users), server.sessions) == (2, set())


@pytest.fixture(params=["imitation", pytest.param("real", marks=pytest.mark.zookeeper)])
def zookeeper(request, monkeypatch, tmp_path):
    """Its `address`, and `register`, which replaces the nodes of the namespace."""
    if request.param == "imitation":
        nodes = []
        monkeypatch.setattr(discovery, "_read_namespace", lambda credentials: nodes)
        yield SimpleNamespace(address="unused", register=lambda names: nodes.__setitem__(slice(None), names))
        return
    from kazoo.client import KazooClient

    def register(names):
        client.delete("/hiveserver2", recursive=True)
        for name in names:
            client.create(f"/hiveserver2/{name}", ephemeral=True, sequence="=" in name, makepath=True)

    if not (jar := Path("/usr/share/java/zookeeper.jar")).exists():
        raise RuntimeError("This test needs ZooKeeper. On Debian: apt-get install zookeeper")
    port, config = free_port(), tmp_path / "zoo.cfg"
    settings = {"clientPortAddress": HOST, "clientPort": port, "admin.enableServer": "false"}
    write_pairs(config, {**settings, "dataDir": tmp_path / "zookeeper"})
    command = ["java", "-cp", jar, "org.apache.zookeeper.server.ZooKeeperServerMain", config]
    with subprocess.Popen(command) as process, ExitStack() as stack:
        stack.callback(process.kill)
        while process.poll() is None and not listens(port):
            time.sleep(0.1)
        client = stack.enter_context(closing(KazooClient(f"{HOST}:{port}")))
        client.start(60)
        stack.callback(client.stop)
        yield SimpleNamespace(address=f"{HOST}:{port}", register=register)


def test_discovery_stays_with_a_server_and_recovery_returns_to_it(connect, zookeeper, monkeypatch, tmp_path):
    def register(*ports):
        zookeeper.register(["leader", *(f"serverUri={HOST}:{p};version=3.1.3;sequence=" for p in ports)])

    def new_engine():
        return connect("hive", f'zookeeper = ["{zookeeper.address}"]', 'auth = "nosasl"')

    def crash(engine, replacements):
        engine._client._transport.close()
        engine._client = None
        raise KeyboardInterrupt

    first, second = HiveServer2(), HiveServer2()
    with serving(first.handle) as first_port, serving(second.handle) as second_port:
        engine = new_engine()
        with pytest.raises(ConnectError, match="lists no HiveServer2"):
            engine._send(READ)
        second.down = True
        register(first_port, second_port)
        for _ in range(4):
            (engine := new_engine())._send(READ)
        second.down = False
        for _ in range(4):
            engine._send(READ)
        assert (len(first.users), second.users) == (8, [])

        monkeypatch.setattr(Cluster, "replace", crash)
        with pytest.raises(KeyboardInterrupt):
            engine.replace([SimpleNamespace(rows="work.new")])
        assert len(first.sessions) == 1
        # A server that is being retired leaves ZooKeeper, and goes on with its sessions.
        register(second_port)
        new_engine().stop_writing("work.new")
        assert (first.sessions, second.users) == (set(), [])
        assert not list((tmp_path / ".sqlkit/sessions").iterdir())

        first.down = True
        register(first_port, second_port)
        with pytest.raises(ConnectError, match=f":{first_port}"):
            engine._send(READ)
        register(second_port)
        engine._send(READ)
        assert second.users == ["etl"]


def test_a_zookeeper_that_is_down_is_named(connect):
    engine = connect("hive", f'zookeeper = ["{HOST}:{free_port()}"]', "connect_timeout = 0.05")
    with pytest.raises(
        ConnectError, match=r"ZooKeeper of prod .*/hiveserver2\) did not answer within 0.05 s"
    ):
        engine._send(READ)
