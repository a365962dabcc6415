import io
from datetime import timedelta

import pytest

from sqlkit import Error
from sqlkit.runs import records
from tests.support import DWS, ORDERS, RESPONSES, SHOPS, bag, daily_sales, line, quote, refusal, response

TASK, DAYS = "sale_daycount", {"start": "2021-08-01", "end": "2021-08-03"}


def test_only_what_differs_is_written_and_a_rerun_writes_nothing(sales):
    assert list(sales.outcomes(sales.run(TASK, **DAYS)).values()) == ["unchanged", "changed", "unchanged"]
    writes = sales.ledger.writes
    assert sales.run(TASK, **DAYS).message == f"No change: {DWS} is up to date for 2021-08-01 to 2021-08-03."
    assert (daily_sales(sales), sales.ledger.writes) == ([10, 99, 10], writes)


def test_a_preview_writes_nothing_and_confirming_twice_makes_one_run(sales):
    preview = sales.run(TASK, **DAYS, dry_run=True)
    assert daily_sales(sales) == [10, 10, 10]
    assert sales.confirm(preview.id).id == sales.confirm(preview.id).id == sales.runs()[0].id
    assert daily_sales(sales) == [10, 99, 10]
    sales.undo()
    assert daily_sales(sales) == [10, 10, 10]


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda ws: ws.load_rows(ORDERS, [line("o1", 5, "2021-08-02")]),
        lambda ws: ws.load_text(SHOPS, "id,city_id\ns1,c1"),
        lambda ws: ws.load_text(DWS, "group_type,sale_amt,dt\nall,10,2021-08-02", allow_shrink=True),
    ],
    ids=["source", "dimension", "target"],
)
def test_a_preview_cannot_be_confirmed_after_a_change(sales, meanwhile):
    preview = sales.run(TASK, **DAYS, dry_run=True)
    meanwhile(sales)
    assert "out of date" in refusal(sales.confirm, preview.id).message
    assert daily_sales(sales) == [10, 10, 10]


@pytest.mark.large
def test_a_change_to_other_days_leaves_a_preview_valid(sales):
    preview = sales.run(TASK, **DAYS, dry_run=True)
    sales.load_rows(ORDERS, [line("o1", 5, "2021-09-01")])
    assert sales.confirm(preview.id).changed == 8


@pytest.mark.large
def test_emptying_a_partition_needs_allow_shrink(sales):
    assert "--allow-shrink" in refusal(sales.load_rows, ORDERS, [], partition={"dt": "20210803"}).message
    sales.load_rows(ORDERS, [], partition={"dt": "20210803"}, allow_shrink=True)
    assert list(sales.outcomes(refusal(sales.run, TASK, **DAYS)).values()) == [
        "unchanged",
        "changed",
        "blocked",
    ]
    sales.run(TASK, **DAYS, allow_shrink=True)
    assert daily_sales(sales) == [10, 99]


@pytest.mark.parametrize(("kept", "allowed"), [(2, True), (1, False)])
def test_a_load_may_remove_half_of_the_rows_but_no_more(ws, kept, allowed):
    ws.load_text(SHOPS, "id\na\nb\nc\nd")
    ws.runner().wait(ws.runner().start_load(SHOPS, [ws.write("in.csv", "id" + "\nx" * kept)]))
    assert ws.rows(SHOPS).total() == (kept if allowed else 4)


def test_a_load_is_all_or_nothing(sales):
    before = sales.rows(ORDERS)
    good = sales.write("good.csv", "order_id,total_price,dt\no9,1,2021-09-01")
    bad = sales.write("bad.csv", "order_id,total_price,dt\no9,1,2021-09-02\no9,lots,2021-09-02")
    message = refusal(sales.load, ORDERS, good, bad).message
    assert all(place in message for place in ("bad.csv", "line 3", "total_price", "lots"))
    assert sales.rows(ORDERS) == before


def test_append_keeps_rows_and_its_undo_takes_out_only_its_own(ws):
    ws.load_text(SHOPS, "id\na")
    ws.load_text(SHOPS, "id\na\nb", append=True)
    assert ws.sql(f"select id from {SHOPS} order by id")["id"].to_pylist() == ["a", "a", "b"]
    ws.undo()
    assert ws.rows(SHOPS) == bag([("a", *[None] * 5)])


@pytest.mark.large
def test_repeated_undo_walks_back_to_the_start(sales):
    sales.run(TASK, **DAYS)
    sales.run(TASK, **DAYS)
    assert [sales.undo().undoes for _ in range(4)] == [4, 3, 2, 1]
    assert not sales.rows(DWS) and not sales.rows(ORDERS)
    assert sales.engine().partitions(sales.project().table(ORDERS)) == []
    with pytest.raises(Error, match="nothing to undo"):
        sales.undo()


def test_undo_refuses_to_erase_a_later_change(sales):
    sales.run(TASK, **DAYS)
    assert "changed since" in refusal(sales.undo, 2).message
    assert daily_sales(sales) == [10, 99, 10]


@pytest.mark.large
def test_undo_passes_over_later_changes_to_other_partitions(sales):
    run = sales.run(TASK, **DAYS)
    sales.load_rows(ORDERS, [line("o1", 7, "2021-08-04")])
    sales.run(TASK, "2021-08-04")
    sales.undo(run.id)
    assert daily_sales(sales) == [10, 10, 10, 7]
    with pytest.raises(Error, match="already undone"):
        sales.undo(run.id)


@pytest.mark.large
def test_kept_rows_expire_and_are_dropped(sales, monkeypatch):
    preview = sales.run(TASK, **DAYS, dry_run=True)
    assert sales.engine().work_tables()
    later = records.now() + timedelta(days=15)
    monkeypatch.setattr(records, "now", lambda: later)
    with pytest.raises(Error, match="too old"):
        sales.undo()
    with pytest.raises(Error, match="expired"):
        sales.confirm(preview.id)
    sales.run(TASK, "2021-08-01")
    assert sales.engine().work_tables() == []


def test_a_flag_may_be_any_true_or_false_value(sales):
    run = sales.run(TASK, "2021-08-02", dry_run="yes", allow_shrink=None)
    assert (run.state, run.parameters) == (
        "preview",
        {"from": "2021-08-02", "to": "2021-08-02", "dry_run": True},
    )


def test_the_ledger_has_who_what_and_the_sql(sales):
    run = sales.run(TASK, **DAYS)
    assert (run.parameters, run.scope) == (
        {"from": "2021-08-01", "to": "2021-08-03"},
        "2021-08-01 to 2021-08-03",
    )
    assert run.user and {"stage", "check", "publish", "verify"} <= set(run.timings)
    assert any("dwb_order_detail" in each.sql for each in sales.ledger.statements(run.id))


@pytest.mark.large
def test_an_undone_preview_cannot_be_confirmed_again(sales):
    preview = sales.run("sale_daycount", "2021-08-02", dry_run=True)
    sales.undo(sales.confirm(preview.id).id)
    with pytest.raises(Error, match="was undone"):
        sales.confirm(preview.id)


def test_a_new_check_makes_a_preview_out_of_date(sales):
    preview = sales.run("sale_daycount", "2021-08-02", dry_run=True)
    sales.write("tasks/sale_daycount/checks/never.sql", "-- block: No.\nselect dt from new_rows")
    assert "the files of sale_daycount changed" in refusal(sales.confirm, preview.id).message
    assert daily_sales(sales) == [10, 10, 10]


def test_a_table_check_added_after_the_preview_blocks_its_confirm(sales):
    preview = sales.run(TASK, "2021-08-02", dry_run=True)
    sales.write(f"checks/{DWS}.toml", "[block]\nrange.sale_amt = { max = 50 }")
    assert "blocks it now" in refusal(sales.confirm, preview.id).message
    assert daily_sales(sales) == [10, 10, 10]


def test_an_uploads_name_cannot_leave_its_folder(ws):
    names = ["../../../up.json", "..\\..\\back.json", str(ws.root / "root.json")]
    runner, content = ws.runner(), response(quote("a", "2015-01-05")).encode()
    assert runner.wait(runner.start_upload(RESPONSES, [(name, io.BytesIO(content)) for name in names])).ok
    placed = {path for path in ws.root.parent.rglob("*.json") if ".sqlkit" not in path.parts}
    assert placed == {ws.root / "landing/equd" / name for name in ("up.json", "back.json", "root.json")}


def test_a_file_that_is_named_twice_is_refused(ws):
    path = ws.write("in/shops.csv", "id\n1\n")
    with pytest.raises(Error, match="named twice"):
        ws.load("dwb_shop_detail", path, path.parent / "../in/shops.csv")


@pytest.mark.large
def test_the_record_of_a_long_range_keeps_its_statements_whole(sales):
    run = sales.run("sale_daycount", start="2021-01-01", end="2021-12-31")
    texts = [statement.sql for statement in sales.ledger.statements(run.id)]
    assert any(" more */" in text for text in texts)
    assert not any(text.endswith("(cut)") for text in texts)


def test_totals_cover_the_unchanged_days_of_the_range_too(sales):
    assert sales.report(sales.run(TASK, **DAYS, dry_run=True).id).totals["sale_amt"] == (30, 119)


def test_the_memory_limit_reaches_the_engine(ws):
    def megabytes():
        with ws.engine()._open_cursor() as cursor:
            return (
                cursor.sql("select parse_formatted_bytes(current_setting('memory_limit'))").fetchall()[0][0]
                / 1e6
            )

    # Past a gibibyte, DuckDB reports its limit in tenths of one.
    ws.edit("sqlkit.toml", "[limits]", "[limits]\nmemory_gb = 1")
    assert 100 < (small := megabytes()) < 1_000
    ws.edit("sqlkit.toml", "memory_gb = 1\n", "memory_gb = 2\n")
    assert megabytes() == pytest.approx(small * 2, rel=0.05)
