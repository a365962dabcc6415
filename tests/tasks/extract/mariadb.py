"""A MariaDB of our own, on loopback and in a temporary folder. With SQLKIT_SOURCE=mysql it is a MySQL."""

import getpass
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pymysql

from tests.servers.certificates import make_certificate
from tests.servers.commands import HOST
from tests.servers.install import conda
from tests.servers.running import free_port
from tests.tasks.extract.support import Source, point_at

IS_MYSQL = os.environ.get("SQLKIT_SOURCE") == "mysql"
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
        engine = "mysql" if IS_MYSQL else "mariadb"
        usual = {"engine": engine, "host": HOST, "port": self.port, "database": "app", **account}
        point_at(ws, **{**usual, **settings})


@contextmanager
def running_mariadb(folder, tls=True):
    server, log = MariaDB(folder), folder / "server.log"
    usual = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
    command, options = (_install_mysql if IS_MYSQL else _install_mariadb)(usual), []
    if IS_MYSQL and not tls:
        options.append("--tls-version=")
    options += [f"--bind-address={HOST}", f"--port={server.port}", f"--socket={folder / 'socket'}"]
    options += [
        "--skip-name-resolve",
        "--default-time-zone=+08:00",
    ]
    if tls:
        options += map("--ssl-{}={}".format, ("cert", "key"), make_certificate(folder))
    with log.open("wb") as output:
        process = subprocess.Popen([*command, *options], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(server):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{log.read_text(errors='replace')[-4000:]}")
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


def _install_mariadb(options):
    """Create the data folder, and return the command that starts the server."""
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        raise RuntimeError("These tests need MariaDB. On Debian: apt-get install mariadb-server")
    install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
    subprocess.run(install, check=True, capture_output=True)
    return [program, *options]


def _install_mysql(options):
    command = [conda("mysql-server", "9.6") / "bin/mysqld", *options]
    subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    # The X protocol would listen on every interface.
    return [*command, "--mysqlx=off", "--skip-log-bin", "--performance-schema=off"]
