import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from sqlkit import cli
from sqlkit.errors import InputError, RefusedError
from sqlkit.qa.signoff import SignoffManager
from tests.layers import DM
from tests.qa.shop import DAYS, rewrite, shop_lines, stock_shop
from tests.support import DWS, ORDERS, RESPONSES, SHOPS, ZIPPER, Bench, change, daily_sales, quote, refusal

TASK, DAY = "sale_daycount", DAYS[1]


@pytest.fixture(scope="module")
def shop_folder(empty_folder, tmp_path_factory):
    ws = Bench(shutil.copytree(empty_folder, tmp_path_factory.mktemp("signing") / "ws"))
    stock_shop(ws)
    return ws.root


@pytest.fixture
def shop(shop_folder, tmp_path):
    return Bench(shutil.copytree(shop_folder, tmp_path / "shop"))


def raise_prices(ws):
    rewrite(ws, ORDERS, [row for day in DAYS for row in shop_lines(day, price=20)])


@pytest.mark.large
def test_a_signed_day_refuses_runs_and_undo_until_it_is_reopened(shop):
    signed = shop.sign(TASK, "2021/08/02", note="August")
    assert (signed["start"], signed["end"], signed["state"]) == (DAY, DAY, "signed")
    assert "total_matches_source" in [each["check"] for each in signed["results"]]
    assert "was signed off by" in refusal(shop.undo, 1).message
    raise_prices(shop)
    run = refusal(shop.run, TASK, start=DAYS[0], end=DAYS[2])
    assert list(shop.outcomes(run).values()) == ["changed", "blocked", "changed"]
    assert daily_sales(shop) == [72, 42, 72]
    assert shop.status(TASK, start=DAY, end=DAY)[0]["state"] == "stale"
    with pytest.raises(InputError, match="Say why"):
        shop.reopen(TASK, DAY, reason=" ")
    assert shop.reopen(TASK, DAY, reason="Late prices") == [signed["id"]]
    assert shop.run(TASK, DAY).changed
    [kept] = shop.signoffs(DWS)
    assert (kept["state"], kept["reopenings"][0]["reason"]) == ("reopened", "Late prices")


@pytest.mark.large
def test_signing_is_idempotent_and_reopening_a_day_leaves_the_others_closed(shop):
    assert shop.sign(DWS)["id"] == shop.sign(DWS)["id"]
    shop.reopen(DWS, DAY, reason="One day")
    with pytest.raises(RefusedError, match="Nothing of"):
        shop.reopen(DWS, DAY, reason="Again")
    run = refusal(shop.run, TASK, start=DAYS[0], end=DAYS[2])
    assert list(shop.outcomes(run).values()) == ["blocked", "unchanged", "blocked"]


@pytest.mark.large
def test_a_preview_from_before_the_sign_off_cannot_be_confirmed(shop):
    raise_prices(shop)
    preview = shop.run(TASK, DAY, dry_run=True)
    shop.sign(DWS, DAY, waive={"total_matches_source": "Booked at the old prices"})
    assert "was signed off" in refusal(shop.confirm, preview.id).message
    assert daily_sales(shop) == [42] * 3


@pytest.mark.large
def test_a_backfill_stops_at_a_signed_table_and_is_undone_whole_or_not_at_all(shop):
    first = shop.run(TASK, start=DAYS[0], end=DAYS[2], downstream=True)
    shop.sign("dm_sale")
    before = shop.rows(DM), shop.rows("yp_rpt.rpt_daily_sale")
    assert "dm_sale" in refusal(shop.undo, first.id).message
    assert (shop.rows(DM), shop.rows("yp_rpt.rpt_daily_sale")) == before
    raise_prices(shop)
    assert "was signed off" in refusal(shop.run, TASK, DAY, downstream=True).message
    assert shop.rows(DM) == before[0]


@pytest.mark.large
def test_loads_merges_and_landed_files_are_refused_too(shop):
    shop.sign(ORDERS, start="2021-07-31", end=DAY)
    assert "was signed off" in refusal(shop.load_rows, ORDERS, shop_lines("2021-07-31")).message
    shop.sign(SHOPS)
    assert "was signed off" in refusal(shop.load_rows, SHOPS, [{"id": "s3"}], append=True).message
    days = ("20190725", "20190726")
    shop.load_rows(
        "biz_emp", [change("1", f"P{n}", f"2019-07-2{5 + n} 09:00:00", d) for n, d in enumerate(days)]
    )
    shop.run("employee_zipper", days[0])
    shop.sign(ZIPPER)
    assert "was signed off" in refusal(shop.run, "employee_zipper", days[1]).message
    shop.load_response("a.json", quote("1", "2016-03-01"))
    shop.sign(RESPONSES)
    assert "was signed off" in refusal(shop.load_response, "b.json", quote("2", "2016-03-01")).message


@pytest.mark.large
def test_a_blocking_check_needs_a_waiver_with_a_reason(shop):
    raise_prices(shop)
    with pytest.raises(RefusedError, match="total_matches_source: "):
        shop.sign(DWS)
    with pytest.raises(InputError, match="Say why"):
        shop.sign(DWS, waive={"total_matches_source": ""})
    with pytest.raises(InputError, match="Did you mean total_matches_source"):
        shop.sign(DWS, waive={"total_match_source": "A slip"})
    with pytest.raises(RefusedError, match="nothing to sign"):
        shop.sign(DWS, "2020-01-01")
    assert shop.signoffs(DWS) == []
    assert shop.sign(DWS, waive={"total_matches_source": "Known"})["waivers"] == {
        "total_matches_source": "Known"
    }


@pytest.mark.large
def test_rows_that_change_anyway_are_shown_by_partition(shop):
    shop.sign(ORDERS, start="2021-07-31", end=DAY)
    rows = shop.fetch(shop.table_range(ORDERS).rows()).to_pylist()
    rewrite(shop, ORDERS, rows[::-1])
    assert shop.signoffs(ORDERS)[0]["changed"] == []
    for row in rows:
        row["plat_fee"] += Decimal("0.01") * (row["dt"] >= DAY)
    rewrite(shop, ORDERS, rows + shop_lines("2021-07-31"))
    assert [(each["state"], each["changed"]) for each in shop.signoffs(ORDERS)] == [
        ("changed", ["2021-07-31", DAY])
    ]
    assert shop.check(ORDERS)[0]["check"] == "signed_rows_unchanged"
    with pytest.raises(RefusedError, match="Reopen them"):
        shop.sign(ORDERS, waive={"signed_rows_unchanged": "No"})


def test_a_fingerprint_is_made_the_same_way_in_every_release(ws):
    rewrite(ws, SHOPS, [{"id": "s1", "city_name": "上海"}])
    digest = hashlib.md5(("2:s1" + ":" * 4 + "2:上海").encode()).digest()
    assert ws.signoff_manager(SHOPS, None, None, None)[1].fingerprints() == {
        "": f"1:{int.from_bytes(digest[8:], 'little')}"
    }


def test_rows_that_change_during_the_checks_are_not_signed(ws, monkeypatch):
    rewrite(ws, SHOPS, [{"id": "s1"}])
    sign = SignoffManager.sign
    monkeypatch.setattr(
        SignoffManager, "sign", lambda *given: rewrite(ws, SHOPS, [{"id": "s2"}]) or sign(*given)
    )
    with pytest.raises(RefusedError, match="changed while it was checked"):
        ws.sign(SHOPS)


def test_a_ledger_of_format_1_keeps_its_runs_and_gains_sign_offs(shop):
    with closing(sqlite3.connect(shop.root / ".sqlkit" / "ledger.sqlite")) as ledger:
        later = [f"drop index runs_by_{name}" for name in ("expiry", "range", "kept_undo")]
        later += [f"alter table runs drop column {name}" for name in ("undoes", "expires", "range_key")]
        later += ["drop index builds_by_partition", "drop table signoffs", "drop table checkpoints"]
        ledger.executescript("; ".join([*later, "pragma user_version = 1"]))
    opened = Bench(shop.root)
    assert (opened.sign(SHOPS)["id"], [run.name for run in opened.runs()]) == (1, [TASK])


@pytest.mark.large
def test_the_commands_and_the_report(shop, capsys, tmp_path):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(shop.root), *map(str, arguments)])
        return exit.value.code, capsys.readouterr().out

    assert call("check", TASK)[0] == 0
    raise_prices(shop)
    status, printed = call("check", TASK, "--from", DAY, "--to", DAY, "--format", "json")
    worst = json.loads(printed)[0]
    assert (status, worst["status"], worst["partitions"]) == (1, "blocking", [DAY])
    assert call("sign", TASK, DAY)[0] == 1
    assert call("sign", TASK, DAY, "--waive", "total_matches_source=<script>known</script>")[0] == 0
    assert call("check", TASK, "--report", tmp_path / "qa.html")[0] == 1
    report = (tmp_path / "qa.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;known" in report and not re.search(r"<script|src=|href=|url\(", report)
    assert json.loads(call("signoffs", TASK, "--format", "json")[1])[0]["fingerprint"] in report
    assert call("reopen", TASK, "--reason", "Prices")[0] == 0


def test_a_report_masks_sensitive_columns(ws, tmp_path):
    rewrite(ws, "access_record", [{"id": 1, "cellphoneno": "13800000000", "OutId": "seen"}])
    ws.write("checks/access_record.toml", '[block]\naccepted.cellphoneno = ["none"]')
    ws.check("access_record", report=tmp_path / "qa.html")
    report = (tmp_path / "qa.html").read_text(encoding="utf-8")
    assert "seen" in report and "13800000000" not in report


def test_checks_may_be_named_after_the_task(shop):
    shop.write(f"checks/{TASK}.toml", "[block]\nrange.sale_amt = { max = 0 }")
    assert "range:sale_amt" in [
        each["check"] for each in shop.check(DWS, DAY) if each["status"] == "blocking"
    ]
