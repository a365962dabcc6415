"""At DEBUG, each statement is logged with its seconds, and with no sensitive value or secret."""

import logging
import re
from base64 import b64encode

import pyarrow as pa
import pytest

from sqlkit.engines import Engine
from sqlkit.engines.clients.base import Client, ClientReply
from sqlkit.engines.clients.errors import RejectedError
from sqlkit.engines.cluster.hiveserver import HiveServer
from sqlkit.errors import Error
from sqlkit.masking import MASK
from sqlkit.masking.columns import redacting_run
from sqlkit.project.redaction import is_redacting
from tests.engines.support import CLUSTERS
from tests.masking.people import DAY, DIGITS, SECRET, leaks, people
from tests.servers.commands import HOST
from tests.support import Bench


class RecordingClient(Client):
    """Takes the place of a server with no tables, and accepts every write."""

    def __init__(self):
        self.sent = []

    def run(self, request, watch):
        self.sent.append(request.sql)
        if request.sql.upper().startswith("DESCRIBE"):
            raise RejectedError("Table not found")
        if request.sql.upper() == "SHOW DATABASES":
            return ClientReply(["name"], ["string"], [("default",)])
        return ClientReply()

    def close(self):
        pass


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.DEBUG, "sqlkit")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "sqlkit.engines"]


@pytest.fixture
def plain(tmp_path):
    """A workspace with no sensitive column."""
    (tmp_path / "sqlkit.toml").touch()
    ws = Bench(tmp_path)
    ws.write(
        "tables/cities.sql", "create table cities (city string) partitioned by (dt string) stored as orc"
    )
    return ws


@pytest.fixture
def hive(plain, monkeypatch):
    plain.write("sqlkit.toml", f'[connections.prod]\nengine = "hive"\nhost = "{HOST}"\nwritable = true\n')
    monkeypatch.setattr(HiveServer, "_connect", lambda _: RecordingClient())
    return Bench(plain.root, "prod")


def test_each_statement_is_logged_with_its_seconds(plain, logged):
    run = plain.load_text("cities", "city,dt\nnorth,a\n")
    plain.sql("select 1 from cities where city = 'south'; show partitions cities")
    statements = [re.fullmatch(r"(?s)local, \d+\.\d{3} s: (.+)", line)[1] for line in logged()]
    recorded = {statement.sql for statement in plain.ledger.statements(run.id)}
    assert recorded and recorded <= set(statements)
    assert "COMMIT" in statements
    for text in ("'south'", "sqlkit_meta.empty_partitions"):
        assert any(text in sql for sql in statements)


def test_a_statement_that_fails_is_logged(plain, logged):
    with pytest.raises(Error, match="assert_true"):
        plain.sql("select assert_true(1 = 2)")
    assert "assert_true" in "".join(logged())


def test_no_text_is_prepared_unless_debug_is_on(plain, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "sqlkit")
    monkeypatch.setattr(Engine, "_redact", lambda *_: pytest.fail("A statement was prepared for the log."))
    assert plain.one("select 1") == 1
    assert not caplog.records


def test_sensitive_values_are_not_logged(tmp_path, logged):
    ws = people(tmp_path)
    ws.sql(
        f"insert into people partition (dt = '{DAY}') values (4, 'west', '{SECRET}-4', {DIGITS})", write=True
    )
    for explain in ("", "explain "):
        ws.sql(f"{explain}select id from people where phone = '{SECRET}-1' or salary in (73, {DIGITS})")
    statements = [line.partition(" s: ")[2] for line in logged()]
    assert any(sql.startswith("EXPLAIN") and MASK in sql for sql in statements)
    assert not leaks(statements) and not re.search(r"\b73\b", "\n".join(statements))


def test_values_stay_masked_when_their_table_leaves_the_ddl(tmp_path, logged):
    ws = people(tmp_path)
    (ws.root / "tables/people.sql").unlink()
    assert ws.one(f"select id from people where phone = '{SECRET}-1'") == 1
    assert MASK in logged()[-1] and not leaks(logged())


@pytest.mark.parametrize("name", CLUSTERS)
def test_uploaded_rows_settings_and_passwords_are_not_logged(plain, logged, monkeypatch, name):
    plain.write(
        "sqlkit.toml",
        f'[connections.prod]\nengine = "{name}"\nhost = "{HOST}"\nwritable = true\ntls = true\n'
        f'auth = "ldap"\npassword_secret = "PROD_PASSWORD"\nsettings.token = "{SECRET}-token"\n',
    )
    monkeypatch.setenv("PROD_PASSWORD", f"{SECRET}-password")
    engine, client = Bench(plain.root, "prod").engine(writing=True), RecordingClient()
    monkeypatch.setattr(engine, "_connect", lambda: client)
    engine.upload("sqlkit_work.t", pa.table({"city": ["north"]}))
    [encoded] = re.findall(r"'([\w+/]{8,}=*)'", next(sql for sql in client.sent if "base64(" in sql))
    assert encoded in {b64encode(row).decode() for row in (b"\x01north", b'{"c0":"north"}', b'["north"]')}
    assert len(logged()) == len(client.sent)
    assert encoded not in "".join(logged()) and not leaks(logged())


def test_the_values_of_a_scripts_table_are_not_logged(plain, logged):
    plain.sql(
        f"create table t tblproperties ('sqlkit.sensitive.columns' = 'phone') as select '{SECRET}-1' phone;"
        f"insert into t values ('{SECRET}-2')",
        write=True,
    )
    assert plain.one(f"select count(*) from t where phone <> '{SECRET}-3'") == 2
    assert MASK in "".join(logged()) and not leaks(logged())


def test_a_clusters_literals_are_never_logged_since_its_metastore_may_mark_a_column(hive, logged):
    hive.sql(f"select id from theirs where phone = '{SECRET}-1'")
    assert MASK in logged()[-1] and not leaks(logged())


def test_runs_redact_a_table_that_a_script_marked_on_a_cluster(hive):
    marks = "tblproperties ('sqlkit.sensitive.columns' = 'Phone')"
    hive.sql(f"create table marked (phone string) {marks}; create table other (id int)", write=True)
    for table in ("marked", "other"):
        with redacting_run(hive.project(), f"default.{table}"):
            assert is_redacting() == (table == "marked")


def test_a_broken_definition_stops_neither_a_query_on_a_cluster_nor_its_log(hive, logged):
    hive.write("tables/broken.sql", "create table broken (")
    hive.sql("select id from theirs")
    assert "theirs" in logged()[-1]
