"""Put statistics on scales where their noise is even, and take out the weekly and other cycles.

Each array has a row for each partition and a column for each statistic.
"""

from calendar import monthrange
from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import datetime
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sqlkit.qa.series import PartitionSeries
from sqlkit.qa.statistics import Numbers, Statistic

MIN_SAME_HOURS = 4
_MIN_NOISE = {"rows": 0.04, "sum": 0.04, "size": 0.02, "length": 0.005}
_MIN_SHARE_NOISE = 0.02
# These are rare enough to matter even in a partition of one row.
_ALL_OR_NOTHING = ("nulls", "empties", "stuck")
# The noise is at least what this many of the partitions reach: what happens often is not news.
_MIN_HABIT, _HABIT_SHARE = 5, 0.03
_MIN_PARTITIONS_FOR_HABIT = 20
_MEDIAN_DEVIATION = 0.6745


class Scales:
    """The `levels` of some statistics of a series, without their cycles, and the `variance` of each level.

    A total is on a logarithmic scale that is linear near zero, a mean on a logarithmic one, and a share is
    an angle. Where a statistic has no value, its variance is infinite.
    """

    def __init__(self, series: PartitionSeries, statistics: Sequence[Statistic]) -> None:
        measured = [series.measured[each] for each in statistics]
        values = np.column_stack([each.values for each in measured])
        support, known = np.column_stack([each.support for each in measured]), ~np.isnan(values)
        self._is_share = np.array([each.is_share for each in statistics])
        self._is_total = np.array([each.is_total for each in statistics])
        size = np.nan_to_num(column_quantile(np.where(values != 0, np.abs(values), np.nan), 0.5), nan=1)
        negative = (values < 0).mean(axis=0)
        changes_sign = np.minimum(negative, 1 - negative) > 0.1
        is_count = np.array([each.metric == "rows" or each.column in series.counts for each in statistics])
        # Below this limit a total is measured by differences, and above it by ratios.
        self._limit = np.maximum(size * np.where(changes_sign, 2, 0.05), np.maximum(2 * is_count, 1e-300))
        # Gains and losses cancel, so their total is as noisy as they are large, however small it is.
        is_net = np.array([_is_net_total(series, each) for each in statistics])
        spread = np.nan_to_num(column_quantile(np.sqrt(np.abs(support)), 0.5))
        self._limit = np.where(is_net, np.maximum(self._limit, 3 * spread), self._limit)

        levels = self._rescale(values)
        levels = np.where(known, levels, np.nan_to_num(column_quantile(levels, 0.5)))
        self.cycles = _cycles(series, levels)
        self.levels = levels - self.cycles
        self.smooth = running_median(self.levels, 7)

        sampling = np.where(self._is_total, self._total_variance(values, support), 1 / np.maximum(support, 1))
        is_exact = np.array([each.metric in _ALL_OR_NOTHING for each in statistics])
        self.is_exact = is_exact & ((values == 0) | (values == 1) | ~known).all(axis=0)
        sampling[:, self.is_exact] = 1
        # A total that stays at zero says nothing about its noise.
        telling = np.where(known & ~(self._is_total & _stays_zero(values)), self.levels, np.nan)
        steps = np.abs(np.diff(telling, axis=0))
        self.dispersion = np.fmax.reduce(
            [
                column_quantile(steps / np.sqrt(sampling[1:] + sampling[:-1]), 0.5) / _MEDIAN_DEVIATION,
                _tail_deviation(np.abs(telling - self.smooth) / np.sqrt(sampling)),
                1.0 * ((self._is_share & ~self.is_exact) | is_net),
            ]
        )
        """How many times the sampling noise each statistic's noise is."""
        least = np.array([_MIN_NOISE.get(each.metric, _MIN_SHARE_NOISE) for each in statistics])
        least = np.fmax(least, column_quantile(steps, 0.5) / _MEDIAN_DEVIATION / np.sqrt(2))
        variance = np.maximum(self.dispersion**2 * sampling, least**2)
        # On this scale, a count that happens to be small is noisier than its neighbours.
        counted = self._total_variance(values, np.abs(values))
        counted = np.minimum(counted, least**2 * counted / column_quantile(counted, 0.5))
        variance = np.where(is_count & self._is_total, np.maximum(variance, counted), variance)
        # The noise itself is uncertain in a short series.
        self.variance = np.where(known, variance * (1 + 8 / len(values)), np.inf)

    def values(self, levels: Numbers) -> Numbers:
        """Turn levels back into values, with their cycles."""
        levels = np.clip(levels + self.cycles, -700, 700)
        shares = np.round(np.sin(np.clip(levels, 0, np.pi) / 2) ** 2, 9)
        with np.errstate(over="ignore"):
            totals = np.clip(np.sinh(levels) * self._limit, -1e305, 1e305)
        return np.select([self._is_share, self._is_total], [shares, totals], np.exp(levels))

    def _rescale(self, values: Numbers) -> Numbers:
        with np.errstate(all="ignore"):
            angles = 2 * np.arcsin(np.sqrt(np.clip(values, 0, 1)))
            totals = np.arcsinh(np.clip(values / self._limit, -1e305, 1e305))
            return np.select([self._is_share, self._is_total], [angles, totals], np.log(values))

    def _total_variance(self, values: Numbers, squares: Numbers) -> Numbers:
        """A total of few rows is noisy, and so is one that a single large row dominates."""
        with np.errstate(all="ignore"):
            own = (np.sqrt(squares) / np.hypot(values, self._limit)) ** 2
        own = np.where(own > 1e-12, own, np.nan)
        own = np.where(np.isnan(own), np.nan_to_num(column_quantile(own, 0.5), nan=1), np.minimum(own, 1e6))
        return np.asarray(np.sqrt(own * running_median(own, 7)))


def running_median(values: Numbers, width: int) -> Numbers:
    """Return the median of the `width` partitions around each. At either end the window stays inside."""
    width = min(width, len(values) - 1 + len(values) % 2)
    medians = np.sort(sliding_window_view(values, width, axis=0), axis=-1)[..., width // 2]
    return np.pad(medians, ((width // 2, width // 2), (0, 0)), mode="edge")


def column_quantile(values: Numbers, share: float) -> Numbers:
    """Return each column's quantile, ignoring NaN. numpy's nanquantile is slow: one Python call a column."""
    indexes = (np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0) * share).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), indexes[None], axis=0)[0]


def _is_net_total(series: PartitionSeries, statistic: Statistic) -> bool:
    negatives = series.measured.get(Statistic("negatives", statistic.column))
    if statistic.metric != "sum" or not negatives:
        return False
    return bool(0.2 < np.median(np.nan_to_num(negatives.values)) < 0.8)


def _stays_zero(values: Numbers) -> Numbers:
    is_zero = np.pad(values == 0, ((1, 1), (0, 0)), constant_values=True)
    return np.asarray(is_zero[:-2] & is_zero[1:-1] & is_zero[2:])


def _tail_deviation(distances: Numbers) -> Numbers:
    """Estimate the standard deviation from the largest distances, apart from a few that may be faults."""
    if len(distances) < _MIN_PARTITIONS_FOR_HABIT:
        return np.zeros(distances.shape[1])
    share = max(_MIN_HABIT / len(distances), _HABIT_SHARE)
    return column_quantile(distances, 1 - share) / NormalDist().inv_cdf(1 - share / 2)


def _cycles(series: PartitionSeries, levels: Numbers) -> Numbers:
    """Return what the hour, the weekday, the ends of a month or the month add to each level."""
    unit, starts = series.period and series.period.unit, series.starts
    if unit == "hour":
        by_week = len(starts) >= MIN_SAME_HOURS * len({(start.weekday(), start.hour) for start in starts})
        slots = [(start.weekday() * by_week, start.hour) for start in starts]
        return _slot_effects(levels, slots, len(set(slots)) | 1, together=True)
    if unit == "month":
        return _slot_effects(levels, [start.month for start in starts], 13, together=False)
    if unit != "day":
        return np.zeros_like(levels)
    weekly = _slot_effects(levels, [start.weekday() for start in starts], 7, together=True)
    return weekly + _slot_effects(levels - weekly, list(map(_month_edge, starts)), 7, together=False)


def _month_edge(day: datetime) -> int:
    return 1 if day.day == 1 else -1 if day.day == monthrange(day.year, day.month)[1] else 0


def _slot_effects(levels: Numbers, slots: Sequence[Hashable], width: int, together: bool) -> Numbers:
    """Return each slot's usual distance from its neighbours, where that is more than chance would give.

    With `together`, a statistic has an effect in every slot or in none.
    """
    distances, effects = levels - running_median(levels, width), np.zeros_like(levels)
    sizes = Counter(slots)
    for slot in (slot for slot, size in sizes.items() if size > 1):
        members = np.array([each == slot for each in slots])
        ordered = np.sort(distances[members], axis=0)
        # Of two middle values take the one nearer to zero, so that one fault is never taken for a cycle.
        effects[members] = np.clip(0, ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2])
    noise = np.median(np.abs(np.diff(levels - effects, axis=0)), axis=0) / _MEDIAN_DEVIATION / np.sqrt(2)
    strength = effects**2 * np.array([min(sizes[slot], 16) for slot in slots])[:, None]
    if together:
        return np.asarray(effects * (strength.mean(axis=0) > 3 * noise**2))
    return np.asarray(effects * (strength > 12 * noise**2))
