"""Find the values that are unusual for their partition, and the partitions that are missing.

A value is compared with the median of its peers: the nearest days of the same weekday, the same hour of
other days, or else the nearest partitions. It is an outlier if the difference is both large, and far beyond
that statistic's own noise.
"""

from bisect import bisect_left
from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np

from sqlkit.qa.series import Flags, Numbers, PartitionSeries
from sqlkit.sql.periods import HOUR, MAX_RANGE, Period, is_on_clock
from sqlkit.table_range import TableRange

_MAX_PEERS, _MIN_PEERS = 6, 3
_MIN_DEVIATIONS = 4.5
_MIN_RATIO, _EXTREME_RATIO = 1.5, 10
MIN_SHARE_CHANGE, _EXTREME_SHARE_CHANGE = 0.2, 0.9
_MIN_PARTITIONS = 7
_MIN_NOISE = 0.04
# With fewer differences than this, one bad partition would itself set the 90th percentile.
_MIN_DIFFERENCES = 40


@dataclass(frozen=True)
class Outliers:
    """Each array has a row for each partition and a column for each statistic, as the series' values do."""

    usual: Numbers
    score: Numbers
    """The signed distance from the usual value, in standard deviations."""
    is_outlier: Flags
    is_extreme: Flags
    """The value has become zero or NULL, or is wrong by a factor of ten."""


def find_outliers(series: PartitionSeries) -> Outliers:
    values = np.nan_to_num(series.values)
    usual, score = np.full_like(values, np.nan), np.zeros_like(values)
    outlier, extreme = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    if len(values) < _MIN_PARTITIONS:
        return Outliers(usual, score, outlier, extreme)
    unit, starts = series.period and series.period.unit, series.starts
    days, groups = starts if unit == "day" else [], _peer_groups(starts if unit in ("hour", "day") else [])
    peers = _peers(groups or [None] * len(values))
    scorer, cleaned = _Scorer(series, values, peers), values.copy()
    for i, (before, after) in enumerate(peers):
        has_past = len(before) >= _MIN_PEERS
        nearest = before if has_past else [*before, *after][:_MAX_PEERS]
        usual[i] = _median(cleaned[nearest])
        score[i], outlier[i], extreme[i] = scorer.score(i, usual[i])
        if unit == "hour" and not groups[i]:
            # The size of a night's hour says nothing about that of noon.
            outlier[i] &= scorer.is_share
            extreme[i] &= scorer.is_share
        if not outlier[i].any():
            continue
        # A trend or a new level differs from the past but not from the future, and is not an outlier.
        # An extreme value is one, even if it lasts.
        later = after if has_past and len(after) >= _MIN_PEERS else nearest[:_MIN_PEERS]
        outlier[i] &= (extreme[i] & has_past) | scorer.confirms(i, _median(cleaned[later]), score[i])
        if len(same_day := _same_day_of_month(days, i)) >= _MIN_PEERS:
            # During a lasting problem, the first and last days of other months have it too.
            neighbours = (other for other in (i - 1, i + 1) if 0 <= other < len(values))
            lasting = np.any([scorer.score(other, usual[i])[2] for other in neighbours], axis=0)
            outlier[i] &= lasting | scorer.confirms(i, _median(cleaned[same_day]), score[i])
        extreme[i] &= outlier[i]
        # A lasting problem must not become the usual value.
        cleaned[i] = np.where(extreme[i], usual[i], values[i])
    return Outliers(usual, score, outlier, extreme)


def missing_partitions(table_range: TableRange, series: PartitionSeries) -> list[str]:
    """Return the periods without rows, except those that usually have none, such as Sundays or nights."""
    period, present = series.period, set(series.partitions)
    if not period or not present:
        return []
    first, last = series.partitions[0], series.partitions[-1]
    if _is_too_long(period, first, last):
        return []
    span = period.start(last) - period.start(first)
    by_weekday = period.unit == "day" or (period.unit == "hour" and span.days >= 7 * _MIN_PEERS)

    def slot(partition: str) -> int:
        start = period.start_time(partition)
        return start.weekday() * 24 * by_weekday + start.hour

    possible, filled = Counter(map(slot, period.between(first, last))), Counter(map(slot, present))
    if table_range.first and not series.truncated and period.is_dated(table_range.first):
        first = table_range.first
    if table_range.last and period.is_dated(table_range.last):
        last = table_range.last
    absent = [p for p in (period.between(first, last) if first <= last else ()) if p not in present]
    if period.unit == "hour":
        zone = table_range.project.connection(table_range.project.connection_name).timezone
        absent = [p for p in absent if is_on_clock(period.start_time(p), zone)]
    return [p for p in absent if table_range.covers(p) and _usually_has_rows(filled, possible, slot(p))]


def _is_too_long(period: Period, first: str, last: str) -> bool:
    hours = (period.start_time(last) - period.start_time(first)) // HOUR
    return {"hour": hours, "day": hours // 24}.get(period.unit, 0) >= MAX_RANGE


def _usually_has_rows(filled: Counter[int], possible: Counter[int], slot: int) -> bool:
    if possible[slot] < _MIN_PEERS:
        return filled.total() * 2 > possible.total() and (filled[slot] > 0 or possible[slot] < 2)
    return filled[slot] * 2 > possible[slot]


class _Scorer:
    """Estimates the noise of each statistic, and scores a partition's values against it."""

    def __init__(
        self, series: PartitionSeries, values: Numbers, peers: Sequence[tuple[list[int], list[int]]]
    ) -> None:
        self._values, self._rows = values, series.rows
        self.is_share = np.array([each.metric not in ("rows", "sum") for each in series.statistics])
        # Partitions that are not periods, such as cities, have no usual size.
        self._is_scored = self.is_share | bool(series.period)
        size = np.nan_to_num(_quantile(np.where(values != 0, np.abs(values), np.nan), 0.5), nan=1)
        negative = (values < 0).mean(axis=0)
        changes_sign = np.minimum(negative, 1 - negative) > 0.1
        # Below this limit a value is measured by differences, and above it by ratios.
        self._linear_limit = np.maximum(size * np.where(changes_sign, 2, 0.05), 2 * series.is_count)
        self._all_or_nothing = ((values == 0) | (values == 1)).all(axis=0)
        self._usual_rows = float(np.median(self._rows))
        now, then = np.array([(i, before[0]) for i, (before, _) in enumerate(peers) if before]).T
        weekly = self._differences(values[now], values[then])
        daily = self._differences(values[1:], values[:-1])
        # A lasting problem makes a week of large differences between peers, but only one between neighbours.
        # 1.645 and 0.6745 turn these quantiles of a normal distribution into a standard deviation.
        tails = (
            np.fmin(_quantile(weekly, 0.9), _quantile(daily, 0.9)) / 1.645 * (len(now) >= _MIN_DIFFERENCES)
        )
        self._noise = np.fmax(np.fmax(_quantile(weekly, 0.5) / 0.6745, tails), _MIN_NOISE)

    def confirms(self, partition: int, usual: Numbers, score: Numbers) -> Flags:
        """Return which values are outliers against `usual` too, in the same direction as `score`."""
        second_score, outlier, _ = self.score(partition, usual)
        return outlier & (second_score * score > 0)

    def score(self, partition: int, usual: Numbers) -> tuple[Numbers, Flags, Flags]:
        """Return the scores of a partition's values, which of them are outliers, and which are extreme."""
        value, rows = self._values[partition], self._rows[partition]
        # The shares and sums of few rows are noisy.
        share_noise = np.where(self._all_or_nothing, 0, 1.3 / np.sqrt(rows))
        sampling_noise = np.where(self.is_share, share_noise, self._noise * np.sqrt(self._usual_rows / rows))
        sampling_noise[0] = 0
        score = (self._rescale(value) - self._rescale(usual)) / np.maximum(self._noise, sampling_noise)
        smaller, larger = np.sort(np.abs([value, usual]), axis=0)
        change = np.abs(value - usual)
        large = np.where(self.is_share, change >= MIN_SHARE_CHANGE, change >= smaller * (_MIN_RATIO - 1))
        extreme_share = (change >= _EXTREME_SHARE_CHANGE) | (value == 1)
        extreme = np.where(self.is_share, extreme_share, larger >= smaller * _EXTREME_RATIO)
        outlier = large & (np.abs(score) >= _MIN_DEVIATIONS) & self._is_scored
        return score, outlier, outlier & extreme

    def _differences(self, now: Numbers, then: Numbers) -> Numbers:
        differences = np.abs(self._rescale(now) - self._rescale(then)) / np.sqrt(2)
        # An amount that stays at zero says nothing about its noise.
        return np.where((now == 0) & (then == 0) & ~self.is_share, np.nan, differences)

    def _rescale(self, values: Numbers) -> Numbers:
        """Stabilise the variance, so that chance moves a small value about as far as a large one."""
        angles = 2 * np.arcsin(np.sqrt(np.clip(values, 0, 1)))
        return np.where(self.is_share, angles, np.arcsinh(values / self._linear_limit))


def _peer_groups(starts: Sequence[datetime]) -> list[list[int] | None]:
    """Return, for each day or hour, the indexes of those at the same time of the week, or else of the day."""
    by_week, by_day = defaultdict(list), defaultdict(list)
    for i, start in enumerate(starts):
        by_week[start.weekday(), start.hour].append(i)
        by_day[start.hour].append(i)
    choices = ((by_week[start.weekday(), start.hour], by_day[start.hour]) for start in starts)
    return [next((group for group in groups if len(group) > _MIN_PEERS), None) for groups in choices]


def _peers(groups: Sequence[Sequence[int] | None]) -> list[tuple[list[int], list[int]]]:
    """Return, for each partition, the indexes of its peers before it and after it, the nearest first."""
    peers = []
    for i, group in enumerate(groups):
        candidates = group or range(len(groups))
        at = bisect_left(candidates, i)
        before, after = candidates[max(at - _MAX_PEERS, 0) : at], candidates[at + 1 : at + 1 + _MAX_PEERS]
        peers.append((list(before)[::-1], list(after)))
    return peers


def _same_day_of_month(days: Sequence[date], index: int) -> list[int]:
    """For the first or last day of a month, return the indexes of that day in the nearest other months."""

    def edge(day: date) -> int:
        return 1 if day.day == 1 else -1 if day.day == monthrange(day.year, day.month)[1] else 0

    if not days or not (wanted := edge(days[index])):
        return []
    others = (other for other, day in enumerate(days) if other != index and edge(day) == wanted)
    return sorted(others, key=lambda other: abs(other - index))[:_MAX_PEERS]


def _median(values: Numbers) -> Numbers:
    return np.asarray(np.median(values, axis=0))


def _quantile(values: Numbers, share: float) -> Numbers:
    """Return each column's quantile, ignoring NaN. numpy's nanquantile is slow: one Python call a column."""
    indexes = (np.maximum(np.isfinite(values).sum(axis=0) - 1, 0) * share).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), indexes[None], axis=0)[0]
