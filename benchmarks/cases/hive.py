"""A month on the engine suite's Hive, against a loop of the textbook statements. Each is timed once.

That Hive runs its jobs in its own process, so the rows are few and the time is mostly that of jobs.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pyarrow.parquet
from pyhive import hive

import sqlkit
from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.data import employees, orders
from benchmarks.measuring import Cost
from benchmarks.results import Ratio
from sqlkit.sql.slices import Slice
from sqlkit.staging.fingerprint import NO_ROWS, fingerprints
from tests.engines.support import Server, Warehouse
from tests.servers.commands import HOST
from tests.servers.running import free_port, running
from tests.support import DWS, GOODS, ORDERS, SHOPS, ZIPPER

SQL = databases.statements(str(Path(__file__).parents[1] / "peers" / "hive_loops"))


def measure(bench: Bench) -> Iterator[Ratio]:
    staff = employees.Staff(bench.seed, bench.scaled(10_000), merged_days=0, waiting_days=orders.DAYS)
    trade = orders.Trade(bench.seed, bench.scaled(15_000), stores=50, goods=500)
    server = Server("hive2", free_port(), bench.folder("hive"))
    ours.create(root := bench.folder("ours"))
    with running(server.name, server.folder, server.port):
        ws = Warehouse.on(server, root).keep_only("employees", "sales").ready()
        _fill(ws, bench.prepared(employees.workspace, staff), ["biz_emp"])
        _fill(ws, bench.prepared(orders.workspace, trade), [ORDERS, SHOPS, GOODS])
        ws.run(employees.TASK, employees.day(0))
        _loop(server, "prepare", [""])

        def compare(task: str, table: str, days: list[str], loop: str, theirs: str) -> list[Cost]:
            costs = [
                _timed(lambda: ws.run(task, start=days[0], end=days[-1])),
                _timed(lambda: _loop(server, loop, days)),
            ]
            shape = ws.project().table(table)
            found = fingerprints(
                ws.engine(), [(shape, Slice().rows(shape, name)) for name in (table, theirs)]
            )
            if found[0] != found[1] or found[0] == NO_ROWS:
                raise databases.DisagreementError(f"The rows and hashes of {table} are {found}.")
            return costs

        days = list(map(staff.waiting, range(orders.DAYS)))
        costs = compare(employees.TASK, ZIPPER, days, "merge", "theirs.zipper")
        yield Ratio(f"Hive: 30 days into {staff.employees:,} employees", "a loop of days", *costs, faster=3)
        days = [str(orders.FIRST + timedelta(number)) for number in range(orders.DAYS)]
        costs = compare(orders.TASK, DWS, days, "roll_up", "theirs.metrics")
        yield Ratio(f"Hive: DWS of {trade.lines:,} lines over 30 days", "a loop of days", *costs, faster=3)


def _fill(ws: Warehouse, prepared: Path, tables: Sequence[str]) -> None:
    source, file = sqlkit.open(prepared), ws.root / "rows.parquet"
    for table in tables:
        pyarrow.parquet.write_table(source.fetch(Slice().rows(source.project().table(table))), file)
        ws.load(table, file)


def _loop(server: Server, script: str, days: Sequence[str]) -> None:
    with closing(hive.connect(HOST, server.port, username="etl")) as link:
        for day in days:
            for statement in SQL[script].split(";"):
                link.cursor().execute(statement, {"day": day})


def _timed(work: Callable[[], object]) -> Cost:
    start = time.perf_counter()
    work()
    return Cost(time.perf_counter() - start)
