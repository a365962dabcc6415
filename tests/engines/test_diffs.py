"""A diff gives the same answer on every engine, and across two of them."""

import math
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.diff.support import WAYS, check_against_model, put
from tests.engines.support import CLUSTERS, DAILY, notes
from tests.engines.test_values import EVERY_TYPE, every_row
from tests.support import Bench

MOMENT = datetime(2021, 3, 2, 4, 5, 6, 120_000)
# For each column: the two types, a pair of values that are equal, and a pair that are not.
RETYPED = {
    "widened": (pa.int8(), pa.int64(), (5, 5), (5, 261)),
    "flag": (pa.bool_(), pa.int32(), (True, 1), (True, 2)),
    "single": (pa.float32(), pa.float64(), (0.1, 0.1), (None, 1e300)),
    "exact": (pa.int64(), pa.float64(), (2**53, 2.0**53), (2**53 + 1, 2.0**53)),
    "money": (pa.decimal128(9, 2), pa.float64(), (Decimal("0.29"), 0.29), (Decimal("0.29"), 0.2900001)),
    "huge": (pa.decimal128(38, 0), pa.decimal128(38, 10), (7, 7), (10**30, None)),
    "long": (pa.decimal128(38, 0), pa.decimal128(38, 0), (10**30, 10**30), (10**30, 10**30 + 1)),
    "fine": (pa.decimal128(38, 30), pa.decimal128(38, 30), (1, 1), (Decimal("1e-25"), Decimal("2e-25"))),
    "digits": (pa.string(), pa.int32(), ("07.0", 7), ("1.5", 1)),
    "rounded": (pa.string(), pa.decimal128(9, 2), ("1.5", Decimal("1.5")), ("1.005", Decimal("1.01"))),
    "blank": (pa.string(), pa.int32(), (None, None), ("", None)),
    "number": (pa.string(), pa.float64(), ("NaN", math.nan), ("n/a", None)),
    "word": (pa.string(), pa.bool_(), ("TRUE", True), ("no", False)),
    "day": (pa.string(), pa.date32(), ("2021-03-02", date(2021, 3, 2)), ("2021-02-30", date(2021, 3, 2))),
    "moment": (pa.timestamp("us"), pa.string(), (MOMENT, "2021-03-02 04:05:06.12"), (MOMENT, "2021-03-02")),
}


def local(ws):
    return Bench(ws.root, "local")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.large) for n in range(1, len(WAYS)))]
)
def test_random_tables(blank, seed):
    check_against_model(blank, blank, seed)


@pytest.mark.essential
def test_random_tables_across_connections(blank):
    check_against_model(blank, local(blank), 1)


def test_changed_types(blank):
    def side(number):
        columns = {n: pa.array([c[2][number], c[3][number]], c[number]) for n, c in RETYPED.items()}
        return pa.table({"id": [1, 2], **columns})

    found = blank.diff(put(blank, side(0)), put(blank, side(1)), key="id")
    assert [(row.after["id"], row.changed) for row in found.rows] == [(2, list(RETYPED))]
    assert found.tolerated == 0


@pytest.mark.large
def test_a_run_sees_the_last_digit_of_a_long_decimal(blank):
    ws = blank.keep_only()
    ws.write("tables/own.sql", "create table own.long (n decimal(38, 2)) stored as orc")
    ws.ready().load_rows("own.long", [{"n": 10**30}])
    preview = ws.load_rows("own.long", [{"n": 10**30 + 1}], dry_run=True)
    assert (preview.added, preview.removed) == (1, 1)


@pytest.mark.large
def test_every_type_across_connections(blank):
    ws = blank.keep_only()
    ws.write("tables/own.sql", EVERY_TYPE)
    rows = every_row(123_000)
    rows[0] |= {"single": 0.1, "prices": [(2, Decimal("0.10")), (1, None)]}
    ws.ready().load_rows("own.every", rows)
    rows[0]["prices"].reverse()
    local(ws).load_rows("own.every", rows)
    found = ws.diff("own.every", other_connection="local", key="id")
    assert found.same and found.rows_after == len(rows) and not found.notes

    edits = {"big": 9_007_199_254_740_992, "prices": None, "person": None, "words": [], "txt": "", "raw": b""}
    for number, (column, value) in enumerate(edits.items()):
        rows[number] = {**rows[number], column: value}
    run = ws.load_rows("own.every", rows)
    wanted = [(number, [column]) for number, column in enumerate(edits)]
    for found in (ws.diff("own.every", other_connection="local", key="id"), ws.diff(run=run.id, key="id")):
        assert [(row.after["id"], row.changed) for row in found.rows] == wanted


@pytest.mark.only(*CLUSTERS)
def test_the_padding_of_a_char(blank):
    blank.admin("create table default.padded as select 1 as id, cast('a' as char(3)) as code")
    plain = pa.table({"id": [1], "code": ["a"]})
    assert blank.diff("padded", put(blank, plain)).same
    assert blank.diff("padded", put(local(blank), plain), other_connection="local").same


@pytest.mark.only("hive")
def test_unions(blank):
    for tag in (0, 1):
        blank.admin(f"create table u{tag} stored as orc as select 1 as id, create_union({tag}, 5, '5') as u")
    [row] = blank.diff("u0", "u1", key="id").rows
    assert (row.before["u"], row.after["u"]) == ("{0:5}", '{1:"5"}')


@pytest.mark.large
def test_two_partitions(own):
    own.load_rows(DAILY, notes((1, "a", "x"), (2, "a", "y"), (1, "b", "z"), (3, "b"), (9, "c")))
    found = own.diff(DAILY, partition="a", other_partition="dt=b", key="id")
    assert [(row.effect, row.before, row.after) for row in found.rows] == [
        ("changed", {"id": 1, "note": "x"}, {"id": 1, "note": "z"}),
        ("removed", {"id": 2, "note": "y"}, None),
        ("added", None, {"id": 3, "note": ""}),
    ]
    found = own.diff(DAILY, partition="a", other_partition="c", key="dt")
    assert [(row.effect, row.changed) for row in found.rows] == [("changed", ["id", "note"]), ("removed", [])]


@pytest.mark.large
def test_300_columns(blank):
    makers = [int, str, lambda n: n / 4, lambda n: Decimal(n).scaleb(-2)]
    rows = [{"id": n, **{f"c{c}": makers[c % 4](n + c) for c in range(299)}} for n in range(20)]
    before = pa.Table.from_pylist(rows)
    rows[3] |= {"c0": None, "c297": "other"}
    rows[4] |= {"c298": rows[4]["c298"] + 0.001}
    after = pa.Table.from_pylist([*rows, rows[0]], before.schema)
    found = blank.diff(put(blank, before), put(blank, after), key="id", tolerance=0.01)
    assert (found.added, found.removed, found.changed, found.tolerated) == (1, 0, 1, 1)
    assert [(row.after["id"], row.changed) for row in found.rows] == [(0, []), (3, ["c0", "c297"])]
    assert {c.name: c.largest for c in found.columns if c.largest} == {"c298": 0.001}
