"""Find the partitions in which a statistic is unusual, for one day or for many.

`scales` makes the statistics comparable, and `shifts` finds where each leaves its level. This module decides
which changes are large enough to matter.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sqlkit.qa.scales import MIN_SAME_HOURS, Scales, running_median
from sqlkit.qa.series import MIN_PARTITIONS, PartitionSeries
from sqlkit.qa.shifts import MAX_SPIKE, MIN_DEVIATIONS, Shift, find_shifts, may_shift
from sqlkit.qa.statistics import Flags, Measured, Numbers, Statistic

_MIN_RATIOS = {"rows": 1.5, "sum": 1.5, "size": 1.3, "length": 1.05}
_EXTREME_RATIO = 10
# Shares change by an angle. 0.45 is from 20% to 40%, and 0.25 from none to 1.6%.
_MIN_ANGLE, _MIN_ANGLE_FROM_NONE = 0.45, 0.25
_EXTREME_SHARE_CHANGE = 0.9
# Partitions that are not periods, such as cities, have no usual size or mix.
_WITHOUT_PERIOD = ("nulls", "empties", "repeats")
_ONLY_RISES = ("repeats", "stuck", "top", "duplicates")
# Totals follow trends and seasons, so they are compared with fewer partitions.
_TOTAL_WINDOW, _WINDOW = 14, 28
_SHORT_WINDOWS = {"month": 8, "year": 3}
# Prices and volumes may well double in a year.
_MIN_YEARLY_RATIO = 2.5
_MAX_TURNOVERS, _MAX_RECURRENCES = 3, 5
# Fewer rows than this may be one order or one customer.
_FEW_ROWS = 30
_STATISTICS_AT_ONCE = 250


@dataclass(frozen=True)
class Episode:
    """Consecutive partitions in which one statistic is too high, or too low. The numbers index the series."""

    statistic: int
    partitions: tuple[int, ...]
    score: float
    """The distance from the usual value, in standard deviations, with its sign."""
    extreme: bool
    """The value has become zero, all or nothing, or is wrong by a factor of ten."""


@dataclass(frozen=True)
class Outliers:
    """Each array has a row for each partition and a column for each statistic, as the series' values do."""

    usual: Numbers
    score: Numbers
    """The signed distance from the usual value, in standard deviations."""
    is_outlier: Flags
    is_extreme: Flags
    episodes: list[Episode]


def find_outliers(series: PartitionSeries) -> Outliers:
    values = series.values
    usual, score = np.full_like(values, np.nan), np.zeros_like(values)
    outliers = Outliers(usual, score, np.zeros(values.shape, bool), np.zeros(values.shape, bool), [])
    if len(values) < MIN_PARTITIONS:
        return outliers
    usual[:] = values
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    indexes = np.flatnonzero(varies).tolist()
    episodes = [
        episode
        for start in range(0, len(indexes), _STATISTICS_AT_ONCE)
        for episode in _search(series, indexes[start : start + _STATISTICS_AT_ONCE], outliers)
    ]
    for sift in (_without_turnover, _without_habits, _without_chance):
        episodes = sift(series, episodes)
    outliers.episodes.extend(episodes)
    for episode in outliers.episodes:
        _mark(series, outliers, episode)
    return outliers


def has_usual_size(series: PartitionSeries) -> Flags:
    """Return which partitions' totals can be judged. The size of a night's hour says nothing about noon."""
    if not series.period or series.period.unit != "hour":
        return np.full(len(series.partitions), bool(series.period))
    days = Counter(start.hour for start in series.starts)
    return np.array([days[start.hour] >= MIN_SAME_HOURS for start in series.starts], bool)


def _search(series: PartitionSeries, indexes: Sequence[int], outliers: Outliers) -> Iterator[Episode]:
    """Yield the episodes of some statistics, and fill in their usual values and scores."""
    statistics = [series.statistics[index] for index in indexes]
    scales = Scales(series, statistics)
    variance = scales.variance
    variance[np.ix_(~has_usual_size(series), np.array([each.is_total for each in statistics]))] = np.inf
    least = np.array([_min_change(each, series.measured[each], from_none=True) for each in statistics])
    unit = series.period.unit if series.period else ""
    corrected, shifts = scales.levels.copy(), []
    for n in np.flatnonzero(may_shift(scales.levels, variance, least)).tolist():
        statistic = statistics[n]
        if not series.period and statistic.metric not in _WITHOUT_PERIOD:
            continue
        dispersion = 0 if scales.is_exact[n] else scales.dispersion[n]
        is_change = partial(_is_change, statistic, series.measured[statistic], dispersion)
        window = _SHORT_WINDOWS.get(unit, _TOTAL_WINDOW if statistic.is_total else _WINDOW)
        for shift in find_shifts(scales.levels[:, n], variance[:, n], window, is_change):
            corrected[shift.indexes, n] -= shift.offsets
            shifts.append((indexes[n], shift))
    usual = running_median(corrected, 13)
    outliers.usual[:, indexes] = scales.values(usual)
    outliers.score[:, indexes] = (scales.levels - usual) / np.sqrt(variance)
    for index, shift in shifts:
        if episode := _episode(series, outliers, index, shift):
            yield episode


def _min_change(statistic: Statistic, measured: Measured, from_none: bool) -> float:
    if statistic.is_share:
        return max(_MIN_ANGLE_FROM_NONE if from_none else _MIN_ANGLE, measured.min_change)
    return max(math.log(_MIN_RATIOS[statistic.metric]), measured.min_change)


def _is_change(
    statistic: Statistic,
    measured: Measured,
    dispersion: float,
    usual: Sequence[int],
    changed: Sequence[int],
    jump: float,
) -> bool:
    if not statistic.is_share:
        return abs(jump) >= _min_change(statistic, measured, from_none=False)
    sizes = np.array([measured.support[each].sum() for each in (usual, changed)])
    shares = (
        np.array([np.dot(measured.values[each], measured.support[each]) for each in (usual, changed)]) / sizes
    )
    angles = 2 * np.arcsin(np.sqrt(np.clip(shares, 0, 1)))
    least = _min_change(statistic, measured, from_none=bool(np.isin(shares.round(9), (0, 1)).any()))
    if min(abs(jump), abs(angles[1] - angles[0])) < least:
        return False
    # Angles overstate how rare a count of zero is, so the counts must pass a G-test too.
    counts = np.column_stack([shares, 1 - shares]) * sizes[:, None]
    expected = np.outer(sizes, counts.sum(axis=0)) / sizes.sum()
    filled = counts > 1e-9
    return bool(
        2 * np.dot(counts[filled], np.log(counts[filled] / expected[filled]))
        >= (MIN_DEVIATIONS * dispersion) ** 2
    )


def _episode(series: PartitionSeries, outliers: Outliers, index: int, shift: Shift) -> Episode | None:
    statistic, partitions = series.statistics[index], shift.indexes
    if shift.score < 0 and statistic.metric in _ONLY_RISES:
        return None
    value, usual = (float(np.median(each[partitions, index])) for each in (series.values, outliers.usual))
    if statistic.is_share:
        # A value's share was none, or has become none.
        is_new_or_gone = statistic.metric in ("value", "form") and min(value, usual) == 0
        extreme = abs(value - usual) >= _EXTREME_SHARE_CHANGE or value == 1 or is_new_or_gone
    else:
        extreme = max(abs(value), abs(usual)) >= min(abs(value), abs(usual)) * _EXTREME_RATIO
    is_yearly = series.period and series.period.unit == "year" and not statistic.is_share
    if is_yearly and statistic.metric != "length" and abs(shift.offsets[0]) < math.log(_MIN_YEARLY_RATIO):
        return None
    # A business starts small, and so does today.
    is_partial = (partitions[0] == 0 and value != 0) or series.is_unfinished(partitions[0])
    if statistic.is_total and shift.score < 0 and is_partial:
        return None
    return Episode(index, tuple(partitions), shift.score, extreme)


def _without_turnover(series: PartitionSeries, episodes: Sequence[Episode]) -> list[Episode]:
    """Leave out the values of a column that keeps replacing them, such as a batch or a campaign."""
    arrivals: dict[str, dict[str, int]] = defaultdict(dict)
    for episode in episodes:
        statistic = series.statistics[episode.statistic]
        if statistic.metric == "value" and episode.extreme and episode.score > 0:
            arrivals[statistic.column].setdefault(statistic.value, episode.partitions[0])
    rotating = {name for name, starts in arrivals.items() if len(set(starts.values())) > _MAX_TURNOVERS}
    return [
        episode
        for episode in episodes
        if (statistic := series.statistics[episode.statistic]).column not in rotating
        or statistic.metric not in ("value", "length")
    ]


def _without_habits(series: PartitionSeries, episodes: Sequence[Episode]) -> list[Episode]:
    """Leave out the brief, mild changes of a share that often has them, such as that of a rare refund."""
    brief = {
        episode: (episode.statistic, episode.score > 0)
        for episode in episodes
        if series.statistics[episode.statistic].metric in ("zeros", "negatives", "wholes", "value")
        and not episode.extreme
        and len(episode.partitions) <= 2 * MAX_SPIKE
    }
    counts = Counter(brief.values())
    return [each for each in episodes if each not in brief or counts[brief[each]] <= _MAX_RECURRENCES]


def _without_chance(series: PartitionSeries, episodes: Sequence[Episode]) -> list[Episode]:
    """Leave out what a few rows can do by chance: a low total, round amounts, or one value among many."""
    touched: dict[str, set[int]] = defaultdict(set)
    for episode in episodes:
        if (statistic := series.statistics[episode.statistic]).metric != "sum":
            touched[statistic.column].update(episode.partitions)

    def is_chance(episode: Episode) -> bool:
        statistic, partitions = series.statistics[episode.statistic], list(episode.partitions)
        if statistic.metric == "sum" and (size := series.measured.get(Statistic("size", statistic.column))):
            # A total that has really fallen shows in the rows, or in the size or the zeros of its values.
            has_cause = not (touched[""] | touched[statistic.column]).isdisjoint(partitions)
            expected = np.median(size.support / series.rows) * series.rows[partitions].sum()
            return bool(episode.score < 0 and not has_cause and expected < _FEW_ROWS)
        measured = series.measured[statistic]
        is_among_many = statistic.metric in ("value", "length") and measured.min_change > 0.1
        is_few = measured.support[partitions].sum() < _FEW_ROWS / 2
        return bool(is_few and (statistic.metric == "wholes" or is_among_many))

    return [episode for episode in episodes if not is_chance(episode)]


def _mark(series: PartitionSeries, outliers: Outliers, episode: Episode) -> None:
    """Flag an episode's cells. A change in the size of a column's values is shown in its sum too."""
    partitions, indexes = list(episode.partitions), [episode.statistic]
    if (statistic := series.statistics[episode.statistic]).metric == "size":
        indexes.append(total := series.statistics.index(Statistic("sum", statistic.column)))
        size, usual_size = (each[partitions, episode.statistic] for each in (series.values, outliers.usual))
        unflagged = ~outliers.is_outlier[partitions, total]
        cells = np.array(partitions)[unflagged], total
        outliers.usual[cells] = series.values[cells] / size[unflagged] * usual_size[unflagged]
        outliers.score[cells] = outliers.score[cells[0], episode.statistic]
    outliers.is_outlier[np.ix_(partitions, indexes)] = True
    outliers.is_extreme[np.ix_(partitions, indexes)] |= episode.extreme
