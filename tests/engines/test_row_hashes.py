"""A row's hash decides whether anything is published, so it must see every change."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlkit.engines.cluster import hive_row_text
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.fingerprint import fingerprints
from tests.support import refusal

LONG = list(range(1, 40))
KEYS = [(f"k{n:02}", n) for n in range(20)]
# Values of one type that must all have different hashes. Hive's own hash() is the same for many of them.
SIMPLE = {
    "string": [None, "", " ", "N", "NULL", "\\N"],
    "binary": [None, b"", b"\0", b"\xfe", b"\xff"],
    "float": [None, 0.0, 126.75225, 126.752258, 1.0, 1.0000001],
    "double": [None, 0.0, 0.3, 0.1 + 0.2, float("nan")],
    "decimal(38, 2)": [None, *map(Decimal, ("0", "-0.01", "0.01", "1e30"))],
    "timestamp": [None, datetime(1970, 1, 1), datetime(1970, 1, 1, 0, 0, 0, 1000)],
}
NESTED = {
    "array<int>": [None, [], LONG, *([*LONG, *end] for end in ([None], [0], [1, 0], [0, 31]))],
    "array<float>": [[126.75225], [126.752258], [float("nan"), float("-inf"), None]],
    "struct<t: timestamp, m: map<int, float>>": [
        {"t": datetime(2020, 1, 1), "m": [(1, value)]} for value in (1.0, 1.0000001)
    ],
    "array<string>": [[*"x" * 40, *end] for end in ([None, ""], ["", None], ["null", ""], ["Aa"], ["BB"])],
    "array<array<int>>": [[[1, None]], [[1, 0]], [[0, 31]], [[1], [0]], [[1, 0], []], [[1, 0], None]],
    "map<string, int>": [
        [*KEYS, *end] for end in ([("z", None)], [("z", 0)], [("y", 4), ("z", 8)], [("y", 8), ("z", 4)])
    ],
    "map<boolean, int>": [[(False, 0), (True, 1)], [(False, None), (True, 1)]],
    "struct<a: string, b: array<int>>": [
        None,
        {},
        {"a": ""},
        *({"b": [*LONG[:20], end]} for end in (None, 0)),
    ],
    "map<string, array<int>>": [[("k", [1, 2, end])] for end in (None, 0)],
}


def table_of(ws, cases):
    """A row for each value, with NULL in the other columns."""
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(cases))
    ws.keep_only().write("tables/own.sql", f"create table own.t (id int, {columns}) stored as orc")
    rows = [{"id": 0}]
    for number, values in enumerate(cases.values()):
        rows += [
            {"id": len(rows) + n, f"c{number}": v} for n, v in enumerate(v for v in values if v is not None)
        ]
    table = ws.project().table("own.t")
    return table, pa.Table.from_pylist(rows, table.schema)


@pytest.mark.essential
@pytest.mark.parametrize("cases", [SIMPLE, NESTED], ids=["simple", "nested"])
def test_different_values_have_different_hashes(blank, cases):
    table, rows = table_of(blank, cases)
    engine, name = blank.engine(writing=True), "sqlkit_work.sent"
    engine.upload(name, rows)
    outputs = [build.column("id"), build.named(engine.row_hash(table.columns[1:]), "h")]
    alike = {}
    for row in engine.query(build.select(outputs, name)).to_pylist():
        alike.setdefault(row["h"], []).append(row["id"])
    assert [rows.take(ids).to_pylist() for ids in alike.values() if len(ids) > 1] == []
    assert len(alike) == rows.num_rows


@pytest.fixture
def arrays(blank):
    blank.keep_only().write("tables/own.sql", "create table own.t (id int, a array<int>) stored as orc")
    return blank.ready()


def test_a_change_late_in_an_array_is_published_and_longer_neighbours_change_no_hash(arrays):
    old = [{"id": 1, "a": [*LONG, None]}, {"id": 2, "a": LONG}]
    arrays.load_rows("own.t", old)
    new = [{"id": 1, "a": [*LONG, 0]}, old[1], {"id": 3, "a": LONG * 2}]
    run = arrays.load_rows("own.t", new)
    assert (run.added, run.removed) == (2, 1)
    assert arrays.sql("select a from own.t where id = 1")[0].to_pylist() == [[*LONG, 0]]
    engine, table = arrays.engine(), arrays.project().table("own.t")
    second = table, Slice().rows(table).where(build.column("id").eq(2))
    assert fingerprints(engine, [second, (table, Slice().rows(table))])[:1] == fingerprints(engine, [second])


@pytest.mark.only("hive")
def test_hive_refuses_an_array_that_it_cannot_compare(arrays):
    run = refusal(arrays.load_rows, "own.t", [{"a": [0] * (hive_row_text.MAX_VALUES + 1)}])
    assert "cannot tell whether a has changed" in run.message
    assert not arrays.rows("own.t")


@pytest.mark.only("hive")
def test_hive_keeps_the_fingerprints_that_ledgers_hold(blank):
    cases = {
        "string": ["a"],
        "array<int>": [[], [1, None], list(range(32))],
        "array<string>": [list("x" * 40)],
        "map<string, int>": [KEYS[:16]],
        "struct<a: string, b: array<int>>": [{"a": "x", "b": [1, 2]}],
    }
    table, rows = table_of(blank, cases)
    engine = blank.engine(writing=True)
    engine.upload("sqlkit_work.sent", rows)
    assert fingerprints(engine, [(table, Slice().rows(table, "sqlkit_work.sent"))]) == [
        "8:6093179774926503704"
    ]


@pytest.mark.parametrize("name", ["a", "d"])
def test_a_constant_array_leaves_its_neighbours_their_types(own, name):
    own.load_rows("own.plain", [{"id": 1}])
    outputs = "cast(1.5 as decimal(5, 2)) d, cast('2020-01-02 03:04:05' as timestamp) ts, 2 n"
    for source in ("", " from own.plain"):
        found = own.sql(f"select {outputs}, array(1) {name}, array(array(2)) b{source}")
        values = [column[0].as_py() for column in found.columns]
        assert values == [Decimal("1.50"), datetime(2020, 1, 2, 3, 4, 5), 2, [1], [[2]]]
