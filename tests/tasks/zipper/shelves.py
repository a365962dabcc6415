"""A zipper of what shops stock. It has a key of two columns, and a column named like a working one."""

import json

from sqlkit.engines import Replacement
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.tasks import read_task
from tests.support import bag

TASK, SOURCE, TARGET, OPEN = "shelves", "own.shelf_feed", "own.shelves", "99991231"
_COLUMNS = "shop string, item int, kind string, price double, note string"
_NAMES = ("shop", "item", "kind", "price", "note", "start_date", "end_date")


def define(ws, more="", partition=None, **options):
    """Define the zipper with every option on, unless `options` says otherwise.

    `partition` is the target's partition column with its type: dt, start_date or end_date.
    """
    dates = [c for c in ("start_date string", "end_date string") if c != partition]
    partitioning = f"partitioned by ({partition})" if partition else ""
    marks = ", op string" * ("deleted" in options)
    ws.write(
        "tables/shelves.sql",
        f"create table {SOURCE} ({_COLUMNS}, modified string{marks}) partitioned by (ds string) "
        "stored as orc tblproperties ('sqlkit.partition.format' = 'yyyyMMdd');\n"
        f"create table {TARGET} ({_COLUMNS}, {', '.join(dates)}) {partitioning} stored as orc",
    )
    settings = {"kind": "zipper", "source": SOURCE, "target": TARGET, "key": ["shop", "item"]}
    settings |= {
        "tracked": ["kind", "price"],
        "untracked": ["note"],
        "snapshots": True,
        "inclusive_end": True,
    }
    settings |= options
    if not settings["snapshots"]:
        settings = {"created": "modified", "modified": "modified", **settings}
    if not settings["untracked"]:
        settings["tracked"] = ["kind", "price", "note"]
    lines = [f"{name} = {_toml(value)}" for name, value in settings.items() if value is not None]
    ws.write(f"tasks/{TASK}/task.toml", "\n".join([*lines, more]))
    return ws


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {json.dumps(each)}" for name, each in value.items()) + " }"
    return json.dumps(value)


def stored_versions(ws):
    """The versions, whichever column the table is partitioned by."""
    return bag(ws.fetch(build.select(build.columns(_NAMES), TARGET)).to_pylist())


def task_of(ws):
    return read_task(ws.project(), TASK)


def ds(day):
    """Days count from the 27th of February 2020, so that they cross a leap day."""
    return day if isinstance(day, str) else f"202002{26 + day}" if day < 4 else f"202003{day - 3:02}"


def row(name, price=1.0, note="n", **others):
    """`name` is a shop and an item, as in 'a1'."""
    return {"shop": name[0], "item": int(name[1:]), "kind": "tea", "price": price, "note": note, **others}


def version(name, price, start, end, note="n"):
    return dict(zip(_NAMES, [*row(name, price, note).values(), ds(start), ds(end)], strict=True))


def deliver(ws, days):
    """Load each day's rows. A name such as 'a1' is short for its default row."""
    rows = [
        {**(row(r) if isinstance(r, str) else r), "ds": ds(day)} for day in days for r in days[day] or ["z0"]
    ]
    ws.load_rows(SOURCE, rows, allow_shrink=True)
    # A load empties a partition, but makes no empty one.
    for day in (day for day in days if not days[day]):
        ws.load_rows(SOURCE, [], partition={"ds": ds(day)}, allow_shrink=True)


def drop(ws, day):
    """Drop a source partition, as a retention job would."""
    table, engine, nothing = ws.project().table(SOURCE), ws.engine(writing=True), "sqlkit_work.nothing"
    with engine.session():
        engine.stage(nothing, Slice.of_partitions("ds", []).rows(table))
        engine.replace(
            [Replacement(table, Slice.of_partitions("ds", [ds(day)]), nothing, dropped=[(ds(day),)])]
        )
        engine.drop([nothing])
