"""Tables that an engine must not write, or must not read: ACID, Hive 3's buckets, Iceberg and Delta."""

import pytest

from sqlkit.engines.cluster.hive import Hive
from sqlkit.errors import RefusedError
from tests.engines.support import DAILY, PLAIN, notes
from tests.support import ZIPPER, bag, change, refusal

BUCKETS = "clustered by (id) into 2 buckets stored as orc"
LAKES = {"iceberg": "partitioning = array['dt', 'bucket(id, 2)']", "delta": "partitioned_by = array['dt']"}


def problems(ws):
    return [remark["message"] for remark in ws.doctor() if remark["status"] == "problem"]


def recreate(ws, properties):
    ddl = f"create table {PLAIN} (id int, note string) {BUCKETS} tblproperties ({properties})"
    ws.admin(f"drop table {PLAIN}", ddl)


@pytest.mark.essential
@pytest.mark.only("spark")
def test_spark_does_not_read_a_transactional_table(own):
    recreate(own, "'transactional' = 'true'")
    own.admin(f"create view own.over_it as select id from {PLAIN} union all select 1")
    for query in (f"select count(*) from {PLAIN}", "select * from own.over_it"):
        with pytest.raises(RefusedError, match=r"own.plain is a transactional \(ACID\) table"):
            own.sql(query)
    assert "transactional" in refusal(own.load_rows, PLAIN, [{"id": 1}]).message
    assert ["(ACID)" in message for message in problems(own)] == [True]


@pytest.mark.only("spark")
def test_spark_does_not_write_hive_3s_buckets(own):
    recreate(own, "'bucketing_version' = '2'")
    assert "the wrong buckets" in refusal(own.load_rows, PLAIN, [{"id": 1}]).message
    assert own.rows(PLAIN) == bag([])


@pytest.mark.only("hive2")
def test_a_zipper_is_not_written_into_subfolders(blank):
    """With these settings, MapReduce writes each side of a union to a subfolder, as Tez always does."""
    with (blank.root / "sqlkit.toml").open("a") as file:
        names = ("hive.optimize.union.remove", "mapreduce.input.fileinputformat.input.dir.recursive")
        merges = ("hive.merge.mapfiles", "hive.merge.mapredfiles")
        pairs = [*(f'"{name}" = "true"' for name in names), *(f'"{name}" = "false"' for name in merges)]
        file.write(f"settings = {{ {', '.join(pairs)} }}\n")
    ws = blank.keep_only("employees").ready()
    days = {"20190725": "1", "20190726": "2"}
    ws.load_rows("biz_emp", [change(key, "P4", f"2019-07-{ds[6:]} 10:00:00", ds) for ds, key in days.items()])
    for day in days:
        ws.run("employee_zipper", day)
    folder = ws.server.folder / "warehouse" / ZIPPER.removeprefix("default.").replace(".", ".db/")
    assert {path.is_file() for path in folder.iterdir()} == {True}
    assert len(ws.rows(ZIPPER)) == 2


@pytest.mark.only("hive2")
def test_a_plan_without_write_times_gives_no_versions(own, monkeypatch):
    own.load_rows(DAILY, notes((1, "a")))
    table, send = own.project().table(DAILY), Hive._send_named
    assert own.engine().partition_versions(table)

    def as_hive_4(engine, name, /, **nodes):
        reply = send(engine, name, **nodes)
        if name == "partitions_in_full":
            reply.rows[:] = [(line,) for (line,) in reply.rows if "lastDdlTime" not in line]
        return reply

    monkeypatch.setattr(Hive, "_send_named", as_hive_4)
    assert own.engine().partition_versions(table) is None


@pytest.mark.only("trino")
@pytest.mark.parametrize("catalog", [pytest.param("iceberg", marks=pytest.mark.essential), "delta"])
def test_a_lake_table_is_read_but_not_written(own, catalog):
    lake = f"{catalog}.own.lake"

    def create(first_note):
        rows = f"(1, '2020', '{first_note}'), (2, '2020', 'b'), (3, '2021', 'c'), (4, '2022', 'd')"
        select = f"select id, cast(dt as varchar) dt, cast(note as varchar) note from (values {rows})"
        where = "where id < 4" * (catalog == "delta")
        own.admin(f"create table {lake} with ({LAKES[catalog]}) as {select} t (id, dt, note) {where}")

    create("a")
    # Trino changes no Delta table on a local disk.
    if catalog == "iceberg":
        own.admin(f"delete from {lake} where id = 4")
    own.write("tables/lake.sql", "create table own.lake (id int, note string) partitioned by (dt string)")
    own.write("tasks/t/select.sql", "select id, note from own.lake where dt = ${dt}")
    own.write("tasks/t/task.toml", 'kind = "partition"\ntarget = "own.daily"\nformat = "yyyy"')

    def states():
        return [each["state"] for each in own.status("t", start=2020, end=2021)]

    assert (problems(own), own.partitions("own.lake")) == ([], ["2020", "2021"])
    own.run("t", start=2020, end=2021)
    assert own.rows(DAILY) == bag([(1, "a", "2020"), (2, "b", "2020"), (3, "c", "2021")])
    assert states() == ["done", "done"]
    if catalog == "iceberg":
        own.admin(f"update {lake} set note = 'z' where id = 1")
    else:
        own.admin(f"drop table {lake}")
        create("z")
    assert states() == ["stale", "done"]
    assert (
        f"its format is {catalog.capitalize()}" in refusal(own.load_rows, "own.lake", notes((1, "a"))).message
    )

    direct = own.through("direct", catalog=catalog, writable=False)
    assert direct.one("select count(*) from own.lake") == 3
    assert [each for each in direct.check("own.lake") if each["status"] == "block"] == []
    assert len(direct.profile("own.lake")) == 3
