"""10,000 rows into Hive 2.3: sqlkit's way against INSERT ... VALUES. Prints the medians of five trials."""

import random
import statistics
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

import sqlkit
from sqlkit.sql import build
from tests.engines.support import Server, Warehouse
from tests.servers.running import free_port, running

ROWS, TRIALS = 10_000, 5
COLUMNS = "id string, name string, org string, score double, posi string, created string, modified string"


def rows_of(trial: int) -> list[dict[str, object]]:
    dice = random.Random(trial)
    return [
        {
            "id": str(number),
            "name": f"员工 {dice.randrange(10**6)}",
            "org": f"o{dice.randrange(50)}",
            "score": dice.randrange(1000) / 10,
            "posi": f"P{dice.randrange(9)}",
            "created": "2018-03-01 09:00:00",
            "modified": f"2019-07-{dice.randint(10, 28)} 10:00:00",
        }
        for number in range(ROWS)
    ]


def measure(ws: Warehouse, trial: int) -> dict[str, float]:
    rows, engine = rows_of(trial), ws.engine(writing=True)
    values = exp.Values(
        expressions=[exp.Tuple(expressions=list(map(build.literal, r.values()))) for r in rows]
    )
    insert = engine.render(exp.Insert(this=build.table("own.by_values"), expression=values, overwrite=True))
    ways = {
        "INSERT ... VALUES": lambda: ws.admin(insert),
        "sqlkit's upload alone": lambda: engine.upload(
            f"sqlkit_work.rows_{trial}", pa.Table.from_pylist(rows)
        ),
        "sqlkit load, with diff, undo copy and verify": lambda: ws.load_rows("own.by_load", rows),
    }
    seconds = {}
    for name, way in ways.items():
        start = time.perf_counter()
        way()
        seconds[name] = time.perf_counter() - start
    assert ws.rows("own.by_values") == ws.rows("own.by_load")
    return seconds


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        running("hive2", Path(scratch, "hive"), port := free_port()),
    ):
        root = sqlkit.init(Path(scratch, "workspace"), empty=True).root
        ws = Warehouse.on(Server("hive2", port, Path(scratch, "hive")), root).keep_only()
        tables = (f"create table own.{name} ({COLUMNS}) stored as orc;" for name in ("by_values", "by_load"))
        ws.write("tables/own.sql", "".join(tables))
        ws.ready()
        trials = [measure(ws, trial) for trial in range(TRIALS)]
    medians = {name: statistics.median(trial[name] for trial in trials) for name in trials[0]}
    for name, seconds in medians.items():
        print(f"{name:<46} {seconds:6.1f} s {medians['INSERT ... VALUES'] / seconds:6.1f}x")


if __name__ == "__main__":
    main()
