"""A rollup's distinct counts over several days. A customer who comes on two days is still one customer."""

from collections.abc import Collection, Sequence
from datetime import date
from decimal import Decimal

from sqlglot import exp

from sqlkit.errors import CancelledError, Error
from sqlkit.sql import build
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui.queries import Fetch
from sqlkit.ui.rollup.data.metrics import Figures, Number

_FIRST_LOOK_DAYS = 31


def daily_only(task: RollupTask, fetch: Fetch, days: Collection[date]) -> list[str]:
    """The counts that must not be added over `days`: all, unless each counted value belongs to one day."""
    if not task.counts or len(days) < 2:
        return []
    assert task.period
    partitions = sorted(map(task.period.format, days))
    # Values that recur mostly do so within a month, which spares reading the rest.
    adds_up = _each_on_one_day(task, fetch, partitions[-_FIRST_LOOK_DAYS:])
    if task.spec.page.counts_add_up:
        # The setting may have come with a copy of another task, so the lines overrule it.
        adds_up = adds_up is not False
    elif adds_up and len(partitions) > _FIRST_LOOK_DAYS:
        adds_up = _each_on_one_day(task, fetch, partitions)
    return [] if adds_up else task.counts


def with_means(figures: Figures, names: Collection[str], days: int) -> Figures:
    """`figures` are sums over so many days."""
    return {name: _mean(value, days) if name in names else value for name, value in figures.items()}


def _mean(count: Number, days: int) -> Decimal:
    return round(Decimal(count) / max(days, 1), 2)


def _each_on_one_day(task: RollupTask, fetch: Fetch, partitions: Sequence[str]) -> bool | None:
    """None if the lines cannot tell."""
    day, counted = build.columns([str(task.partition_column), task.counted[0]])
    counts = {
        "day_count": exp.Count(this=exp.Distinct(expressions=[day.copy()])),
        "value_count": exp.Count(this=exp.Distinct(expressions=[counted.copy()])),
        "pair_count": exp.Count(this=counted.copy()),
    }
    try:
        pairs = build.select([day, counted], task.lines(partitions), group_by=[day, counted])
        [found] = fetch(build.select(map(build.named, counts.values(), counts), pairs)).to_pylist()
    except CancelledError:
        raise
    except Error:
        # The table may be readable where its sources are not.
        return None
    if found["value_count"] != found["pair_count"]:
        return False
    # A day whose lines are gone proves nothing.
    return True if found["day_count"] == len(partitions) else None
