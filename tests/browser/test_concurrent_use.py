"""The app, the scheduler and four command lines use one workspace at the same time."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from sqlkit.runs.records import now
from sqlkit.scheduler import firings, set_paused
from tests.browser import harness
from tests.runs.backfills import support as chain
from tests.runs.backfills.support import CLEAN, DAYS, RAW
from tests.runs.crashes.invariants import require_unlocked
from tests.support import bag

pytestmark = pytest.mark.browser
ROUNDS = 2


@contextmanager
def scheduler(ws):
    with subprocess.Popen([*harness.SQLKIT, "-w", ws.root, "scheduler"]) as process:
        try:
            yield
            assert process.poll() is None
        finally:
            process.terminate()


def test_nobody_fails_or_starves_and_nothing_is_doubled(browser, ws, tmp_path):
    def command(*arguments):
        done = subprocess.run(
            [*harness.SQLKIT, "-w", ws.root, *arguments], capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, done.stderr

    def analyst(number):
        for step in range(ROUNDS):
            file = ws.write(f"in/{number}-{step}.csv", f"id,amount,dt\n{number}{step},1,{DAYS[0]}\n")
            command("load", RAW, file, "--append")
            command("run", "clean", DAYS[0], "--downstream")

    chain.define(ws).configure("clean", '[schedule]\ncron = "0 3 * * *"')
    set_paused(ws.project(), ["clean"], False, now() - timedelta(days=3))
    with harness.serve(ws.root) as address, harness.open_app(browser, address) as app:
        with scheduler(ws), ThreadPoolExecutor() as pool:
            analysts = [pool.submit(analyst, number) for number in range(1, 5)]
            app.go("backfill", task="clean", from_=DAYS[1], to=DAYS[1], only="all")
            app.click("Preview 1 day")
            app.expect_status("Preview")
            app.confirm()
            command("backup", tmp_path / "busy.zip")
            while not all(each.done() for each in analysts):
                app.go("runs")
            for each in analysts:
                each.result()

        added = [(int(f"{number}{step}"), 1, DAYS[0]) for number in range(1, 5) for step in range(ROUNDS)]
        assert ws.rows(RAW) == bag([*added, *((1, 10, day) for day in DAYS)])
        built = [(1, "one", 10, day) for day in DAYS[:2]]
        assert ws.rows(CLEAN) == bag([*built, *((key, None, 1, day) for key, _, day in added)])
        assert all(run.ok for run in ws.runs())
        assert [firing.state for firing in firings(ws.project())] == ["done"]

        before = ws.rows(RAW)
        command("backup", tmp_path / "quiet.zip")
        chain.correct(ws, DAYS[1], 99)
        command("restore", tmp_path / "quiet.zip")
        assert ws.rows(RAW) == before
        app.go("catalog", table=RAW)
        app.expect_text(RAW)
    require_unlocked(ws.root)
