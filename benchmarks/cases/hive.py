"""A day and a month on the engine suite's Hive, against the textbook statements. Each is timed once.

That Hive runs its jobs in its own process, so the rows are few and the time is mostly that of jobs.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet
from pyhive import hive

import sqlkit
from benchmarks import databases, ours
from benchmarks.bench import Bench
from benchmarks.data import employees, orders
from benchmarks.measuring import Cost
from benchmarks.results import Bound, Ratio
from sqlkit.sql.slices import Slice
from sqlkit.staging.fingerprint import NO_ROWS, fingerprints
from tests.engines.support import Server, Warehouse
from tests.servers.commands import HOST
from tests.servers.running import free_port, running
from tests.support import DWS, GOODS, ORDERS, SHOPS, ZIPPER

SQL = databases.statements(str(Path(__file__).parents[1] / "peers" / "hive_loops"))


class _Job(NamedTuple):
    task: str
    table: str
    loop: str
    theirs: str
    most_jobs: int


_ZIPPER = _Job(employees.TASK, ZIPPER, "merge", "theirs.zipper", 14)
_DWS = _Job(orders.TASK, DWS, "roll_up", "theirs.metrics", 9)


def measure(bench: Bench) -> Iterator[Ratio | Bound]:
    staff = employees.Staff(bench.seed, bench.scaled(100_000), merged_days=0, waiting_days=orders.DAYS + 2)
    trade = orders.Trade(bench.seed, bench.scaled(15_000), stores=50, goods=500)
    server = Server("hive2", free_port(), bench.folder("hive"))
    ours.create(root := bench.folder("ours"))
    with running(server.name, server.folder, server.port):
        ws = Warehouse.on(server, root).keep_only("employees", "sales").ready()
        _fill(ws, bench.prepared(employees.workspace, staff), ["biz_emp"])
        _fill(ws, bench.prepared(orders.workspace, trade), [ORDERS, SHOPS, GOODS])
        ws.run(employees.TASK, employees.day(0))
        _loop(server, "prepare", [""])

        def compare(job: _Job, days: list[str]) -> tuple[list[Cost], list[int]]:
            costs, jobs = [], []
            for work in (
                partial(ws.run, job.task, start=days[0], end=days[-1]),
                partial(_loop, server, job.loop, days),
            ):
                before = server.jobs()
                costs.append(_timed(work))
                jobs.append(server.jobs() - before)
            shape = ws.project().table(job.table)
            sides = [(shape, Slice().rows(shape, name)) for name in (job.table, job.theirs)]
            found = fingerprints(ws.engine(), sides)
            if found[0] != found[1] or found[0] == NO_ROWS:
                raise databases.DisagreementError(f"The rows and hashes of {job.table} are {found}.")
            return costs, jobs

        def one_day(job: _Job, work: str, days: list[str]) -> Iterator[Ratio | Bound]:
            # The first day warms up the server for both sides.
            compare(job, days[:1])
            costs, (own, theirs) = compare(job, days[1:2])
            yield Ratio(f"Hive: one day {work}", "the textbook statements", *costs, at_most=3.5)
            yield Bound(
                "Its jobs", f"{own}, against {theirs}", f"at most {job.most_jobs}", own <= job.most_jobs
            )

        days, work = list(map(staff.waiting, range(orders.DAYS + 2))), f"into {staff.employees:,} employees"
        yield from one_day(_ZIPPER, work, days)
        yield Ratio(f"Hive: 30 days {work}", "a loop of days", *compare(_ZIPPER, days[2:])[0], faster=4)
        days = [str(orders.FIRST + timedelta(number)) for number in range(orders.DAYS)]
        yield from one_day(_DWS, f"of DWS, {trade.lines // orders.DAYS:,} lines", days)
        ws.sql(
            f"alter table {DWS} drop partition (dt <= '${{day}}')", day=days[1], write=True, allow_shrink=True
        )
        yield Ratio("Hive: 30 days of DWS", "a loop of days", *compare(_DWS, days)[0], faster=4)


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
