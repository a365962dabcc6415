from contextlib import contextmanager

import pytest

from tests.engines.support import Server, Warehouse
from tests.servers.commands import write_pairs
from tests.servers.running import free_port, running
from tests.sign_in.conftest import PASSWORD, REALM

pytestmark = pytest.mark.sign_in


@contextmanager
def started(name, folder, settings, port=None):
    port = port or free_port()
    with running(name, folder, port, settings):
        yield Server(name, port, folder)


def diagnose(ws, server, name, **settings):
    """Run `doctor` on a new connection. Return 'ok' if it staged rows, and else its first remarks."""
    remarks = Warehouse.on(server, ws.root, name, **{"host": "localhost", **settings}).doctor()
    found = {remark["subject"]: remark for remark in reversed(remarks)}
    return "ok" if found.get("staging", {}).get("status") == "ok" else str(remarks[:3])


def try_passwords(ws, server, certificate, monkeypatch, **settings):
    monkeypatch.setenv("RIGHT", PASSWORD)
    monkeypatch.setenv("WRONG", "not the password")
    right = {"auth": "LDAP", "password_secret": "RIGHT", "tls": True, "ca_file": certificate.pem, **settings}
    assert diagnose(ws, server, "right", **right) == "ok"
    refused = diagnose(ws, server, "wrong", **{**right, "password_secret": "WRONG"})
    assert "refused the sign-in of etl" in refused and "not the password" not in refused
    assert "is not trusted" in diagnose(ws, server, "unknown_issuer", **{**right, "ca_file": None})
    assert "is not trusted" in diagnose(ws, server, "other_name", **{**right, "host": "127.0.0.1"})


def try_tickets(ws, server, realm, **settings):
    realm.drop_ticket()
    assert "Run kinit" in diagnose(ws, server, "no_ticket", auth="KERBEROS", **settings)
    realm.get_ticket()
    assert diagnose(ws, server, "ticket", auth="KERBEROS", **settings) == "ok"


def transport_settings(transport, port):
    return {"hive.server2.transport.mode": transport, "hive.server2.thrift.http.port": port}


@pytest.mark.parametrize("transport", ["binary", "http"])
def test_hive_with_ldap_and_tls(ws, tmp_path, transport, certificate, directory, monkeypatch):
    settings = {
        **transport_settings(transport, port := free_port()),
        "hive.server2.authentication": "LDAP",
        "hive.server2.authentication.ldap.url": directory,
        "hive.server2.authentication.ldap.baseDN": "dc=test",
        "hive.server2.use.SSL": "true",
        "hive.server2.keystore.path": certificate.store,
        "hive.server2.keystore.password": certificate.password,
    }
    with started("hive2", tmp_path / "hive", settings, port) as server:
        try_passwords(ws, server, certificate, monkeypatch, transport=transport)


@pytest.mark.parametrize(
    ("transport", "protection"), [("binary", "auth"), ("binary", "auth-conf"), ("http", "auth")]
)
def test_hive_with_kerberos(ws, tmp_path, transport, protection, realm):
    settings = {
        **transport_settings(transport, port := free_port()),
        "hadoop.security.authentication": "kerberos",
        "hive.server2.authentication": "KERBEROS",
        "hive.server2.thrift.sasl.qop": protection,
        "yarn.resourcemanager.principal": f"hive/localhost@{REALM}",
    }
    for use, service in (("kerberos", "hive"), ("spnego", "HTTP")):
        settings[f"hive.server2.authentication.{use}.principal"] = f"{service}/localhost@{REALM}"
        settings[f"hive.server2.authentication.{use}.keytab"] = realm.keytab
    write_pairs(tmp_path / "hive/conf/core-site.xml", {"hadoop.security.authentication": "kerberos"})
    with started("hive2", tmp_path / "hive", settings, port) as server:
        try_tickets(ws, server, realm, transport=transport)


def test_hive_with_nosasl(ws, tmp_path):
    with started("hive2", tmp_path / "hive", {"hive.server2.authentication": "NOSASL"}) as server:
        assert 'needs auth = "nosasl"' in diagnose(ws, server, "sasl")
        assert diagnose(ws, server, "nosasl", auth="NOSASL") == "ok"


def test_trino_with_tls_ldap_and_kerberos(ws, tmp_path, certificate, directory, realm, monkeypatch):
    folder, port, kerberos = tmp_path / "trino", free_port(), "http-server.authentication.krb5"
    settings = {
        "http-server.https.enabled": "true",
        "http-server.https.port": port,
        "http-server.https.keystore.path": certificate.store,
        "http-server.https.keystore.key": certificate.password,
        "http-server.authentication.type": "PASSWORD,KERBEROS",
        "internal-communication.shared-secret": "made up",
        "http.authentication.krb5.config": realm.settings,
        f"{kerberos}.service-name": "trino",
        f"{kerberos}.principal-hostname": "localhost",
        f"{kerberos}.keytab": realm.keytab,
        f"{kerberos}.user-mapping.pattern": "(.*)@.*",
    }
    ldap = {
        "password-authenticator.name": "ldap",
        "ldap.url": directory,
        "ldap.allow-insecure": "true",
        "ldap.user-bind-pattern": "uid=${USER},dc=test",
    }
    write_pairs(folder / "etc/password-authenticator.properties", ldap)
    with started("trino", folder, settings):
        server = Server("trino", port, folder)
        try_passwords(ws, server, certificate, monkeypatch)
        try_tickets(ws, server, realm, tls=True, ca_file=certificate.pem)
