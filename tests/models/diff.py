"""A diff, the slow and obvious way, and random tables to try it on."""

import math
from collections import Counter, defaultdict
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

# For each column: its type before and after, and its values, which both types hold.
COLUMNS = {
    "id": (pa.int32(), pa.int64(), range(12)),
    "kind": (pa.string(), pa.string(), ["a", "", "A", "a ", "NULL", "张"]),
    "day": (pa.date32(), pa.timestamp("us"), [date(2021, 1, 1), date(1999, 12, 31)]),
    "paid": (pa.bool_(), pa.bool_(), [True, False]),
    "big": (pa.int64(), pa.decimal128(22, 1), [2**53, 2**53 + 1, -(2**63), 2**63 - 1]),
    "money": (
        pa.decimal128(9, 2),
        pa.decimal128(38, 4),
        list(map(Decimal, ["1.00", "1.01", "1.02", "-1", "0"])),
    ),
    "ratio": (pa.float64(), pa.float64(), [0.0, -0.0, 0.5, 0.5078125, 0.1 + 0.2, 0.3, math.nan, math.inf]),
    "tags": (
        pa.list_(pa.string()),
        pa.list_(pa.string()),
        [[], ["a", "b"], ["b", "a"], ["a", None], ["a,b"]],
    ),
}
NUMBERS = ("id", "big", "money", "ratio")


def random_sides(rng, size):
    def value(name):
        return None if rng.random() < 0.15 else rng.choice(COLUMNS[name][2])

    before = [{name: value(name) for name in COLUMNS} for _ in range(size)]
    before += rng.choices(before, k=size // 5)
    after = [dict(row) for row in before if rng.random() < 0.85]
    for row in after:
        for name in rng.sample(sorted(COLUMNS), rng.choice([0, 0, 1, 1, 2])):
            row[name] = value(name)
    after += rng.choices(after, k=size // 8)
    rng.shuffle(after)
    return before, after


def as_table(rows, side):
    def column(name, kind):
        values = [row[name] for row in rows]
        return (
            pa.array(values, COLUMNS[name][0]).cast(kind)
            if kind != COLUMNS[name][0]
            else pa.array(values, kind)
        )

    return pa.table({name: column(name, kinds[side]) for name, kinds in COLUMNS.items()})


def plain(value):
    """Equal for values that a diff takes as equal, and in their order."""
    if value is None:
        return (0,)
    if isinstance(value, list):
        return (1, tuple(map(plain, value)))
    if isinstance(value, datetime):
        return (1, value.date())
    return (2,) if value != value else (1, value)


def differs(name, old, new, tolerance):
    if plain(old) == plain(new):
        return False
    if name not in NUMBERS or old is None or new is None or not (math.isfinite(old) and math.isfinite(new)):
        return True
    allowed = Fraction(tolerance.rstrip("%"))
    allowed *= abs(Fraction(old)) / 100 if tolerance.endswith("%") else 1
    return abs(Fraction(new) - Fraction(old)) > allowed


def expected(before, after, names, key, tolerance):
    """Each difference as (effect, row before, row after, changed columns), and how many are tolerated."""

    def whole(row):
        return row and tuple(plain(row[name]) for name in names)

    order = sorted(names, key=lambda name: name in NUMBERS)
    by_key = defaultdict(lambda: ([], []))
    for side, (rows, others) in enumerate([(before, after), (after, before)]):
        unmatched = Counter(map(whole, others))
        for row in sorted(rows, key=lambda row: [plain(row[name]) for name in order]):
            unmatched[whole(row)] -= 1
            if unmatched[whole(row)] < 0:
                by_key[tuple(plain(row[name]) for name in key or names)][side].append(row)
    differences, tolerated = Counter(), 0
    for olds, news in by_key.values():
        for old, new in zip(olds, news, strict=False):
            if changed := tuple(name for name in names if differs(name, old[name], new[name], tolerance)):
                differences["changed", whole(old), whole(new), changed] += 1
            else:
                tolerated += 1
        differences.update(("removed", whole(old), None, ()) for old in olds[len(news) :])
        differences.update(("added", None, whole(new), ()) for new in news[len(olds) :])
    return differences, tolerated
