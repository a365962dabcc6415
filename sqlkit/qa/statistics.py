"""The statistics that QA follows from partition to partition."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
Metric = Literal[
    "rows",
    "sum",
    "size",  # The geometric mean of the values other than zero, which neither a busy day nor one row moves.
    "length",
    # The rest are shares.
    "repeats",  # Rows that are copies of another.
    "nulls",
    "empties",
    "zeros",
    "negatives",
    "wholes",  # Numbers with no fraction.
    "stuck",  # 1 if all rows have one value, and else 0.
    "dated",  # Times that lie in their own partition.
    "value",
    "form",
    "top",  # The most common value, whichever it is.
    "duplicates",  # Values that an earlier row of the partition has too.
]


@dataclass(frozen=True)
class Statistic:
    """One metric of a column, or of the whole table if `column` is empty."""

    metric: Metric
    column: str = ""
    value: str = ""
    """The value or the form that is counted."""

    @property
    def is_total(self) -> bool:
        return self.metric in ("rows", "sum")

    @property
    def is_share(self) -> bool:
        return self.metric not in ("rows", "sum", "size", "length")


@dataclass(frozen=True)
class Measured:
    """A statistic's value in each partition. It is NaN where there is nothing to measure."""

    values: Numbers
    support: Numbers
    """What its sampling noise follows: a total's sum of squares, or else the number of values behind it."""
    min_change: float = 0.0
    """The least change that matters for this column, on the statistic's scale, if not the usual one."""


def ratio(part: Numbers, whole: Numbers) -> Numbers:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def share_of(part: Numbers, whole: Numbers, min_change: float = 0.0) -> Measured:
    return Measured(ratio(part, whole), whole, min_change)


def as_numbers(column: pa.ChunkedArray) -> Numbers:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
