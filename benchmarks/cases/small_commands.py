"""Commands whose rows are few, so that their time is sqlkit's own."""

import shutil
import sys
from collections.abc import Iterator
from itertools import product

from benchmarks import ours
from benchmarks.bench import Bench
from benchmarks.cases.start_up import IMPORTS
from benchmarks.data import plain_tasks
from benchmarks.measuring import Cost, apart, median_costs, of_command
from benchmarks.results import Ratio

_TABLES = """
create table one (id int, region string, channel string) partitioned by (dt string) stored as orc;
create table three (id int) partitioned by (dt string, region string, channel string) stored as orc;
"""


def measure(bench: Bench) -> Iterator[Ratio]:
    few, many = (
        shutil.copytree(bench.prepared(plain_tasks.workspace, tasks, 100), bench.scratch / str(tasks))
        for tasks in (30, 300)
    )
    for root in (few, many):
        ours.command(root, "run", "copy_0", "--from", plain_tasks.day(0), "--to", plain_tasks.day(29))
    repeats = bench.repeats * 3
    costs = median_costs(
        repeats,
        lambda trial: ours.command(few, "run", "copy_0", plain_tasks.day(30 + trial)),
        lambda trial: of_command([sys.executable, "-c", IMPORTS], few),
    )
    yield Ratio("`sqlkit run` of one partition", f'`python -c "{IMPORTS}"`', *costs, at_most=2)
    costs = median_costs(
        repeats, *(lambda trial, r=r: ours.command(r, "status", "copy_0") for r in (many, few))
    )
    yield Ratio("`sqlkit status` of one task among 300", "among 30", *costs, at_most=1.3)

    rows = product(map(plain_tasks.day, range(365)), range(8), range(3))
    text = "".join(f"1,{day},r{region},c{channel}\n" for day, region, channel in rows)
    (file := bench.scratch / "rows.csv").write_text(f"id,dt,region,channel\n{text}", encoding="utf-8")

    def load(table: str) -> Cost:
        apart(plain_tasks.workspace, root := bench.folder("load"), 0, 1)
        (root / "tables" / "loaded.sql").write_text(_TABLES, encoding="utf-8")
        return ours.command(root, "load", table, file)

    costs = median_costs(bench.repeats, lambda trial: load("three"), lambda trial: load("one"))
    yield Ratio("Loading 8,760 partitions of three columns", "365 of one column", *costs, at_most=4)
