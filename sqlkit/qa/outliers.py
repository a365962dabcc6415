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

from sqlkit.qa.series import Numbers, Series
from sqlkit.qa.subject import Subject
from sqlkit.sql.periods import MAX_RANGE

Marks = NDArray[np.bool_]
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
    odd: Marks
    gross: Marks
    """Gone to zero or NULL, or off by a factor of ten."""


def find_outliers(series: Series) -> Outliers:
    values = np.nan_to_num(series.values)
    usual, score = np.full_like(values, np.nan), np.zeros_like(values)
    odd, gross = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    if len(values) < _FEWEST_PARTITIONS:
        return Outliers(usual, score, odd, gross)
    days = series.days if series.period and series.period.unit == "day" else []
    peers = _peers(days, len(values))
    rule, sound = _Rule(series, values, peers), values.copy()
    for place, (before, after) in enumerate(peers):
        nearest = before if len(before) >= FEWEST_PEERS else [*before, *after][:PEERS]
        usual[place] = _median(sound[nearest])
        score[place], odd[place], gross[place] = rule.judge(place, usual[place])
        # A trend or a new level differs from the past alone. Month starts and ends may be alike too.
        for others in (after, _same_day_of_month(days, place)) if odd[place].any() else ():
            if len(others) >= FEWEST_PEERS:
                again, odd_again, _ = rule.judge(place, _median(sound[others]))
                # A gross fault may last, and then the later peers have it too.
                lasting = gross[place] & (others is after) & (nearest is before)
                odd[place] &= lasting | (odd_again & (again * score[place] > 0))
        gross[place] &= odd[place]
        # A fault that lasts must not become what is usual.
        sound[place] = np.where(gross[place], usual[place], values[place])
    return Outliers(usual, score, odd, gross)


def missing_partitions(subject: Subject, series: Series) -> list[str]:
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
    low = subject.first if subject.first and not series.cut and period.spells(subject.first) else first
    high = subject.last if subject.last and period.spells(subject.last) else last
    absent = (label for label in (period.between(low, high) if low <= high else ()) if label not in present)
    return [label for label in absent if subject.covers(label) and _is_expected(filled, spanned, kind(label))]


def _is_expected(filled: Counter[int], spanned: Counter[int], kind: int) -> bool:
    if spanned[kind] < FEWEST_PEERS:
        return filled.total() * 2 > spanned.total() and (filled[kind] > 0 or spanned[kind] < 2)
    return filled[kind] * 2 > spanned[kind]


class _Rule:
    def __init__(self, series: Series, values: Numbers, peers: Sequence[tuple[list[int], list[int]]]) -> None:
        self._values, self._rows = values, series.rows
        self._is_share = np.array([line.metric not in ("rows", "sum") for line in series.lines])
        # Partitions that are no periods, such as cities, have no usual size.
        self._judged = self._is_share | bool(series.period)
        size = np.nan_to_num(_quantile(np.where(values != 0, np.abs(values), np.nan), 0.5), nan=1)
        negative = (values < 0).mean(axis=0)
        self._signed = np.minimum(negative, 1 - negative) > 0.1
        # Below its knee a figure is measured by differences, and above it by ratios.
        self._knee = np.maximum(size * np.where(self._signed, 2, 0.05), 2 * series.whole)
        self._all_or_nothing = ((values == 0) | (values == 1)).all(axis=0)
        now, then = np.array([(place, before[0]) for place, (before, _) in enumerate(peers) if before]).T
        steps = np.abs(self._scaled(values[now]) - self._scaled(values[then])) / np.sqrt(2)
        steps[(values[now] == 0) & (values[then] == 0) & ~self._is_share] = np.nan
        tails = _quantile(steps, 0.9) / 1.645 * (len(steps) >= _MANY_STEPS)
        self._noise = np.fmax(np.fmax(_quantile(steps, 0.5) / 0.6745, tails), _LEAST_NOISE)
        self._usual_rows = float(np.median(self._rows))

    def judge(self, place: int, usual: Numbers) -> tuple[Numbers, Marks, Marks]:
        value, rows = self._values[place], self._rows[place]
        # Few rows are noisy rows.
        by_chance = np.where(self._is_share & ~self._all_or_nothing, 1.3 / np.sqrt(rows), 0)
        score = (self._scaled(value) - self._scaled(usual)) / np.maximum(self._noise, by_chance)
        least, most = np.sort(np.abs([value, usual]), axis=0)
        apart = np.abs(value - usual)
        large = np.where(self._is_share, apart >= LEAST_SHARE, apart >= least * (LEAST_RATIO - 1))
        gross = np.where(self._is_share, (apart >= GROSS_SHARE) | (value == 1), most >= least * GROSS_RATIO)
        odd = large & (np.abs(score) >= DEVIATIONS) & self._judged
        return score, odd, odd & gross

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
