"""A preview changes nothing, and an undo is exact or is refused."""

import pytest

from sqlkit.diff.row_changes import row_changes
from sqlkit.engines import duckdb
from sqlkit.errors import EngineError, Error
from sqlkit.runs.undo import with_undo_refusals
from tests.runs.support import BY_DAY, DAY, NEXT_DAY, define
from tests.support import ZIPPER, ZIPPER_CASES, bag, quote, refusal

PLAIN = "select dt, id, v from src where dt in (${partitions})"
NOTED = "select dt, id, v, 'x' as note from src where dt in (${partitions})"


@pytest.fixture
def loaded(ws):
    define(ws, PLAIN)
    ws.load_text("src", f"id,v,dt\n1,10,{DAY}\n2,20,{NEXT_DAY}")
    return ws


def stored(ws):
    """Return each table's columns and types, straight from DuckDB."""
    engine = ws.engine()
    found = engine.probe("select table_name, column_name, data_type from duckdb_columns() where not internal")
    ours = {name.split(".")[1] for name in engine.tables()}
    return bag(row for row in found.to_pylist() if row["table_name"].lower() in ours)


def can_undo(ws, run):
    return with_undo_refusals([ws.ledger.get(run.id)], ws.ledger)[0].can_undo


def test_a_preview_adds_no_column_and_earlier_runs_can_still_be_undone(loaded):
    first, before = loaded.run("t", DAY), stored(loaded)
    define(loaded, NOTED, "id int, v int, note string", source="id int, v int, more int")
    assert loaded.run("t", DAY, dry_run=True).changed == 1
    assert loaded.sql("select note from tgt").to_pylist() == [{"note": None}]
    assert loaded.status("t")
    assert stored(loaded) == before
    define(loaded, PLAIN)
    loaded.undo(first.id)
    assert loaded.run("t", DAY).added == 1


def test_only_a_write_creates_a_table(loaded):
    before = stored(loaded)
    preview = loaded.run("t", DAY, dry_run=True)
    loaded.write("tasks/t/checks/never.sql", "-- block: No.\nselect dt from new_rows")
    refusal(loaded.run, "t", DAY)
    (loaded.root / "tasks/t/checks/never.sql").unlink()
    loaded.load_text("biz_emp", ZIPPER_CASES[0]["changes"], dry_run=True)
    assert stored(loaded) == before
    loaded.confirm(preview.id)
    assert loaded.rows("tgt") == bag([(1, 10, DAY)])


def test_a_zippers_first_preview_creates_none_of_its_tables(ws):
    ws.load_text("biz_emp", ZIPPER_CASES[0]["changes"])
    before = stored(ws)
    preview = ws.run("employee_zipper", "20190727", dry_run=True)
    assert stored(ws) == before
    ws.confirm(preview.id)
    assert ws.rows(ZIPPER) == ws.expected(ZIPPER, ZIPPER_CASES[0]["expect"])


def test_the_undo_of_a_write_takes_back_the_column_that_it_added(loaded):
    first, before = loaded.run("t", DAY), stored(loaded)
    define(loaded, NOTED, "id int, v int, note string")
    second = loaded.confirm(loaded.run("t", DAY, dry_run=True).id)
    assert loaded.rows("tgt") == bag([(1, 10, "x", DAY)])
    loaded.undo(second.id)
    assert stored(loaded) == before
    loaded.undo(first.id)
    assert not loaded.rows("tgt")


def test_a_column_that_other_days_filled_does_not_block_an_undo_and_stays(loaded):
    first = loaded.run("t", DAY)
    define(loaded, NOTED, "id int, v int, note string")
    loaded.run("t", NEXT_DAY)
    assert can_undo(loaded, first)
    loaded.undo(first.id)
    second = loaded.run("t", DAY)
    loaded.undo(second.id - 2)
    assert loaded.rows("tgt") == bag([(1, 10, "x", DAY)])


def test_an_empty_table_takes_new_types_only_with_a_write_and_an_undo_restores_the_old_ones(ws):
    ws.write("tables/t.sql", f"create table tgt (v double) {BY_DAY};")
    ws.load_text("tgt", f"v,dt\n1.5,{DAY}")
    emptying = ws.load_rows("tgt", [], partition={"dt": DAY}, allow_shrink=True)
    before = stored(ws)
    ws.edit("tables/t.sql", "double", "int")
    preview = ws.load_text("tgt", f"v,dt\n7,{NEXT_DAY}", dry_run=True)
    assert stored(ws) == before
    ws.confirm(preview.id)
    assert not can_undo(ws, emptying)
    assert f"run {preview.id}" in refusal(ws.undo, emptying.id).message
    ws.undo(preview.id)
    ws.undo(emptying.id)
    assert (stored(ws), ws.one("select v from tgt")) == (before, 1.5)


def test_a_preview_is_out_of_date_once_its_columns_are_no_longer_defined(loaded):
    define(loaded, PLAIN, source="id int, v int, more int")
    preview, before = loaded.load_text("src", f"id,v,more,dt\n1,10,3,{DAY}", dry_run=True), stored(loaded)
    define(loaded, PLAIN)
    assert "the columns of src changed" in refusal(loaded.confirm, preview.id).message
    assert stored(loaded) == before


def test_can_undo_knows_the_run_in_the_way_and_the_refusal_names_it(loaded):
    first = loaded.run("t", DAY)
    apart = loaded.run("t", NEXT_DAY)
    over = loaded.load_text("tgt", f"id,v,dt\n1,11,{DAY}")
    assert [can_undo(loaded, run) for run in (first, apart, over)] == [False, True, True]
    assert f"Undo run {over.id} first" in refusal(loaded.undo, first.id).message
    loaded.undo(over.id)
    assert can_undo(loaded, first)
    loaded.undo(first.id)
    assert loaded.rows("tgt") == bag([(2, 20, NEXT_DAY)])


def test_can_undo_knows_of_a_backfills_parts_and_of_a_zippers_order(loaded):
    backfill = loaded.run("t", only="missing")
    assert backfill.can_undo
    over = loaded.load_text("tgt", f"id,v,dt\n1,11,{DAY}")
    assert not can_undo(loaded, backfill)
    assert f"Undo run {over.id} first" in refusal(loaded.undo, backfill.id).message
    header = "emp_id,emp_posi,createtime,modifytime,ds"
    loaded.load_text(
        "biz_emp", f"{header}\n1,a,2019-07-26,2019-07-26,20190726\n2,b,2019-07-27,2019-07-27,20190727"
    )
    merges = [loaded.run("employee_zipper", day) for day in ("20190726", "20190727")]
    assert [can_undo(loaded, run) for run in merges] == [False, True]
    with pytest.raises(Error, match=f"Undo run {merges[1].id} first"):
        loaded.undo(merges[0].id)


def test_a_preview_lists_only_the_copies_of_a_row_that_go_or_come(ws):
    define(ws, PLAIN)
    ws.load_text("src", f"id,dt\n1,{DAY}\n1,{DAY}\n2,{DAY}")
    preview = ws.load_text("src", f"id,dt\n1,{DAY}\n2,{DAY}\n2,{DAY}\n2,{DAY}", dry_run=True)
    listed = row_changes(ws.report(preview.id), ws.engine(), None, 200)
    assert [(row.verb, row.values["id"]) for row in listed] == [("Removes", 1), ("Adds", 2), ("Adds", 2)]


def test_a_key_conflict_says_what_decided_it(ws):
    define(ws, PLAIN, settings='key = ["id"]\nlatest = "v"')
    ws.load_text("src", f"id,v,dt\n1,1,{DAY}\n1,2,{DAY}")
    assert "the greatest v won" in ws.findings(ws.run("t", DAY))["key_conflicts"].message
    for name, close in (("b.json", 1.0), ("a.json", 2.0)):
        ws.load_response(name, quote("x", "2015-01-05", close))
    assert "file whose name comes last" in ws.findings(ws.run("stock_reload", 2015))["key_conflicts"].message


@pytest.mark.parametrize("was_built", [False, True])
def test_a_write_that_fails_leaves_no_table_or_column(loaded, monkeypatch, was_built):
    def fail(replacement):
        raise EngineError("Injected.")

    if was_built:
        loaded.run("t", DAY)
    define(loaded, NOTED, "id int, v int, note string")
    before = stored(loaded)
    monkeypatch.setattr(duckdb, "_replace_statements", fail)
    assert "the old rows are in place" in refusal(loaded.run, "t", DAY).message
    assert stored(loaded) == before
