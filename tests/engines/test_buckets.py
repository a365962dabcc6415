"""Hive's hash, and its bucket samples, on every engine."""

import csv
from functools import reduce
from pathlib import Path

import pytest
from sqlglot import exp

from sqlkit.errors import Error, InputError
from sqlkit.sql import build
from sqlkit.sql.parsing.parse import parse_expression
from sqlkit.sql.rewriting.hashing import hive_hash
from sqlkit.sql.types import parse_type
from tests.engines.support import DAILY, PLAIN
from tests.support import bag

OTHERS = ("duckdb", "spark", "trino", "presto")
# Types, values and Hive 2.3's hashes of them.
EVERYWHERE = [
    ("string", "'abc'", 96354),
    ("string", "''", 0),
    ("string", "'重庆 é😀 and a longer text'", 194441559),
    ("string", "null", 0),
    ("varchar(9)", "'重庆 '", -766145411),
    ("varchar(9)", "''", 1),
    ("char(9)", "'ab  '", 4066),
    ("binary", "unhex('ff01')", 931),
    ("boolean", "true", 1),
    ("tinyint", "-7", -7),
    ("int", "-2147483648", -2147483648),
    ("int", "null", 0),
    ("bigint", "-1", 0),
    ("bigint", "9223372036854775807", -2147483648),
    ("bigint", "-12345678901234", 1942889675),
    ("date", "'1969-12-30'", -2),
    ("date", "'2019-07-25'", 18102),
]
EMBEDDED = [
    ("float", "-1.5", -1077936128),
    ("double", "0.1", -1507852285),
    ("double", "-1e300", 1983353248),
    ("timestamp", "'2019-07-25 10:11:12.123456'", 269855248),
    ("timestamp", "'1969-07-25 10:11:12.5'", -502922544),
    ("timestamp", "'9999-12-31 00:00:01'", -214016),
    ("array<int>", "array(1, null, -3)", 958),
    ("array<array<string>>", "array(array('a'), array('b', 'c'))", 6144),
    ("map<string,int>", "map('a', 1, 'b', -2)", -4),
    ("struct<a:int,b:string>", "named_struct('a', 1, 'b', 'x')", 151),
]


def typed(kind, value):
    return value if "<" in kind else f"cast({value} as {kind})"


def hashes(warehouse, cases, version):
    engine = warehouse.engine()
    calls = [
        hive_hash([(parse_expression(typed(kind, value), kind), parse_type(kind))], engine.dialect, version)
        for kind, value, _ in cases
    ]
    rows = engine.query(exp.select(*(build.named(call, f"h{n}") for n, call in enumerate(calls))))
    return [
        (kind, value, found[0].as_py()) for (kind, value, _), found in zip(cases, rows.columns, strict=True)
    ]


@pytest.mark.only("hive2")
def test_the_known_hashes_are_hives(blank):
    calls = ", ".join(f"hash({typed(kind, value)})" for kind, value, _ in EVERYWHERE + EMBEDDED)
    assert list(blank.admin(f"select {calls}")[0]) == [known for *_, known in EVERYWHERE + EMBEDDED]


@pytest.mark.only(*OTHERS)
def test_the_first_hash(blank):
    cases = EVERYWHERE + EMBEDDED * (blank.server.engine == "duckdb")
    assert hashes(blank, cases, 1) == cases
    with pytest.raises(InputError, match=r"hash of a decimal\(5,2\) cannot"):
        hashes(blank, [("decimal(5,2)", "1", 0)], 1)


@pytest.mark.only(*OTHERS)
def test_the_second_hash(blank):
    with (Path(__file__).parents[1] / "cases/bucket-hashes-v2.tsv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file, delimiter="\t")
    engine = blank.engine()
    for kind in ("string", "int", "bigint"):
        known = {value: int(hashed) for of, value, hashed, _ in rows if of == kind} | {None: 0}
        texts = build.union_all(exp.select(build.named(build.literal(text), "text")) for text in known)
        value = exp.cast(build.column("text"), parse_type(kind))
        hashed = build.named(hive_hash([(value, parse_type(kind))], engine.dialect, 2), "hashed")
        found = engine.query(build.select([build.column("text"), hashed], texts))
        assert dict(zip(*found.to_pydict().values(), strict=True)) == known


KEYS = [(n, None if n == 7 else f"键{n}" * (n % 4), n * 3**30) for n in range(-9, 12)] + [(None, "x", None)]


def java_hash(value):
    if isinstance(value, str):
        return reduce(lambda so_far, byte: so_far * 31 + (byte ^ 128) - 128, value.encode(), 0)
    return (value or 0) if abs(value or 0) < 2**31 else value ^ (value >> 32)


@pytest.fixture
def bucketed(blank):
    blank.keep_only()
    blank.write(
        "tables/own.sql",
        "create table own.plain (id int, name string, big bigint) stored as orc;"
        "create table own.daily (id int, name string, big bigint) clustered by (name) into 3 buckets "
        "stored as orc",
    )
    blank.ready()
    for table in (PLAIN, DAILY):
        blank.load_rows(table, [dict(zip(("id", "name", "big"), row, strict=True)) for row in KEYS])
    return blank


def test_a_sample_has_hives_very_rows(bucketed):
    samples = [
        (DAILY, 1, 3, "", lambda row: java_hash(row[1])),
        (DAILY, 5, 6, "", lambda row: java_hash(row[1])),
        (DAILY, 1, 2, "on id", lambda row: java_hash(row[0])),
        (PLAIN, 2, 4, "on s.big", lambda row: java_hash(row[2])),
        (PLAIN, 3, 5, "on id, name", lambda row: 31 * java_hash(row[0]) + java_hash(row[1])),
    ]
    for table, x, y, on, hashed in samples:
        expected = [row for row in KEYS if (hashed(row) & 0x7FFFFFFF) % y == x - 1]
        assert 0 < len(expected) < len(KEYS)
        rows = bucketed.sql(f"select s.* from {table} tablesample (bucket {x} out of {y} {on}) s")
        assert bag(rows.to_pylist()) == bag(expected), (table, x, y, on)
    assert bucketed.one(f"select count(*) from {PLAIN} tablesample (bucket 1 out of 1 on rand())") == len(
        KEYS
    )
    for wrong in ("bucket 1 out of 2", "bucket 3 out of 2 on id"):
        with pytest.raises(Error, match=r"(?i)bucket|sample"):
            bucketed.sql(f"select * from {PLAIN} tablesample ({wrong})")


@pytest.mark.only("duckdb", "hive2", "trino")
@pytest.mark.parametrize("layout", ["dt string)", "note string) partitioned by (dt string)"])
def test_a_bucketed_table_is_rewritten_and_put_back(blank, layout):
    buckets = "clustered by (id) sorted by (id desc) into 2 buckets stored as orc"
    blank.keep_only().write("tables/own.sql", f"create table {DAILY} (id int, {layout} {buckets}")
    ids = lambda: sorted(blank.sql(f"select id from {DAILY}")[0].to_pylist())  # noqa: E731
    more = {"note": "a"} if "note" in layout else {}
    blank.ready().load_rows(DAILY, [{"id": n, "dt": "x", **more} for n in (1, 2)])
    run = blank.load_rows(DAILY, [{"id": n, "dt": "x", **more} for n in (2, 3)])
    assert ids() == [2, 3]
    blank.undo(run.id)
    assert ids() == [1, 2]
