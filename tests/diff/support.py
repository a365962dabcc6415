"""Upload rows to any engine, and compare their diff with that of the reference model."""

import random
from collections import Counter
from itertools import count

from sqlkit.sql import build
from tests.models import diff as model

# Key, tolerance, and whether keys repeat.
WAYS = [
    (["id"], "0.01", True),
    (["id", "kind", "day"], "0", False),
    ([], "0", True),
    (["ratio", "tags", "paid"], "1%", True),
    (["id", "big"], "1%", False),
]
_numbers = count()


def put(ws, rows):
    """Create a table that tables/ does not define, and return its name."""
    name = f"default.side{next(_numbers)}"
    engine = ws.engine(writing=True)
    if not engine.capabilities.own_metastore:
        engine._create_database(name)
        engine.upload(name, rows)
    else:
        # Hive's uploads have a column of their own.
        engine.upload(f"{name}_sent", rows)
        engine.stage(name, build.select(build.columns(rows.column_names), f"{name}_sent"))
    return name


def check_against_model(here, there, seed):
    key, tolerance, repeats = WAYS[seed % len(WAYS)]
    sides = model.random_sides(random.Random(seed), 60)
    if not repeats:
        sides = [
            list({tuple(model.plain(row[n]) for n in key): row for row in rows}.values()) for rows in sides
        ]
    # Among rows of one key, the order of nested values is each engine's own.
    ignore = ["tags"] if repeats and key and "tags" not in key else []
    names = [name for name in model.COLUMNS if name not in ignore]
    tables = [put(ws, model.as_table(sides[side], side)) for side, ws in enumerate([here, there])]
    found = here.diff(
        *tables, other_connection=there.connection, key=key, ignore=ignore, tolerance=tolerance, limit=1000
    )
    rows, tolerated = model.expected(*sides, names, key, tolerance)

    def whole(row):
        return row and tuple(model.plain(row[name]) for name in names)

    assert Counter((r.effect, whole(r.before), whole(r.after), tuple(r.changed)) for r in found.rows) == rows
    effects = Counter(effect for effect, *_ in rows.elements())
    assert (found.added, found.removed, found.changed) == tuple(
        effects[e] for e in ("added", "removed", "changed")
    )
    assert (found.rows_before, found.rows_after, found.tolerated) == (*map(len, sides), tolerated)
    per_column = Counter(name for *_, changed in rows.elements() for name in changed)
    assert {column.name: column.changed for column in found.columns} == {n: per_column[n] for n in names}
    assert rows and not found.same
