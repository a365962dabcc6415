"""Choose the partitions that show what is usual for a figure."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from statistics import median

from dateutil.relativedelta import relativedelta

from sqlkit.qa.explain.figures import Measured, Sample
from sqlkit.sql.periods import Period
from sqlkit.table_range import TableRange

MAX_PEERS, _MIN_PEERS = 6, 3
_NEARBY = timedelta(weeks=9)
_CYCLES = {"hour": 24, "day": 7}


def nearby(source: TableRange, period: Period | None, asked: Sample) -> TableRange:
    """Return the range in which peers are looked for first, so that a long table need not be read whole."""
    if period and period.unit in _CYCLES and all(map(period.is_dated, asked)):
        first, last = period.start_time(asked[0]), period.start_time(asked[-1])
        margin = _NEARBY + (last - first) * MAX_PEERS
        with suppress(OverflowError):
            return replace(source, first=period.format(first - margin), last=period.format(last + margin))
    return source


def choose_peers(
    source: TableRange, period: Period | None, asked: Sample, present: Collection[str]
) -> list[Sample]:
    """Return the nearest earlier peers. If there are too few, take later ones too."""
    if period and len(asked) > 1:
        others = _other_ranges(period, asked, present)
    else:
        others = [(label,) for label in _alike(period, asked[0], set(present) - set(asked))]
    others.sort(key=lambda sample: source.rank(sample[0]))
    before = [sample for sample in others if source.rank(sample[0]) < source.rank(asked[0])]
    if len(before) >= _MIN_PEERS:
        return before[-MAX_PEERS:]
    return others[:MAX_PEERS]


def without_outliers(measured: Measured) -> list[Sample]:
    """Return the peers less those that are odd themselves, such as a festival."""
    values = {sample: measured.of(sample) or 0.0 for sample in measured.peers}
    if len(values) < _MIN_PEERS:
        return list(values)
    middle = median(values.values())
    # 4.5 median deviations are three standard deviations.
    limit = max(4.5 * median(abs(value - middle) for value in values.values()), abs(middle) / 2)
    return [sample for sample, value in values.items() if abs(value - middle) <= limit]


def shift(period: Period, partitions: Sequence[str], periods: int) -> Sample:
    step = relativedelta(**{f"{period.unit}s": periods})
    return tuple(period.format(period.start_time(partition) + step) for partition in partitions)


def _alike(period: Period | None, partition: str, others: Collection[str]) -> Collection[str]:
    """Return those at the same time of the week, or else of the day, if there are enough of them."""
    if not period or not period.is_dated(partition):
        return others
    start = period.start_time(partition)
    gaps = {label: period.start_time(label) - start for label in others if period.is_dated(label)}
    for cycle in (timedelta(weeks=1), timedelta(days=1)) if period.unit in _CYCLES else ():
        alike = [label for label, gap in gaps.items() if not gap % cycle and abs(gap) <= _NEARBY]
        if len(alike) >= _MIN_PEERS:
            return alike
    return gaps.keys()


def _other_ranges(period: Period, asked: Sample, present: Collection[str]) -> list[Sample]:
    """Return ranges of the same length that start on the same weekday, and have about as many partitions."""
    cycle = _CYCLES.get(period.unit, 1)
    step, ranges = -(-len(asked) // cycle) * cycle, []
    for count in filter(None, range(-MAX_PEERS, MAX_PEERS + 1)):
        with suppress(OverflowError, ValueError):
            ranges.append(shift(period, asked, count * step))
    needed = max(sum(label in present for label in asked) * 0.8, 1)
    return [labels for labels in ranges if sum(label in present for label in labels) >= needed]
