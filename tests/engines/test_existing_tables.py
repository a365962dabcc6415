"""Tables that someone else made, and `doctor` and `setup`."""

import re

import pytest

from sqlkit import Error
from tests.engines.support import CLUSTERS, DAILY, PLAIN, notes, spoil_first_insert
from tests.support import bag, refusal

pytestmark = pytest.mark.only(*CLUSTERS)

TEXT_TABLE = {
    True: "create table own.daily (note string, id int) partitioned by (dt string)"
    " row format delimited fields terminated by '\\t' stored as textfile tblproperties ('team' = 'ops')",
    False: "create table own.daily (note varchar, id int, dt varchar)"
    " with (format = 'TEXTFILE', partitioned_by = array['dt'])",
}


def by_subject(remarks):
    return {remark["subject"]: f"{remark['status']}: {remark['message']}" for remark in remarks}


def definition(ws, table):
    """The DDL, without the times and statistics that any write moves."""
    rows = ws.admin(
        f"describe formatted {table}" if ws.server.speaks_hiveql else f"show create table {table}"
    )
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    moving = r"(?m)transient_lastDdlTime=\d+|^.*(Statistics|STATS|num[A-Z]|Size|transient_lastDdlTime ).*\n"
    return re.sub(moving, "", text)


def test_a_text_table_keeps_its_form_and_refuses_what_it_cannot_hold(own):
    own.admin("drop table own.daily", TEXT_TABLE[own.server.speaks_hiveql])
    before = definition(own, DAILY)
    assert own.setup()[0]["status"] == "ok"
    own.load_rows(DAILY, notes((1, "a/b c", "张三"), (2, "b", "")))
    delimiter = "\t" if own.server.speaks_hiveql else "\x01"
    run = refusal(
        own.load_rows, DAILY, notes(*((3, "b", text) for text in ("x\ny", delimiter, "\\N", "fine")))
    )
    assert own.findings(run)["unstorable_text"].count == 3
    assert own.rows(DAILY) == bag([(1, "张三", "a/b c"), (2, "", "b")])
    assert (own.partitions(DAILY), definition(own, DAILY)) == (["a/b c", "b"], before)


def test_arrays_get_a_trial_in_a_text_table(blank):
    ws = blank.keep_only()
    ws.write("tables/own.sql", "create table own.t (words array<string>) partitioned by (dt string)")
    ws.ready().edit("tables/own.sql", "(dt string)", "(dt string) stored as orc")
    ws.load_rows("own.t", [{"words": ["a", "b"], "dt": "1"}])
    run = refusal(ws.load_rows, "own.t", [{"words": ["a\nb", "c"], "dt": "1"}, {"words": ["d"], "dt": "1"}])
    assert ws.findings(run)["changed_by_format"].count == 1
    assert (ws.one("select words from own.t"), ws.unneeded_work_tables()) == (["a", "b"], set())


@pytest.mark.only("hive")
def test_a_managed_table_keeps_its_location(own, tmp_path):
    place = f"stored as rcfile location '{(tmp_path / 'plain').as_uri()}'"
    own.admin("drop table own.plain", f"create table own.plain (id int, note string) {place}")
    before = definition(own, PLAIN)
    own.load_rows(PLAIN, [{"id": 1, "note": "a\nb"}])
    assert (own.rows(PLAIN), definition(own, PLAIN)) == (bag([(1, "a\nb")]), before)
    assert any((tmp_path / "plain").iterdir())
    own.admin("alter table own.plain set tblproperties ('skip.header.line.count' = '1')")
    assert "would skip rows" in by_subject(own.doctor())[PLAIN]


@pytest.mark.only("spark")
def test_sparks_own_tables_keep_other_partitions_and_get_back_the_rows_that_a_failure_loses(own, monkeypatch):
    own.admin(
        "drop table own.daily",
        "drop table own.plain",
        "create table own.daily (id int, note string, dt string) using parquet partitioned by (dt)",
        "create table own.plain (id int, note string) using parquet",
        "insert into own.daily values (1, 'old', 'a'), (2, 'old', 'b')",
        "insert into own.plain values (1, 'old')",
    )
    own.load_rows(DAILY, notes((3, "b", "new")))
    assert own.rows(DAILY) == bag([(1, "old", "a"), (3, "new", "b")])

    spoil_first_insert(monkeypatch, "raise_error(note) IS NULL")
    run = refusal(own.load_rows, PLAIN, [{"id": 2, "note": "a task that dies"}])
    assert "Readers will see it empty" in "".join(own.report(run.id).notes)
    assert "the old rows were put back" in run.message
    assert own.rows(PLAIN) == bag([(1, "old")])

    # A table in Hive's format never loses them.
    spoil_first_insert(monkeypatch, "raise_error(note) IS NULL")
    own.admin("drop table own.plain", "create table own.plain stored as orc as select 1 as id, 'old' as note")
    assert "old rows are in place" in refusal(own.load_rows, PLAIN, [{"id": 2, "note": "dies"}]).message


def test_doctor_and_setup(blank):
    ws = blank.keep_only("employees", "stocks")
    reader = ws.through("reader", writable=None)
    found = by_subject(reader.doctor())
    assert found["connection"].startswith("ok") and "read-only" in found["staging"]
    assert found["biz_emp"].startswith("problem: The table is missing")
    assert {remark["status"] for remark in reader.setup()} == {"problem"}
    with pytest.raises(Error, match="The connection reader is read-only"):
        reader.run("stock_reload", 1991)
    assert "setup` creates it" in refusal(ws.run, "stock_reload", 1991).message

    limited = ws.through("limited", writable=["sensitop.*", "zipper_biz_emp"])
    assert [name for name, text in by_subject(limited.setup()).items() if "created:" not in text] == [
        "biz_emp"
    ]
    assert [name for name, text in by_subject(ws.setup()).items() if "created:" in text] == ["biz_emp"]
    assert {remark["status"] for remark in ws.doctor()} == {"ok"}
    with pytest.raises(Error, match="may not write biz_emp"):
        limited.load_rows("biz_emp", [])
    with pytest.raises(Error, match="say which run to undo"):
        ws.undo()

    ws.edit("tables/stocks.sql", "dealAmount int comment 'Deals'", "dealAmount bigint, extra string")
    ws.edit("tables/stocks.sql", "PE1 double comment 'P/E, dynamic',", "")
    message = by_subject(ws.doctor())["sensitop.equd"]
    assert re.search("would blank pe1.*dealAmount is int(eger)? there, but bigint.*no column extra", message)
    assert "cannot be written" in refusal(ws.load_text, "sensitop.equd", "secID,year\nx,1991").message
    assert ws.unneeded_work_tables() == set()


def test_external_tables_and_views_are_not_written(own, tmp_path):
    (folder := tmp_path / "raw").mkdir()
    external = f"create external table own.plain (id int, note string) location '{folder.as_uri()}'"
    if not own.server.speaks_hiveql:
        external = (
            f"create table own.plain (id int, note varchar) with (external_location = '{folder.as_uri()}')"
        )
    own.admin("drop table own.plain", external)
    assert "it is external" in refusal(own.load_rows, PLAIN, [{"id": 1}]).message
    own.admin("drop table own.plain", "create view own.plain as select id, note from own.daily")
    try:
        assert "it is a view" in refusal(own.load_rows, PLAIN, [{"id": 1}]).message
    finally:
        own.admin("drop view own.plain")


def test_the_connections_settings_reach_the_session(blank):
    name, value = (
        ("mapreduce.job.queuename", "etl") if blank.server.speaks_hiveql else ("query_priority", "7")
    )
    ws = blank.through("queued")
    with (ws.root / "sqlkit.toml").open("a") as file:
        print(f'settings.{name} = "{value}"', file=file)
    [row] = ws.admin(f"set {name}" if ws.server.speaks_hiveql else f"show session like '{name}'")
    assert "=".join(row[:2]) == f"{name}={value}"
