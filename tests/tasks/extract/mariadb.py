"""A MariaDB of our own, on loopback and in a temporary folder."""

import getpass
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pymysql

from tests.servers.commands import HOST
from tests.servers.running import free_port
from tests.tasks.extract.support import Source, point_at

PASSWORD = "口令 p'ä%s"
_START_SECONDS = 60
_TABLES = """
create table access_record (
    id int primary key, TermID int, ExtendTermID int, CustomerID int, CardNo int, OutId varchar(20),
    CardSNR varchar(20), OpDT datetime, CollDT datetime, RecType int, AccCode int, HZ int, RecNo int,
    FrameNo int, IsUpload bit(1), CollectType int, CardType int, ioflag tinyint, CardSNR16 varchar(20),
    name varchar(200), cellphoneno varchar(20), key (OpDT));
create table biz_emp (
    emp_id int primary key, emp_name varchar(20), org_id varchar(20), emp_score double, emp_posi varchar(20),
    createtime datetime, modifytime timestamp null)
"""


class MariaDB(Source):
    mark = "%s"

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def connect(self):
        place = str(self.folder / "socket")
        return pymysql.connect(
            unix_socket=place, user="root", autocommit=True, sql_mode="", ssl_disabled=True
        )

    def run(self, sql, rows=None):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute("create database if not exists app character set utf8mb4")
            connection.select_db("app")
            for statement in sql.split(";"):
                cursor.execute(statement) if rows is None else cursor.executemany(statement, rows)
            return cursor.fetchall()

    def reset(self):
        self.run("drop database app")
        self.run(_TABLES)
        return self

    def serve(self, ws, **settings):
        ws.write(".streamlit/secrets.toml", f'[mysql]\npassword = "{PASSWORD}"')
        account = {"user": "reader", "password_secret": "mysql.password"}
        usual = {"engine": "mariadb", "host": HOST, "port": self.port, "database": "app", **account}
        point_at(ws, **{**usual, **settings})


@contextmanager
def running_mariadb(folder, tls=True):
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        raise RuntimeError("These tests need MariaDB. On Debian: apt-get install mariadb-server")
    server, log = MariaDB(folder), folder / "server.log"
    options = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
    install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
    subprocess.run(install, check=True, capture_output=True)
    options += [f"--bind-address={HOST}", f"--port={server.port}", f"--socket={folder / 'socket'}"]
    options += ["--skip-name-resolve", "--default-time-zone=+08:00", *(_certificate(folder) if tls else ())]
    with log.open("wb") as output:
        process = subprocess.Popen([program, *options], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MariaDB did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.2)
        server.run("create user reader@%s identified by %s", [(HOST, PASSWORD)])
        server.run("grant select on app.* to reader@%s", [(HOST,)])
        yield server
    finally:
        process.kill()
        process.wait()


def _answers(server):
    with suppress(pymysql.MySQLError), server.connect():
        return True
    return False


def _certificate(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    request += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    return [f"--ssl-key={key}", f"--ssl-cert={certificate}"]
