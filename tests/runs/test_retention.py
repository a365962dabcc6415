from datetime import timedelta

import duckdb
import pytest

from sqlkit import Error
from sqlkit.runs import records
from tests.support import ORDERS, SHOPS, bag, line


def load(ws, name):
    return ws.load_rows(SHOPS, [{"id": "s1", "store_name": name}])


def test_a_pinned_run_keeps_its_rows_past_their_expiry(ws, monkeypatch):
    first, second = load(ws, "first"), load(ws, "second")
    ws.pin(second.id)
    later = records.now() + timedelta(days=400)
    monkeypatch.setattr(records, "now", lambda: later)
    load(ws, "second")
    for action in (ws.pin, ws.restore_sql):
        with pytest.raises(Error, match=r"keeps no rows|no longer kept"):
            action(first.id)
    ws.undo(second.id)
    assert ws.one(f"select store_name from {SHOPS}") == "first"
    assert len(ws.engine().work_tables()) == 2
    ws.pin(second.id, False)
    load(ws, "first")
    assert ws.engine().work_tables() == []


@pytest.mark.large
def test_only_the_last_reruns_of_a_range_keep_their_rows(ws):
    def rerun(price, day="2021-08-01"):
        ws.load_rows(ORDERS, [line("o1", price, day)])
        return ws.run("sale_daycount", day).id

    ws.edit("sqlkit.toml", "[limits]", "[limits]\nundo_reruns = 1")
    other, pinned = rerun(5, "2021-08-02"), rerun(1)
    ws.pin(pinned)
    runs = [other, pinned, rerun(2), rerun(3)]
    ws.run("sale_daycount", "2021-08-01")
    assert [ws.ledger.get(run).can_undo for run in runs] == [True, True, False, True]
    assert not [name for name in ws.engine().work_tables() if f"_r{runs[2]}_" in name]


def test_the_restore_script_needs_only_the_engine(ws):
    load(ws, "it's; -- first")
    before = ws.rows(SHOPS)
    script = ws.restore_sql(load(ws, "second").id)
    with duckdb.connect(next(ws.root.glob(".sqlkit/warehouses/local/*.duckdb"))) as client:
        client.execute(script)
    assert ws.rows(SHOPS) == before != bag([])
    with pytest.raises(Error, match="wrote nothing"):
        ws.restore_sql(load(ws, "it's; -- first").id)
