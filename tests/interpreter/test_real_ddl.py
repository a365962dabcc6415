"""DDL as people keep it: in tables/, and run as a script."""

import pytest

from sqlkit.authoring.validation import validate
from sqlkit.errors import Error, InputError
from sqlkit.project import Project
from sqlkit.sql.ddl import create_text, hive_create, parse_tables
from tests.interpreter.support import column, results

DDL = r"""
-- 原始数据层
set hivevar:db=shop;
set root=/warehouse/shop;
add jar /opt/serde.jar;
create database if not exists ${db} comment '商店' location 'hdfs://nn.example:8020/warehouse/shop';
use ${hivevar:db};

drop table if exists ods_log;
CREATE EXTERNAL TABLE ods_log (`line` string comment '一行；日志') PARTITIONED BY (`dt` string) -- 按天
STORED AS INPUTFORMAT 'com.hadoop.mapred.DeprecatedLzoTextInputFormat'
OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
LOCATION '${hiveconf:root}/ods/ods_log';
msck repair table ods_log;

drop table if exists ods_inc;
create external table ods_inc (`type` string, `data` struct<id :string, n :int>)
row format serde 'org.apache.hadoop.hive.serde2.JsonSerDe' location 's3a://bucket/landing/ods_inc/';
create external table ods_x (id int) row format serde 'org.openx.data.jsonserde.JsonSerDe'
with serdeproperties ('case.insensitive'='TRUE');

CREATE TABLE `shop.dwd`(
  `id` int COMMENT '\u7F16\u53F7')
ROW FORMAT SERDE
  'org.apache.hadoop.hive.ql.io.orc.OrcSerde'
STORED AS INPUTFORMAT
  'org.apache.hadoop.hive.ql.io.orc.OrcInputFormat'
OUTPUTFORMAT
  'org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat'
LOCATION
  'hdfs://nn.example:8020/user/hive/warehouse/shop.db/dwd'
TBLPROPERTIES (
  'COLUMN_STATS_ACCURATE'='{\"BASIC_STATS\":\"true\"}',
  'numRows'='7',
  'transient_lastDdlTime'='1600000000');
"""
FILL = """use shop; load data local inpath 'landing/a.json' into table ods_inc;
    load data local inpath 'landing/a.json' into table ods_x;
    load data local inpath 'landing/a.json' into table ods_log partition (dt='1');
    insert into dwd select data.n from ods_inc;
    select id, line from dwd, ods_log"""


def test_a_file_of_ddl_is_read_as_written():
    log, *_, dwd = tables = parse_tables(DDL, "ods.sql")
    assert [table.name for table in tables] == ["shop.ods_log", "shop.ods_inc", "shop.ods_x", "shop.dwd"]
    assert [table.stored_as for table in tables] == ["textfile", "json", "json", "orc"]
    assert (log.location, dwd.columns[0].comment) == ("/warehouse/shop/ods/ods_log", "编号")
    assert "DeprecatedLzoTextInputFormat" in hive_create(log).sql("hive")
    assert "numRows" not in hive_create(dwd).sql("hive")
    assert [parse_tables(create_text(table), "again")[0] for table in tables] == tables
    for text, reason in {
        "drop table if exists t\ncreate table t (a int)": "line 3.*; missing",
        "use ${db}": r"line 2.*SET hivevar:db=",
        "create table ${db}.t (a int)": "has no value",
        "insert into t values (1)": "not a CREATE TABLE",
        "alter table t add columns (b int)": "not a CREATE TABLE",
        "set hive.default.fileformat=orc": "its STORED AS",
    }.items():
        with pytest.raises(InputError, match=reason):
            parse_tables(f"\n{text}", "bad.sql")


def test_a_location_in_tables_is_a_clusters_or_a_landing_folder_but_never_a_mistyped_one(ws):
    ws.write("landing/in/a.txt", "a\n")
    mistyped = ["landng/in", "/landing/new", "/moved/from/landing/in", f"{ws.root}/landng/in"]
    locations = [*mistyped, "./landing/in", f"{ws.root}/landing/in", "/data/landing/other"]
    lines = (f"create external table t{n} (a string) location '{at}';" for n, at in enumerate(locations))
    ws.write("tables/z.sql", "\n".join(lines))
    ws.write("tables/shop.sql", DDL)
    assert [(issue.file, issue.line) for issue in validate(ws.root)] == [
        ("tables/z.sql", n) for n in (1, 2, 3, 4)
    ]
    with pytest.raises(InputError, match="Write 'landing/in'"):
        ws.sql("select * from t2")
    assert column(ws, "select * from t4 union all select * from t5 union all select * from t6") == ["a", "a"]
    ws.write("sqlkit.toml", "[connections.prod]\nengine = 'hive'\nhost = '127.0.0.1'")
    on_cluster = Project(ws.root, "prod").table("ods_log")
    assert on_cluster.external and on_cluster.location == "/warehouse/shop/ods/ods_log"


@pytest.mark.large
@pytest.mark.parametrize("in_tables", [True, False])
def test_a_clusters_table_lives_in_the_embedded_warehouse(ws, tmp_path, in_tables):
    ws.write("landing/a.json", line := '{"type": "insert", "data": {"id": "x", "n": 3}}')
    if in_tables:
        ws.write("tables/shop.sql", DDL)
    else:
        results(ws, DDL, any_file=True)
    assert results(ws, FILL)[-1].rows.to_pylist() == [{"id": 3, "line": line}]
    shown = "\n".join(column(ws, "show create table shop.ods_log"))
    assert parse_tables(shown, "shown") == parse_tables(DDL, "ods.sql")[:1]
    if in_tables:
        ws.write("tasks/dwd/task.toml", "kind = 'partition'\ntarget = 'shop.ods_log'\nformat = 'yyyy'")
        ws.write("tasks/dwd/select.sql", "select type as line from shop.ods_inc where '${dt}' <> ''")
        assert ws.run("dwd", "2024").ok
        assert column(ws, "select line from shop.ods_log where dt = '2024'") == ["insert"]
        return
    # As in Hive, an external table's rows outlive the DROP before its CREATE.
    ws.sql(DDL.partition("create external table ods_x")[0], write=True)
    assert column(ws, "select line from shop.ods_log") == [line]
    create = "create external table e (a string) location '${at}'"
    with pytest.raises(Error, match="Write 'landing/in'"):
        results(ws, create, {"at": "/landing/in"}, any_file=True)
    results(ws, create, {"at": tmp_path / "made/later"}, any_file=True)
    (tmp_path / "made/later").mkdir(parents=True)
    (tmp_path / "made/later/a.txt").write_text("a\n")
    assert column(ws, "select a from e") == ["a"]
