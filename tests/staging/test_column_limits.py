"""A task publishes no value that its column cannot hold, and none that Hive's cast would not give."""

import pytest

from tests.runs.backfills.shop import BY_DAY, DAYS
from tests.runs.backfills.support import task
from tests.support import Bench, refusal

ZIPPER = (
    'kind = "zipper"\nsource = "given"\ntarget = "kept"\nkey = ["id"]\ntracked = ["v"]\nsnapshots = true\n'
)


def filled(root, given, kept, values, kind="partition", value="v"):
    (root / "sqlkit.toml").touch()
    ws = Bench(root)
    rest = ", start_date string, end_date string)" if kind == "zipper" else f") {BY_DAY}"
    ws.write(
        "tables/t.sql",
        f"create table given (id int, v {given}) {BY_DAY}; create table kept (id int, v {kept}{rest}",
    )
    task(ws, "keep", "kept", f"select id, {value} as v, dt from given where dt in (${{partitions}})")
    if kind == "zipper":
        (root / "tasks/keep/select.sql").unlink()
        ws.write("tasks/keep/task.toml", ZIPPER)
    ws.load_rows("given", [{"id": 1, "v": v, "dt": day} for day, v in zip(DAYS, values, strict=False)])
    return ws


@pytest.mark.parametrize(
    ("kind", "column", "fitting"),
    [("partition", "varchar(2)", "深圳"), ("partition", "char(2)", "ab  "), ("zipper", "varchar(2)", "ab")],
)
def test_text_that_is_too_long_blocks_its_day(tmp_path, kind, column, fitting):
    ws = filled(tmp_path, "string", column, [fitting, "abc"], kind)
    ws.run("keep", DAYS[0])
    run = refusal(ws.run, "keep", DAYS[1])
    assert ws.outcomes(run) == {DAYS[1]: "blocked"} and "too long" in run.message
    assert ws.one("select v from kept") == fitting.strip()


@pytest.mark.parametrize("kind", ["partition", "zipper"])
@pytest.mark.parametrize(
    ("given", "kept", "value", "expected"), [("double", "int", 3.7, 3), ("double", "string", 1e7, "1.0E7")]
)
def test_the_cast_is_hives(tmp_path, kind, given, kept, value, expected):
    ws = filled(tmp_path, given, kept, [value], kind)
    ws.run("keep", DAYS[0])
    assert ws.one("select v from kept") == expected


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("array<int>", "array(v)"),
        ("map<string,int>", "map('a', v)"),
        ("struct<a:int>", "named_struct('a', v)"),
    ],
)
def test_a_nested_value_is_not_rounded(tmp_path, column, value):
    ws = filled(tmp_path, "double", column, [3.7], value=value)
    assert "Hive does not convert" in refusal(ws.run, "keep", DAYS[0]).message
    ws.edit("tasks/keep/select.sql", value, value.replace("v)", "cast(v as smallint))"))
    ws.run("keep", DAYS[0])
    assert "3" in str(ws.one("select v from kept"))
