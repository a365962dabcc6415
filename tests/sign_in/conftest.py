"""A certificate, an LDAP directory and a Kerberos realm, all made for the test run.

HiveServer2's HTTP mode listens on every interface, so `make test-sign-in` runs these tests in a
network namespace that has only loopback.
"""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.servers.commands import HOST, require_only_loopback
from tests.servers.running import free_port, listens

PASSWORD, REALM = "pa55w@rd%", "SQLKIT.TEST"


def find_program(*command):
    program = shutil.which(command[0], path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, f"{command[0]} is not installed; docs/development.md lists the packages."
    return [program, *map(str, command[1:])]


def run(*command):
    subprocess.run(find_program(*command), check=True, capture_output=True)


@contextmanager
def serving(port, *command):
    with subprocess.Popen(find_program(*command)) as server:
        try:
            while not listens(port):
                assert server.poll() is None
                time.sleep(0.1)
            yield
        finally:
            server.kill()


@pytest.fixture(scope="session", autouse=True)
def _sealed():
    require_only_loopback()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For the name localhost, and not for its address."""
    folder = tmp_path_factory.mktemp("tls")
    key, pem, store = folder / "key.pem", folder / "cert.pem", folder / "store.p12"
    name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", pem, *name)
    run("openssl", "pkcs12", "-export", "-inkey", key, "-in", pem, "-out", store, "-passout", "pass:changeit")
    return SimpleNamespace(pem=str(pem), store=store, password="changeit")


@pytest.fixture(scope="session")
def directory(tmp_path_factory):
    """The URL of an LDAP server with the one user uid=etl,dc=test."""
    folder, port = tmp_path_factory.mktemp("ldap"), free_port()
    lines = ["include /etc/ldap/schema/core.schema", "modulepath /usr/lib/ldap", "moduleload back_mdb"]
    lines += [
        "database mdb",
        "suffix dc=test",
        f"directory {folder}",
        "rootdn uid=etl,dc=test",
        f"rootpw {PASSWORD}",
    ]
    (folder / "slapd.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")
    url = f"ldap://{HOST}:{port}"
    with serving(port, "slapd", "-d", "0", "-f", folder / "slapd.conf", "-h", url):
        yield url


@pytest.fixture(scope="session")
def realm(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("kerberos"), free_port()
    settings, keytab, address = folder / "krb5.conf", folder / "all.keytab", f"{HOST}:{port}"
    settings.write_text(
        f"[libdefaults]\ndefault_realm = {REALM}\nrdns = false\ndns_canonicalize_hostname = false\n"
        f'qualify_shortname = ""\n[realms]\n{REALM} = {{\nkdc = {address}\nkdc_listen = {address}\n'
        f"kdc_tcp_listen = {address}\ndatabase_name = {folder}/principals\n"
        f"key_stash_file = {folder}/stash\n}}\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KRB5_CONFIG", str(settings))
        patch.setenv("KRB5_KDC_PROFILE", str(settings))
        patch.setenv("KRB5CCNAME", str(folder / "tickets"))
        patch.setenv("JAVA_TOOL_OPTIONS", f"-Djava.security.krb5.conf={settings}")
        run("kdb5_util", "create", "-s", "-P", "master")
        for name in ("etl", "hive/localhost", "HTTP/localhost", "trino/localhost"):
            run("kadmin.local", "addprinc", "-randkey", name)
            run("kadmin.local", "ktadd", "-k", keytab, name)
        with serving(port, "krb5kdc", "-n"):
            yield SimpleNamespace(
                settings=settings,
                keytab=keytab,
                get_ticket=lambda: run("kinit", "-kt", keytab, "etl"),
                drop_ticket=lambda: (folder / "tickets").unlink(missing_ok=True),
            )
