"""Parsing and generating Hive's DDL."""

import pytest

from sqlkit.errors import InputError
from sqlkit.sql.ddl import create_text, hive_create, parse_tables
from sqlkit.sql.tables import Buckets, TextFormat, parse_columns, with_properties
from sqlkit.sql.types import type_name

EVERYTHING = r"""
(a int comment 'a;${x}\'\n', u uniontype<int,array<char(3)>>, ts array<timestamp>,
 s struct<`a b`:varchar(3), date:date, order:map<int,decimal>>)
comment '表' partitioned by (p string) clustered by (A) sorted by (a desc, ts) into 3 buckets
row format delimited fields terminated by '\001' escaped by '\134' map keys terminated by '\t'
lines terminated by '\n' null defined as '' location 'landing/x' tblproperties ('sqlkit.nanoseconds'='ts')
"""
LAZY = "row format serde 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'"


def table(ddl):
    return parse_tables(f"create table t {ddl}", "t.sql")[0]


def test_every_clause_of_the_ddl_is_parsed():
    parsed = table(EVERYTHING)
    assert [column.formatted_type for column in parsed.file_columns] == [
        "int",
        "uniontype<int,array<char(3)>>",
        "array<timestamp>",
        "struct<a b:varchar(3),date:date,order:map<int,decimal(10,0)>>",
    ]
    assert parsed.buckets == Buckets(("a",), 3, (("a", True), ("ts", False)))
    assert parsed.text_format == TextFormat(map_keys="\t", null="", escape="\\")
    assert parsed.column("ts").type.value_type.unit == "ns"
    kept = parse_columns(tuple((column.name, type_name(column.type)) for column in parsed.columns))
    assert [column.type for column in kept] == parsed.schema.types


@pytest.mark.parametrize(
    "ddl",
    [
        EVERYTHING,
        f"(a int) {LAZY} with serdeproperties ('field.delim'='|', 'serialization.encoding'='GBK')",
        "(a int) row format serde 'x.OpenCSVSerde' with serdeproperties ('separatorChar'='\\t')",
        "(a int) row format serde 'org.openx.data.jsonserde.JsonSerDe'",
        "(a int) stored as inputformat 'x.LzoTextInputFormat' outputformat 'y'",
        "(a int) row format serde 'x.OrcSerde' stored as inputformat 'x.OrcInputFormat' outputformat 'y'",
        "(a int) tblproperties ('serialization.null.format'='', 'EXTERNAL'='TRUE')",
    ],
    ids=range(7),
)
def test_ddl_reads_back_as_the_same_table(ddl):
    parsed = table(ddl)
    assert parse_tables(create_text(parsed), "text") == [parsed]
    assert parse_tables(hive_create(parsed).sql("hive", identify=True), "tree") == [parsed]


def test_properties_change_how_files_are_read():
    changed = with_properties(table("(a int)"), {"field.delim": ",", "EXTERNAL": "true"})
    assert (changed.text_format.fields, changed.external) == (",", True)


@pytest.mark.parametrize(
    ("ddl", "message"),
    [
        ("(a char(256))", "a char is 1 to 255 characters long"),
        ("(a map<array<int>,int>)", "keys of a map"),
        ("(a int) partitioned by (p array<int>)", "p must have a primitive type"),
        ("(a int) clustered by (b) into 2 buckets", "has no column 'b'"),
        ("(a int) clustered by (a) into 0 buckets", "1 to 100,000 buckets"),
        ("(a int) row format delimited lines terminated by ';'", "only be terminated by"),
        ("(a int) tblproperties ('skip.header.line.count'='one')", "number of lines"),
        ("(a int) tblproperties ('bucketing_version'='3')", "1 or 2"),
        ("(a int) stored as csv", "STORED AS takes"),
    ],
)
def test_wrong_ddl_is_refused(ddl, message):
    with pytest.raises(InputError, match=message):
        table(ddl)
