import json
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlkit.cli import main
from sqlkit.diff.comparison import DiffRequest
from sqlkit.diff.sides import DiffEngines
from sqlkit.diff.tolerance import Tolerance
from sqlkit.errors import CancelledError, InputError
from tests.diff.support import check_against_model, put
from tests.support import ZIPPER, Bench, change

large = pytest.mark.large


def table(ws, **columns):
    return put(ws, pa.table(columns))


def counts(found):
    return found.added, found.removed, found.changed, found.tolerated


@large
@pytest.mark.parametrize("seed", range(5, 20))
def test_random_tables(ws, prod, seed):
    check_against_model(ws, prod if seed % 2 else ws, seed)


def test_columns_that_differ(ws):
    before = table(ws, id=[1, 2], Name=["a", "b"], gone=[1, 2], shape=[[1], [2]])
    after = table(ws, name=["a", "b"], new=[0, 0], ID=[1, 2], shape=[1, 2])
    found = ws.diff(before, after, key="Id")
    assert counts(found) == (0, 0, 0, 0) and not found.same
    assert found.uncompared == ["gone", "shape", "new"]
    assert "shape (array<bigint> to bigint); not compared" in found.notes[-1]
    assert ws.diff(before, after, key="id", ignore="gone, new,shape").same
    with pytest.raises(InputError, match=r"gone cannot be in the key: side\d+ lacks it"):
        ws.diff(before, after, key="gone")


def test_nested_values_of_other_types(ws):
    old = pa.struct([("Home", pa.map_(pa.int32(), pa.float32())), ("n", pa.list_(pa.string()))])
    new = pa.struct([("n", pa.list_(pa.int64())), ("home", pa.map_(pa.int64(), pa.float64()))])
    pairs = [
        ({"Home": [(1, 0.1), (2, -0.0)], "n": ["7"]}, {"home": [(2, 0.0), (1, 0.1)], "n": [7]}),
        ({"Home": [(1, 1), (2, 2)]}, {"home": [(1, 2), (2, 1)]}),
        ({"n": ["x"]}, {"n": [None]}),
        ({"n": []}, {"n": None}),
        ({}, None),
    ]
    sides = [table(ws, id=range(5), v=pa.array([p[n] for p in pairs], t)) for n, t in enumerate([old, new])]
    assert [row.after["id"] for row in ws.diff(*sides, key="id").rows] == [1, 2, 3, 4]


def test_a_type_that_hive_lacks(ws):
    sides = [table(ws, id=[1, 2], at=[time(9), time(hour)]) for hour in (10, 11)]
    [row] = ws.diff(*sides, key="id").rows
    assert (row.before["at"], row.after["at"]) == ("10:00:00", "11:00:00")


def test_a_tolerance_includes_its_bound_and_never_overflows(ws):
    largest, money = Decimal("9" * 36), pa.decimal128(38, 2)
    before = table(ws, id=[1, 2, 3], d=[1.0, 1.0, 1e308], m=pa.array([1, 1, largest], money))
    near = [Decimal("1.01"), Decimal("1.02"), largest.copy_negate()]
    after = table(ws, id=[1, 2, 3], d=[1.01, 1.0101, -1e308], m=pa.array(near, money))
    found = ws.diff(before, after, key="id", tolerance=0.01)
    assert [(row.after["id"], row.changed) for row in found.rows] == [(2, ["d", "m"]), (3, ["d", "m"])]
    assert found.tolerated == 1


@pytest.mark.parametrize("text", ["0,01", "-1", "nan", "1 000", "5%%", "1e999"])
def test_a_wrong_tolerance(text):
    with pytest.raises(InputError, match="neither an amount"):
        Tolerance.parse(text)


def test_rows_of_one_effect_or_column(ws):
    before = table(ws, id=[1, 2, 3, 4], a=[0, 0, 0, 0], b=[0, 0, 0, 0])
    after = table(ws, id=[2, 3, 4, 5], a=[1, 9, 9, 0], b=[1, 0, 9, 0])
    comparison = ws.compare(
        DiffRequest(before, after, key=("id",), tolerance=Tolerance.parse(1)), DiffEngines()
    )

    def ids(*choice):
        return [(row.after or row.before)["id"] for row in comparison.rows(DiffEngines(), *choice)]

    assert (ids(2), ids(9, "added"), ids(9, "changed"), ids(9, None, "b")) == ([1, 3], [5], [3, 4], [4])
    (engines := DiffEngines()).cancel()
    with pytest.raises(CancelledError):
        comparison.rows(engines, 1)


def test_the_limit_across_connections(ws, prod, monkeypatch):
    monkeypatch.setattr("sqlkit.diff.comparison.MAX_FETCHED_CELLS", 5)
    sides = [table(each, id=[1, 2, 3], v=[0, 0, 0]) for each in (ws, prod)]
    with pytest.raises(InputError, match=r"2 rows of 2 columns. side\d+ on local has 3 rows"):
        ws.diff(*sides, other_connection="prod")
    assert ws.diff(*sides, other_connection="prod", ignore="v").same


@large
def test_partitions_in_every_accepted_format(ws):
    ws.write("tables/t.sql", "create table t (id int, v int) partitioned by (hr int, side string)")
    ws.load_text("t", "id,v,hr,side\n1,1,9,e\n1,2,9,w\n1,3,10,e\n1,4,100,e")
    for first, second in [("9/e", "10/e"), ("SIDE='e', hr=9", "hr=10/side=e")]:
        [row] = ws.diff("t", partition=first, other_partition=second, key="hr,side").rows
        assert (row.before, row.after) == ({"id": 1, "v": 1}, {"id": 1, "v": 3})
    prod = ws.write("sqlkit.toml", "[connections.prod]\nengine = 'duckdb'") and Bench(ws.root, "prod")
    assert prod.diff("t", other_connection="local", start=9, end=10).added == 3
    assert "t, 11 has no rows." in ws.diff("t", partition=9, other_partition=11).notes
    for wrong, message in [
        ({"partition": 7, "other_partition": 8}, "neither t, 7 nor t, 8 has rows"),
        ({"partition": "dt=1"}, "partitioned by hr, side, not by dt"),
        ({"partition": 9}, "Both sides are t, 9"),
        ({"other": "biz_emps"}, "Did you mean biz_emp"),
        ({"partition": 9, "other_partition": 10, "tolerance": 1}, "needs a key"),
        ({"run": 1}, "takes no table"),
    ]:
        with pytest.raises(InputError, match=message):
            ws.diff("t", **wrong)


@large
def test_a_run_its_preview_and_its_undo(ws):
    days = {"20190725": "clerk", "20190726": "boss"}
    ws.load_rows("biz_emp", [change("1", p, f"2019-07-{ds[-2:]} 09:00:00", ds) for ds, p in days.items()])
    [row] = ws.diff("biz_emp", partition="2019-07-25", other_partition="2019/7/26", key="emp_id").rows
    assert row.changed == ["emp_posi", "modifytime"]
    ws.run("employee_zipper", "20190725")
    preview = ws.run("employee_zipper", "20190726", dry_run=True)
    found = ws.diff(run=preview.id)
    assert (found.key, found.before) == (["emp_id", "start_date"], f"{ZIPPER} before run {preview.id}")
    assert [(row.effect, row.changed) for row in found.rows] == [("changed", ["end_date"]), ("added", [])]
    ws.confirm(preview.id)
    assert counts(ws.diff(run=preview.id)) == (1, 0, 1, 0)
    with pytest.raises(InputError, match=f"It reversed run {preview.id}"):
        ws.diff(run=ws.undo().id)
    with pytest.raises(InputError, match="changed no rows"):
        ws.diff(run=ws.run("employee_zipper", "20190725").id)


def test_the_command(ws, capsys):
    before, after = table(ws, id=[1, 2], v=["", "x"]), table(ws, id=[1, 3], v=[None, "y"])

    def diff(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["-w", str(ws.root), "diff", before, after, "--key", "id", *arguments])
        return ended.value.code, *capsys.readouterr()

    code, out, err = diff("--limit", "2")
    assert code == 1 and "1 added, 1 removed, 1 changed; 0 unchanged" in err and "first 2" in err
    assert out.splitlines()[-2].split() == ["1", "changed", "id=1", "v", "''", "NULL"]
    assert diff("--format", "csv")[1].splitlines()[1:3] == ['1,changed,id=1,v,"",', "2,removed,id=2,id,2,"]
    output = json.loads(diff("--format", "json")[1])
    assert (output["same"], output["rows"][2]["after"]) == (False, {"id": 3, "v": "y"})
    after = table(ws, id=[2, 1], v=["x", ""])
    assert diff()[:2] == (0, "")
