"""Reading a table's files as Hive does, against Arrow's own readers, which know none of Hive's rules."""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.csv
import pyarrow.json

from sqlkit.readers import read_hive_files
from sqlkit.sql.ddl import parse_tables

ROWS, TRIALS = 500_000, 3
COLUMNS = "id int, name string, price decimal(9,2), seen timestamp, tags array<string>, marks map<string,int>"
TEXT = "delimited fields terminated by '|' collection items terminated by ',' map keys terminated by ':'"
JSON = "serde 'org.apache.hive.hcatalog.data.JsonSerDe'"


def record(number: int) -> dict[str, object]:
    return {
        "id": number,
        "name": f"user {number}",
        "price": number % 997 + 0.25,
        "seen": f"2021-03-{number % 28 + 1:02} 10:11:12",
        "tags": ["a", f"b{number % 5}"],
        "marks": {"math": number % 100, "art": 3},
    }


def text_line(number: int) -> str:
    return "{id}|{name}|{price}|{seen}|{tags[0]},{tags[1]}|math:{marks[math]},art:3".format(**record(number))


def least_seconds(read: Callable[[], object]) -> float:
    """Return the lowest processor time. Other programs disturb it less than the elapsed time."""
    trials = []
    for _ in range(TRIALS):
        start = time.process_time()
        read()
        trials.append(time.process_time() - start)
    return min(trials)


def main() -> None:
    split = partial(pyarrow.csv.read_csv, parse_options=pyarrow.csv.ParseOptions(delimiter="|"))
    ways = {
        "text": (TEXT, text_line, split),
        "JSON": (JSON, lambda number: json.dumps(record(number)), pyarrow.json.read_json),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (form, line, arrow) in ways.items():
            path = Path(folder, name)
            path.write_text("".join(f"{line(number)}\n" for number in range(ROWS)))
            (table,) = parse_tables(f"create table t ({COLUMNS}) row format {form}", name)
            ours = least_seconds(partial(read_hive_files, [path], table))
            theirs = least_seconds(partial(arrow, path))
            size = path.stat().st_size / 1e6
            print(
                f"{name}: {ROWS:,} rows, {size:.0f} MB, {ours:.1f} s, {ours / theirs:.0f} times Arrow's time"
            )


if __name__ == "__main__":
    main()
