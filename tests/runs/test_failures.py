import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count

import pytest

import sqlkit
from sqlkit.engines.duckdb import DuckDB
from sqlkit.errors import EngineError
from tests.support import ZIPPER, ZIPPER_CASES, daily_sales

TASK = "sale_daycount"
DIE = """
import os, sys, sqlkit
from sqlkit.engines.duckdb import DuckDB
replace = DuckDB.replace
def die(engine, replacements):
    if sys.argv[2] == "after":
        replace(engine, replacements)
    os._exit(9)
DuckDB.replace = die
sqlkit.open(sys.argv[1]).run("sale_daycount", "2021-08-02")
"""


def command(ws, *arguments, **environment):
    line = [sys.executable, "-m", "sqlkit", "-w", ws.root, *arguments]
    return subprocess.Popen(line, env={**os.environ, **environment}, stdout=subprocess.DEVNULL)


@pytest.mark.large
def test_whichever_statement_fails_the_ledger_says_what_the_table_holds(sales, monkeypatch):
    statement, seen = DuckDB._statement, set()
    for failing in count():
        sent = count()

        def flaky(engine, sql, sent=sent, failing=failing):
            if next(sent) == failing:
                raise EngineError("Injected.")
            return statement(engine, sql)

        with monkeypatch.context() as patch:
            patch.setattr(DuckDB, "_statement", flaky)
            sales.runner().wait(sales.runner().start_run(TASK, "2021-08-02"))
        run = sales.runs()[0]
        seen.add(run.state)
        assert daily_sales(sales) == {"done": [10, 99, 10], "failed": [10, 10, 10]}[run.state]
        if next(sent) <= failing:
            break
        if run.ok:
            sales.undo()
    assert seen == {"done", "failed"}


@pytest.mark.parametrize(("moment", "state", "amount"), [("before", "failed", 10), ("after", "done", 99)])
@pytest.mark.large
def test_a_process_that_dies_around_its_write_is_recovered(sales, moment, state, amount):
    assert subprocess.run([sys.executable, "-c", DIE, sales.root, moment], check=False).returncode == 9
    assert (sales.runs()[0].state, daily_sales(sales)[1]) == (state, amount)
    assert sales.run(TASK, "2021-08-02").changed == (0 if state == "done" else 8)
    sales.undo()
    assert daily_sales(sales) == [10, 10, 10]


@pytest.mark.large
def test_runs_that_start_together_in_other_time_zones_write_once(ws):
    ws.load_text("biz_emp", ZIPPER_CASES[0]["changes"])
    zones = ("Pacific/Kiritimati", "America/Adak", "UTC")
    processes = [command(ws, "run", "employee_zipper", "20190727", TZ=zone) for zone in zones]
    while any(process.poll() is None for process in processes):
        assert ws.rows(ZIPPER).total() in (0, 5)
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sorted(run.added for run in ws.runs(3)) == [0, 0, 5]
    assert ws.rows(ZIPPER) == ws.expected(ZIPPER, ZIPPER_CASES[0]["expect"])


def test_cancel_stops_a_statement_and_writes_nothing(sales, monkeypatch):
    digits = [f"(select posexplode(split(space(999), ' ')) as (n{n}, s)) d{n}" for n in range(4)]
    endless = f"(select max(n0 * n1 + n2 * n3) from {', '.join(digits)}) >= 0 and dt in"
    sales.edit(f"tasks/{TASK}/select.sql", "dt in", endless)
    staging, stage = threading.Event(), DuckDB.stage_scratch
    monkeypatch.setattr(DuckDB, "stage_scratch", lambda *arguments: (staging.set(), stage(*arguments)))
    runner = sales.runner()
    run_id = runner.start_run(TASK, "2021-08-02")
    assert staging.wait(60)
    runner.cancel(run_id)
    assert (runner.wait(run_id, 60).state, daily_sales(sales)) == ("cancelled", [10, 10, 10])


def test_newer_formats_are_refused(sales):
    with closing(sqlite3.connect(sales.root / ".sqlkit/ledger.sqlite")) as ledger:
        ledger.execute("pragma user_version = 99")
    with pytest.raises(sqlkit.Error, match="The ledger is in format 99"):
        sqlkit.open(sales.root).runs()
    sales.edit("sqlkit.toml", "format = 1", "format = 99")
    with pytest.raises(sqlkit.Error, match="is in format 99"):
        sqlkit.open(sales.root)
