"""Which figures are unusual for their partition, and which partitions are missing.

A figure is compared with the median of its peers: the nearest days of the same weekday, or else the nearest
partitions. It is an outlier when the difference is both large, and far beyond that figure's own noise.
"""

from bisect import bisect_left
from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from sqlkit.qa.series import Numbers, PartitionSeries
from sqlkit.sql.periods import MAX_RANGE
from sqlkit.table_range import TableRange

Flags = NDArray[np.bool_]
PEERS, FEWEST_PEERS = 6, 3
DEVIATIONS = 4.5
LEAST_RATIO, GROSS_RATIO = 1.5, 10
LEAST_SHARE, GROSS_SHARE = 0.2, 0.9
_FEWEST_PARTITIONS = 7
_LEAST_NOISE = 0.04
# With fewer steps than this, one fault would itself be the upper tenth.
_MANY_STEPS = 40


@dataclass(frozen=True)
class Outliers:
    """All are partitions by lines, as a series' values are."""

    usual: Numbers
    score: Numbers
    """In standard deviations, signed."""
    is_outlier: Flags
    is_extreme: Flags
    """Gone to zero or NULL, or off by a factor of ten."""


def find_outliers(series: PartitionSeries) -> Outliers:
    values = np.nan_to_num(series.values)
    usual, score = np.full_like(values, np.nan), np.zeros_like(values)
    odd, gross = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    if len(values) < _FEWEST_PARTITIONS:
        return Outliers(usual, score, odd, gross)
    days = series.days if series.period and series.period.unit == "day" else []
    peers = _peers(days, len(values))
    rule, sound = _Rule(series, values, peers), values.copy()
    for place, (before, after) in enumerate(peers):
        has_past = len(before) >= FEWEST_PEERS
        nearest = before if has_past else [*before, *after][:PEERS]
        usual[place] = _median(sound[nearest])
        score[place], odd[place], gross[place] = rule.judge(place, usual[place])
        if not odd[place].any():
            continue
        # A trend or a new level differs from the past alone. So does a gross fault that lasts.
        later = after if has_past and len(after) >= FEWEST_PEERS else nearest[:FEWEST_PEERS]
        odd[place] &= (gross[place] & has_past) | rule.agrees(place, _median(sound[later]), score[place])
        if len(alike := _same_day_of_month(days, place)) >= FEWEST_PEERS:
            # Within a lasting fault, other months' first and last days have it too.
            beside = (other for other in (place - 1, place + 1) if 0 <= other < len(values))
            lasting = np.any([rule.judge(other, usual[place])[2] for other in beside], axis=0)
            odd[place] &= lasting | rule.agrees(place, _median(sound[alike]), score[place])
        gross[place] &= odd[place]
        # A fault that lasts must not become what is usual.
        sound[place] = np.where(gross[place], usual[place], values[place])
    return Outliers(usual, score, odd, gross)


def missing_partitions(table_range: TableRange, series: PartitionSeries) -> list[str]:
    """A weekday that mostly has no rows, such as Sunday at an office, is not missed."""
    period, present = series.period, set(series.partitions)
    if not period or not present:
        return []
    first, last = series.partitions[0], series.partitions[-1]
    if (period.start(last) - period.start(first)).days > MAX_RANGE - 1 and period.unit == "day":
        return []

    def kind(label: str) -> int:
        return period.start(label).weekday() if period.unit == "day" else 0

    spanned, filled = Counter(map(kind, period.between(first, last))), Counter(map(kind, present))
    low = (
        table_range.first
        if table_range.first and not series.truncated and period.matches(table_range.first)
        else first
    )
    high = table_range.last if table_range.last and period.matches(table_range.last) else last
    absent = (label for label in (period.between(low, high) if low <= high else ()) if label not in present)
    return [
        label for label in absent if table_range.covers(label) and _is_expected(filled, spanned, kind(label))
    ]


def _is_expected(filled: Counter[int], spanned: Counter[int], kind: int) -> bool:
    if spanned[kind] < FEWEST_PEERS:
        return filled.total() * 2 > spanned.total() and (filled[kind] > 0 or spanned[kind] < 2)
    return filled[kind] * 2 > spanned[kind]


class _Rule:
    def __init__(
        self, series: PartitionSeries, values: Numbers, peers: Sequence[tuple[list[int], list[int]]]
    ) -> None:
        self._values, self._rows = values, series.rows
        self._is_share = np.array([line.metric not in ("rows", "sum") for line in series.statistics])
        # Partitions that are no periods, such as cities, have no usual size.
        self._judged = self._is_share | bool(series.period)
        size = np.nan_to_num(_quantile(np.where(values != 0, np.abs(values), np.nan), 0.5), nan=1)
        negative = (values < 0).mean(axis=0)
        self._signed = np.minimum(negative, 1 - negative) > 0.1
        # Below its knee a figure is measured by differences, and above it by ratios.
        self._knee = np.maximum(size * np.where(self._signed, 2, 0.05), 2 * series.whole)
        self._all_or_nothing = ((values == 0) | (values == 1)).all(axis=0)
        self._usual_rows = float(np.median(self._rows))
        now, then = np.array([(place, before[0]) for place, (before, _) in enumerate(peers) if before]).T
        weekly, daily = self._steps(values[now], values[then]), self._steps(values[1:], values[:-1])
        # A lasting fault makes a week of great steps between peers, but only one between neighbours.
        tails = np.fmin(_quantile(weekly, 0.9), _quantile(daily, 0.9)) / 1.645 * (len(now) >= _MANY_STEPS)
        self._noise = np.fmax(np.fmax(_quantile(weekly, 0.5) / 0.6745, tails), _LEAST_NOISE)

    def agrees(self, place: int, usual: Numbers, score: Numbers) -> Flags:
        """Whether a figure is odd by these peers too, and in the same direction."""
        again, odd, _ = self.judge(place, usual)
        return odd & (again * score > 0)

    def judge(self, place: int, usual: Numbers) -> tuple[Numbers, Flags, Flags]:
        value, rows = self._values[place], self._rows[place]
        # The shares and sums of few rows are noisy.
        of_shares = np.where(self._all_or_nothing, 0, 1.3 / np.sqrt(rows))
        by_chance = np.where(self._is_share, of_shares, self._noise * np.sqrt(self._usual_rows / rows))
        by_chance[0] = 0
        score = (self._scaled(value) - self._scaled(usual)) / np.maximum(self._noise, by_chance)
        least, most = np.sort(np.abs([value, usual]), axis=0)
        apart = np.abs(value - usual)
        large = np.where(self._is_share, apart >= LEAST_SHARE, apart >= least * (LEAST_RATIO - 1))
        gross = np.where(self._is_share, (apart >= GROSS_SHARE) | (value == 1), most >= least * GROSS_RATIO)
        odd = large & (np.abs(score) >= DEVIATIONS) & self._judged
        return score, odd, odd & gross

    def _steps(self, now: Numbers, then: Numbers) -> Numbers:
        """An amount that stays at zero says nothing of its noise."""
        steps = np.abs(self._scaled(now) - self._scaled(then)) / np.sqrt(2)
        return np.where((now == 0) & (then == 0) & ~self._is_share, np.nan, steps)

    def _scaled(self, values: Numbers) -> Numbers:
        """On these scales, chance moves a small figure about as far as a large one."""
        angles = 2 * np.arcsin(np.sqrt(np.clip(values, 0, 1)))
        return np.where(self._is_share, angles, np.arcsinh(values / self._knee))


def _peers(days: Sequence[date], count: int) -> list[tuple[list[int], list[int]]]:
    """For each partition, its peers before it and after it, the nearest first."""
    weekdays = defaultdict(list)
    for place, day in enumerate(days):
        weekdays[day.weekday()].append(place)
    found = []
    for place in range(count):
        alike = weekdays[days[place].weekday()] if days else []
        among = alike if len(alike) > FEWEST_PEERS else range(count)
        at = bisect_left(among, place)
        found.append((list(among[max(at - PEERS, 0) : at])[::-1], list(among[at + 1 : at + 1 + PEERS])))
    return found


def _same_day_of_month(days: Sequence[date], place: int) -> list[int]:
    def edge(day: date) -> int:
        return 1 if day.day == 1 else -1 if day.day == monthrange(day.year, day.month)[1] else 0

    if not days or not (own := edge(days[place])):
        return []
    alike = (other for other, day in enumerate(days) if other != place and edge(day) == own)
    return sorted(alike, key=lambda other: abs(other - place))[:PEERS]


def _median(values: Numbers) -> Numbers:
    return np.asarray(np.median(values, axis=0))


def _quantile(values: Numbers, share: float) -> Numbers:
    """Down each column, passing over NaN. numpy's own takes a Python call for each."""
    places = (np.maximum(np.isfinite(values).sum(axis=0) - 1, 0) * share).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places[None], axis=0)[0]
