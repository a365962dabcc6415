"""The kinds of fault, and how one is planted in a clean table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.findings.tables import Random, Sample

MIN_ROWS = 50
"""A fault is extended by whole periods until they have this many rows."""
_TEXTS = ("code", "id", "words")


@dataclass(frozen=True)
class Fault:
    name: str
    kinds: tuple[str, ...]
    """The kinds of column that it can hit. With none, it hits whole rows."""
    corrupt: Callable
    """Takes the column's values in the faulty periods, or else the rows, and a generator."""
    lasts: str = "any"
    """'short' is one period, 'long' 10 to 30 but at most a quarter of all, and 'any' either."""


@dataclass(frozen=True)
class Planted:
    rows: pd.DataFrame
    column: str
    days: list[str]


def _some(share: float, value: object) -> Callable:
    return lambda values, random: values.mask(random.random(len(values)) < share, value)


def _one_huge(values: pd.Series, random: Random) -> pd.Series:
    return values.mask(np.arange(len(values)) == random.integers(len(values)), 99_999_999)


def _rename_top(values: pd.Series, random: Random) -> pd.Series:
    return values.replace(values.mode()[0], "other_v2")


def _lose_top(values: pd.Series, random: Random) -> pd.Series:
    is_top = values == values.mode()[0]
    return values.mask(is_top, random.choice(values[~is_top].to_numpy(), len(values)))


def _shift_mix(values: pd.Series, random: Random) -> pd.Series:
    return _some(0.6, values.value_counts().index[1])(values, random)


FAULTS = [
    Fault("rows loaded twice", (), lambda rows, r: pd.concat([rows, rows])),
    Fault("half of the rows repeated", (), lambda rows, r: pd.concat([rows, rows.iloc[::2]])),
    Fault("rows missing", (), lambda rows, r: rows.iloc[:0], "short"),
    Fault("a fifth of the rows loaded", (), lambda rows, r: rows.iloc[::5]),
    Fault("column NULL", ("amount", *_TEXTS), _some(1, None)),
    Fault("column NULL in 30% of rows", ("amount", *_TEXTS), _some(0.3, None)),
    Fault("text empty", _TEXTS, _some(1, "")),
    Fault("amount in cents", ("amount",), lambda values, r: values * 100),
    Fault("amount in thousands", ("amount",), lambda values, r: values / 1000),
    Fault("amount doubled", ("amount",), lambda values, r: values * 2, "long"),
    Fault("amount halved", ("amount",), lambda values, r: values / 2, "long"),
    Fault("amount zero", ("amount",), _some(1, 0)),
    Fault("amount zero in 40% of rows", ("amount",), _some(0.4, 0)),
    Fault("sign flipped", ("amount",), lambda values, r: -values),
    Fault("one huge amount", ("amount",), _one_huge, "one row"),
    Fault("amount stuck", ("amount",), lambda values, r: values * 0 + values.median()),
    Fault("amount n/a", ("text amount",), _some(1, "n/a")),
    Fault("decimal comma", ("text amount",), lambda values, r: values.str.replace(".", ",")),
    Fault("text unknown", _TEXTS, _some(1, "unknown")),
    Fault("new value in 25% of rows", ("code",), _some(0.25, "test")),
    Fault("value renamed", ("code",), _rename_top),
    Fault("value vanished", ("code",), _lose_top, "long"),
    Fault("mix shifted", ("code",), _shift_mix),
    Fault("text truncated", ("id", "words"), lambda values, r: values.str[:6]),
    Fault("text in capitals", ("words",), lambda values, r: values.str.upper()),
    Fault("text padded", _TEXTS, lambda values, r: values + " "),
    Fault("text garbled", _TEXTS, lambda values, r: values.str[:-1] + "\ufffd"),
    Fault("key defaulted", ("reference",), _some(0.6, 0)),
    Fault(
        "keys repeated",
        ("unique",),
        lambda values, r: values.iloc[np.arange(len(values)) // 2 * 2].to_numpy(),
    ),
    Fault("time zone shifted", ("time",), lambda values, r: values + pd.Timedelta(hours=8)),
    Fault("date format changed", ("time text",), lambda values, r: values.str.replace("-", "/")),
]


def plant(fault: Fault, sample: Sample, random: Random) -> Planted | None:
    """Plant the fault in random periods after the first quarter. Return None if no column fits."""
    columns = [name for name, kind in sample.kinds.items() if kind in fault.kinds]
    if not sample.kinds or (fault.kinds and not columns):
        return None
    rows = sample.rows.reset_index(drop=True)
    days = _choose_days(fault, rows.groupby(sample.day).size(), random)
    hit = rows[sample.day].isin(days)
    if not fault.kinds:
        return Planted(pd.concat([rows[~hit], fault.corrupt(rows[hit], random)]), "", days)
    column = str(random.choice(columns))
    corrupted = pd.Series(fault.corrupt(rows[column][hit], random), rows.index[hit])
    return Planted(rows.assign(**{column: pd.concat([rows[column][~hit], corrupted])}), column, days)


def _choose_days(fault: Fault, sizes: pd.Series, random: Random) -> list[str]:
    is_long = fault.lasts == "long" or (fault.lasts == "any" and random.random() < 0.5)
    length = min(int(random.integers(10, 31)), len(sizes) // 4) if is_long else 1
    # A fifth of the faults are still going on. But rows that are missing at the end are only late.
    end = len(sizes)
    if fault.lasts == "short" or random.random() > 0.2:
        end = int(random.integers(len(sizes) // 4 + length, len(sizes)))
    start = end - length
    while fault.lasts != "one row" and start and sizes.iloc[start:end].sum() < MIN_ROWS:
        start -= 1
    return list(sizes.index[start:end])
