import json

import pytest

from tests.support import QUOTES, RESPONSES, quote, refusal, response

TASK = "stock_reload"


def closes(ws):
    rows = ws.sql("select year, secID, tradeDate, closePrice from sensitop.equd order by tradeDate, secID")
    return [tuple(map(str, row.values())) for row in rows.to_pylist()]


def test_a_year_takes_its_own_dates_whatever_the_file_is_called(ws):
    ws.load_response("1999.json", quote("a", "1991-12-31"), quote("a", "1992-01-02", 11))
    ws.run(TASK, 1992)
    ws.load_response("1999.json", quote("a", "1991-12-31", 9), quote("a", "1992-01-02", 12))
    ws.run(TASK, 1991)
    assert closes(ws) == [("1991", "a", "1991-12-31", "9.0"), ("1992", "a", "1992-01-02", "11.0")]


def test_the_file_that_sorts_last_wins_and_the_conflict_is_reported(ws):
    ws.load_response("b.json", quote("a", "1991-01-02", 1))
    ws.load_response("a.json", quote("a", "1991-01-02", 2))
    [conflict] = ws.findings(ws.run(TASK, 1991))["key_conflicts"].sample
    assert (conflict["winner"], conflict["loser"], conflict["conflicting"]) == ("b.json", "a.json", 1)
    assert closes(ws) == [("1991", "a", "1991-01-02", "1.0")]


def test_dropped_files_count_and_only_a_failed_download_warns(ws):
    lines = [response(quote("a", "1991-01-02", novel=1)), json.dumps({"retCode": -1, "retMsg": "No Data"})]
    ws.write("landing/equd/lines.json", "\n".join(lines))
    ws.write("landing/equd/failed.json", json.dumps({"retCode": -7, "retMsg": "Timeout"}))
    run = ws.run(TASK, 1991)
    assert [row["source_file"] for row in ws.findings(run)["failed_downloads"].sample] == ["failed.json"]
    assert "novel" in " ".join(ws.report(run.id).notes)
    assert ws.one("select count(*), count(PE) from sensitop.equd") == (1, 0)


@pytest.mark.parametrize(
    "text", ['{"retCode": 1, "data": [', response(quote(None, "1991-01-03")), response(quote("a", None))]
)
def test_a_bad_file_is_named_and_neither_loaded_nor_reloaded(ws, text):
    ws.load_response("good.json", quote("a", "1991-01-02"))
    assert "bad.json" in refusal(ws.load, RESPONSES, ws.write("in/bad.json", text)).message
    assert [path.name for path in (ws.root / "landing/equd").iterdir()] == ["good.json"]
    ws.write("landing/equd/bad.json", text)
    run = refusal(ws.run, TASK, 1991)
    assert "bad.json" in run.message + str([finding.sample for finding in ws.findings(run).values()])
    assert not ws.rows(QUOTES)


def test_a_year_with_nothing_is_no_data(ws):
    assert ws.outcomes(ws.run(TASK, start=1990, end=1991)) == {"1990": "no data", "1991": "no data"}


def test_losing_a_trading_day_needs_allow_shrink(ws):
    days = [quote("a", f"1991-01-0{day}") for day in (2, 3, 4)]
    ws.load_response("a.json", *days)
    ws.run(TASK, 1991)
    ws.load_response("a.json", *days[:2])
    assert "Trading days that would be lost: 1" in refusal(ws.run, TASK, 1991).message
    assert ws.run(TASK, 1991, allow_shrink=True).removed == 1


def test_undo_puts_landing_files_back(ws):
    ws.load_response("a.json", quote("a", "1991-01-02", 1))
    first = (ws.root / "landing/equd/a.json").read_bytes()
    ws.load_response("a.json", quote("a", "1991-01-02", 2))
    ws.undo()
    assert (ws.root / "landing/equd/a.json").read_bytes() == first
    ws.undo()
    assert not list((ws.root / "landing/equd").iterdir())


def test_a_preview_is_stale_once_a_file_arrives(ws):
    ws.load_response("a.json", quote("a", "1991-01-02"))
    preview = ws.run(TASK, 1991, dry_run=True)
    ws.write("landing/equd/b.json", response(quote("b", "1991-01-02")))
    assert "out of date" in refusal(ws.confirm, preview.id).message
    assert not ws.rows(QUOTES)
