"""Backfill a corrected ODS day up to RPT and undo it, through the command line."""

import json
import shutil
from decimal import Decimal

import pytest

from sqlkit import cli
from tests import layers
from tests.engines.support import CLUSTERS
from tests.runs.backfills import support

DAYS = ["2021-01-01", "2021-01-02"]


@pytest.mark.only("duckdb", "hive")
@pytest.mark.large
def test_one_backfill_repairs_a_day_up_to_rpt_and_one_undo_restores_it(blank, capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(ws.root), "-c", ws.connection, *map(str, arguments), "--format", "json"])
        printed, errors = capsys.readouterr()
        assert exit.value.code == 0, errors
        return json.loads(printed)

    def states():
        return [(row["partition"], row["state"]) for row in call("status", "dwd_order_goods")]

    ws = blank.keep_only("ods", "dwd", "sales", "marts", tasks=[*layers.BELOW_DWS, *layers.ABOVE_DWS]).ready()
    rows = layers.ods_rows(DAYS)
    layers.load_ods(ws, rows)
    layers.run_tasks(ws, layers.BELOW_DWS[:-1], *DAYS)
    call("run", "dwb_order_detail", "--only", "missing", "--downstream")
    before = layers.modelled(rows)
    assert {row["state"] for row in call("status", "rpt_daily_sale")} == {"done"}
    corrected = [row for row in rows["order_goods"] if row["dt"] == DAYS[1]]
    for row in corrected:
        row["total_price"] += Decimal(5)
    ws.load_rows("yp_ods.ods_order_goods", corrected)
    assert states() == [(DAYS[0], "done"), (DAYS[1], "stale")]

    done = call("run", "dwd_order_goods", "--only", "stale", "--downstream")
    layers.assert_holds(ws, layers.modelled(rows))
    covered = {}
    for row in done:
        covered.setdefault(row["task"], []).append(row["partition"])
    assert [covered[task] for task in ("dwd_order_goods", "dwb_order_detail", "sale_daycount")] == [
        DAYS[1:]
    ] * 3
    # The day itself, its week, and its month and year.
    assert covered["dm_sale"] == ["2020-12-28", *DAYS]
    assert [
        row["partition"] for row in done if (row["task"], row["status"]) == ("rpt_daily_sale", "changed")
    ] == DAYS[1:]

    call("undo", done[0]["run"])
    layers.assert_holds(ws, before)
    assert states() == [(DAYS[0], "done"), (DAYS[1], "stale")]


@pytest.mark.only(*CLUSTERS)
def test_a_write_by_another_is_noticed_and_a_preview_reaches_downstream(blank, monkeypatch):
    ws, day = support.define(blank), support.DAYS[1]
    ws.run("clean", only="missing", downstream=True)
    assert support.states(ws, "clean") == ["done"] * 3
    queries = []
    with monkeypatch.context() as patched:
        patched.setattr(
            "sqlkit.runs.freshness.fingerprints.partition_fingerprints",
            lambda _, sets, __: queries.extend(sets) or [],
        )
        ws.status("clean")
    assert not queries
    # As many rows as before, written by a workspace with a ledger of its own.
    other = ws.root.with_name("other")
    shutil.copytree(ws.root, other, ignore=shutil.ignore_patterns(".sqlkit"))
    support.correct(type(ws)(other, ws.connection), day, 11)
    assert support.states(ws, "clean") == ["done", "stale", "done"]
    ws.confirm(ws.run("clean", only="stale", downstream=True, dry_run=True).id)
    assert support.months(ws) == {"2021-02": 21, "2021-03": 10}
    assert support.states(ws, "clean") + support.states(ws, "monthly") == ["done"] * 5
