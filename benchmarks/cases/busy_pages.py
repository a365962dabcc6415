"""Ten browser tabs choose measures on the sales page, while the command line rebuilds its table."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.cases.dws import trade_of
from benchmarks.data import orders
from benchmarks.results import Bound
from tests.browser import harness

TABS = 10


def measure(bench: Bench) -> Iterator[Bound]:
    root = ours.copy(bench.prepared(orders.workspace, trade_of(bench)), bench.folder("ours"))
    first, last = orders.RANGE.values()
    ours.run(root, orders.TASK, first)
    command = [sys.executable, "-m", "sqlkit", "-w", root, "run", orders.TASK, "--from", first, "--to", last]
    with harness.serve(root) as address, harness.chromium() as browser, ExitStack() as tabs:
        apps = [tabs.enter_context(harness.open_app(browser, address)) for _ in range(TABS)]
        for app in apps:
            app.go("sales")
        idle, busy = _all_choose(apps, 1), []
        with subprocess.Popen(command, cwd=ours.PROJECT, stdout=subprocess.DEVNULL) as backfill:
            while backfill.poll() is None:
                busy.append(_all_choose(apps, len(busy) % 5 + 2))
    found = (
        f"all ten are answered in {statistics.median(busy):.1f} s (at worst {max(busy):.1f}), "
        f"and in {idle:.1f} s with no backfill"
    )
    work, goal = f"{TABS} tabs choose at once during a backfill", "pages answer before it ends"
    yield Bound(work, found, goal, backfill.returncode == 0 and len(busy) > 1)


def _all_choose(apps: list[harness.App], option: int) -> float:
    for app in apps:
        app.main.get_by_role("combobox", name="Measure").click()
    start = time.perf_counter()
    with ExitStack() as drawn:
        for app in apps:
            drawn.enter_context(app.expect_rerun())
            app.page.get_by_role("option").nth(option).click()
    return time.perf_counter() - start
