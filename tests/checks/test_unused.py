"""A checks file either guards its table or stops the write."""

import pytest

from tests.support import Bench, refusal

RULE = "[block]\nrange.v = { min = 0 }"
SQL = "-- block: Negative: {count}.\nselect * from new_rows where v < 0"


@pytest.fixture
def ws(tmp_path):
    (tmp_path / "sqlkit.toml").write_text('format = 1\n[connections.other]\nengine = "duckdb"')
    ws = Bench(tmp_path)
    names = ("src", "dw.totals", "dw.twice", "ods.twice")
    ws.write("tables/t.sql", "".join(f"create table {name} (v int);" for name in names))
    ws.write("tasks/fill/task.toml", 'kind = "partition"\ntarget = "totals"')
    ws.write("tasks/fill/select.sql", "select v from src")
    ws.load_rows("src", [{"v": -1}])
    return ws


@pytest.mark.parametrize(("name", "text"), [("fill.toml", RULE), ("fill/sign.sql", SQL)])
def test_renaming_a_task_does_not_switch_off_its_checks(ws, name, text):
    ws.write(f"checks/{name}", text)
    assert ws.outcomes(refusal(ws.run, "fill")) == {"": "blocked"}
    (ws.root / "tasks/fill").rename(ws.root / "tasks/filler")
    for run in (refusal(ws.run, "filler"), refusal(ws.load_rows, "totals", [{"v": -1}])):
        assert "checks/fill" in run.message and "no table or task is named fill" in run.message
    assert not ws.rows("dw.totals")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("checks/totls.toml", "Did you mean dw.totals?"),
        ("checks/twice.toml", "could be dw.twice or ods.twice"),
        ("checks/totals.sql", "guards nothing here"),
        ("checks/totals/rules.toml", "guards nothing here"),
        ("tasks/fill/checks/rules.toml", "guards nothing here"),
        ("tasks/fill/check/sign.sql", "guards nothing here"),
        ("tasks/fill/checks/sign.hql", "guards nothing here"),
        ("checks/totals.toml.txt", "guards nothing here"),
    ],
)
def test_a_file_that_guards_nothing_stops_the_run(ws, name, cause):
    ws.write(name, RULE)
    message = refusal(ws.run, "fill").message
    assert f"{name}: " in message and cause in message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, RULE) for name in ("checks/totals", "checks/totals.tml", "check/totals.toml")),
        *((f"checks/totals/{name}", SQL) for name in ("sign", "money/sign.sql")),
        *((f"tasks/{name}", SQL) for name in ("fill/checks.sql", "fill/tests/a.sql", "moved/checks/a.sql")),
    ],
)
def test_a_check_in_any_other_place_stops_the_run(ws, name, text):
    ws.write(name, text)
    assert f"{name}: it guards nothing here" in refusal(ws.run, "fill").message


def test_notes_backups_and_disabled_files_stop_nothing(ws):
    for name in ("README.md", "_totals.toml", "totals.toml.bak", "totals.toml~", "_old/sign.sql"):
        ws.write(f"checks/{name}", RULE)
    ws.write("tasks/fill/scratch.sql", "select 1")
    assert ws.run("fill").added == 1


def test_an_unused_file_stops_the_confirmation_of_a_preview(ws):
    preview = ws.run("fill", dry_run=True)
    ws.write("checks/totls.toml", RULE)
    assert "guards nothing" in refusal(ws.confirm, preview.id).message
    assert not ws.rows("dw.totals")


def test_a_tasks_name_means_its_target_on_that_connection(ws):
    ws.configure("fill", '[on.other]\ntarget = "ods.twice"')
    ws.write("checks/fill.toml", RULE)
    other = Bench(ws.root, "other")
    other.load_rows("src", [{"v": -1}])
    assert other.outcomes(refusal(other.run, "fill")) == {"": "blocked"}


def test_a_table_may_be_made_later(ws):
    ws.write("checks/later.toml", RULE)
    ws.sql("create table first (v int); insert into first values (1)", write=True)
    ws.write("checks/later.toml", f"optional = true\n{RULE}")
    assert ws.run("fill").added == 1
    ws.sql("create table later (v int)", write=True)
    assert "below 0" in refusal(ws.load_rows, "later", [{"v": -1}]).message
