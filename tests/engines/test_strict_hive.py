"""A Hive with grants, transactions and Hive 4's purged tables. `ENGINES=hive2-strict` runs the rest on it."""

import os

import pytest

from sqlkit.engines.cluster.hive import Hive
from tests.engines.support import DAILY, PLAIN, Server, notes
from tests.servers.running import free_port, running
from tests.support import bag

pytestmark = [
    pytest.mark.engine,
    pytest.mark.xdist_group("hive2"),
    pytest.mark.skipif("hive2" not in os.environ.get("SQLKIT_ENGINES", "hive2"), reason="it is for hive2"),
]
ACID = "clustered by (id) into 2 buckets stored as orc tblproperties ('transactional' = 'true')"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server("hive2-strict", free_port(), tmp_path_factory.mktemp("strict"))
    with running(server.name, server.folder, server.port):
        yield server


def data_files(ws, folder):
    files = (ws.server.folder / "warehouse/own.db" / folder).rglob("[!._]*")
    return [path for path in files if path.is_file()]


@pytest.mark.essential
def test_a_purged_table_is_written_like_a_managed_one(own):
    assert ("Table Type:", "EXTERNAL_TABLE") in [
        (name.strip(), (value or "").strip()) for name, value, _ in own.admin(f"describe formatted {DAILY}")
    ]
    run = own.load_rows(DAILY, notes((1, "a")))
    assert own.rows(DAILY) == bag([(1, "", "a")])
    own.undo(run.id)
    assert own.partitions(DAILY) == []
    own.admin(f"alter table {DAILY} add partition (dt = 'a')")
    assert (own.rows(DAILY), own.unneeded_work_tables()) == (bag([]), set())


def test_a_partition_is_emptied_with_ordinary_grants(own):
    own.admin(
        f"alter table {DAILY} set tblproperties ('EXTERNAL' = 'FALSE')",
        f"grant select, insert, delete on {DAILY} to user guest",
    )
    guest = own.through("guest", user="guest", work_database="guest_work")
    guest.load_rows(DAILY, notes((1, "a"), (2, "b")))
    guest.sql(f"truncate table {DAILY} partition (dt = 'a')", write=True, allow_shrink=True)
    assert (guest.rows(DAILY), guest.partitions(DAILY)) == (bag([(2, "", "b")]), ["a", "b"])


def test_a_script_task_runs_without_the_job_name_that_is_refused(own):
    own.write("tasks/t/task.toml", f'kind = "script"\ntarget = "{PLAIN}"')
    own.write(
        "tasks/t/script.sql", f"set mapreduce.job.name=nightly; insert overwrite table {PLAIN} select 1, 'a'"
    )
    own.run("t")
    assert own.rows(PLAIN) == bag([(1, "a")])


def test_doctor_names_a_refused_setting(own):
    ws = own.through("tuned")
    with (ws.root / "sqlkit.toml").open("a") as file:
        file.write('settings = { "hive.exec.scratchdir" = "/elsewhere" }\n')
    problems = [remark["message"] for remark in ws.doctor() if remark["status"] == "problem"]
    assert "Cannot modify hive.exec.scratchdir" in problems[0]


@pytest.mark.parametrize("table", [pytest.param(DAILY, marks=pytest.mark.essential), PLAIN])
def test_a_transactional_table_is_written_and_undone(own, table):
    partitions = "partitioned by (dt string)" * (table == DAILY)
    own.admin(f"drop table {table}", f"create table {table} (id int, note string) {partitions} {ACID}")
    own.load_rows(table, notes((1, "a"), (2, "b")) if partitions else [{"id": 1}, {"id": 2}])
    before = own.rows(table)
    run = own.load_rows(table, notes((3, "a"), (4, "c")) if partitions else [{"id": 3}, {"id": 4}])
    assert sorted(row[0] for row in own.rows(table)) == ([2, 3, 4] if partitions else [3, 4])
    own.undo(run.id)
    assert own.rows(table) == before
    assert not partitions or own.partitions(table) == ["a", "b"]


def test_hive_3_empties_a_table_without_an_overwrite(own, monkeypatch):
    own.admin(f"alter table {PLAIN} set tblproperties ('EXTERNAL' = 'FALSE')")
    monkeypatch.setattr(Hive, "_is_hive_3", True)
    run = own.load_rows(PLAIN, [{"id": 1}])
    assert own.rows(PLAIN) == bag([(1, None)])
    own.undo(run.id)
    # An overwrite would leave an empty file.
    assert data_files(own, "plain") == []
