"""A rollup's figures over several days, each by the method that is right for it.

Sums, minima, maxima and weighted averages come from the stored rows. Distinct counts whose values recur, and
averages without weights, come from the lines, provided that those still give the stored daily figures.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from sqlkit.errors import CancelledError, Error
from sqlkit.staging.totals import Measures, Number, mean
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.data import Bucket, Member, MemberPath, RollupMetrics, buckets, total, with_means


@dataclass(frozen=True)
class Change:
    """A figure, and the one that it is compared with."""

    now: Number | None
    before: Number | None
    """At the other period's daily rate, if the two have rows on different numbers of days."""

    @property
    def amount(self) -> Number | None:
        return None if self.now is None or self.before is None else self.now - self.before

    @property
    def share(self) -> float | None:
        return (
            float(self.amount) / abs(float(self.before)) if self.before and self.amount is not None else None
        )


class Figures:
    """The figures of one member, and of the members under it, for any parts of `spans`."""

    def __init__(
        self,
        metrics: RollupMetrics,
        group: str,
        within: MemberPath,
        spans: Sequence[DateRange],
        measures: Collection[str],
    ) -> None:
        task, self.metrics, self._spans, self._within = metrics.task, metrics, spans, within
        self._group = metrics.ancestor(group, len(within)) or task.total_group
        self._wanted = [name for name in task.measures if name in measures]
        self._rules = {
            name: rule for name, rule in task.rules.items() if rule.is_nullable and name in task.measures
        }
        ranges = _merge(spans)
        self.by_day = {
            day: row for span in ranges for day, row in metrics.by_day(group, within, span).items()
        }
        all_days = (day for span in ranges for day in metrics.by_day(task.total_group, (), span))
        self._built = frozenset({*self.by_day, *(all_days if within else ())})
        self._day_counts = {span: len(self.days(span)) for span in spans}

    def days(self, span: DateRange) -> list[date]:
        """Return the days on which the table has rows, whether or not this member has any."""
        return [day for day in span if day in self._built]

    @cached_property
    def _need_lines(self) -> list[str]:
        if all(len(self.days(span)) < 2 for span in self._spans):
            return []
        metrics = self.metrics
        has_counts = any(name in metrics.task.counts for name in self._wanted)
        counts = metrics.non_additive_counts(self._built) if has_counts else []
        return [name for name in self._wanted if name in counts or metrics.rule(name).lacks_weight]

    @cached_property
    def from_lines(self) -> list[str]:
        """The measures that are computed from the lines."""
        if not (names := self._need_lines):
            return []
        days = sorted(self._built)
        try:
            found = self.metrics.totals(self._group, self._within, [[day] for day in days], names, True)
        except CancelledError:
            raise
        except Error:
            # The table may be readable where its sources are not.
            return []
        pairs = [(found.get((self._within, n), {}), self.by_day.get(day, {})) for n, day in enumerate(days)]
        return [name for name in names if all(agree(a.get(name), b.get(name)) for a, b in pairs)]

    @cached_property
    def unavailable(self) -> list[str]:
        """The measures that need lines which have changed or gone."""
        return [name for name in self._need_lines if name not in self.from_lines]

    @cached_property
    def means(self) -> list[str]:
        """The counts that are shown as daily means instead."""
        return [name for name in self.unavailable if name in self.metrics.task.counts]

    def is_summed(self, measure: str) -> bool:
        """Return whether a measure is the sum of its days."""
        return measure not in self._rules and measure not in self._need_lines

    def over(self, spans: Sequence[DateRange]) -> list[Measures | None]:
        """Return this member's figures for each of `spans`, which must not overlap."""
        periods = list(map(self.days, spans))
        long = [days if len(days) > 1 else [] for days in periods]
        exact = {}
        if self.from_lines:
            exact = self.metrics.totals(self._group, self._within, long, self.from_lines, True)
        figures = []
        for index, span in enumerate(spans):
            if row := total(self.by_day, span, self._rules):
                row |= {name: self.metrics.value(name, row[name]) for name in self._rules}
                row = with_means(row, self.means, len(periods[index])) if long[index] else row
                row |= exact.get((self._within, index), {})
            figures.append(row)
        return figures

    def buckets(self, span: DateRange, grain: str) -> list[Bucket]:
        periods = buckets({}, span, grain)
        figures = self.over([period.span for period in periods])
        return [replace(period, measures=row) for period, row in zip(periods, figures, strict=True)]

    def change(
        self, measure: str, values: tuple[Number | None, Number | None], spans: tuple[DateRange, DateRange]
    ) -> Change:
        """Compare two figures. Sums would show a change where days are only missing, so those are scaled."""
        now, before = values
        days_now, days_before = (self._day_counts[span] for span in spans)
        if before and days_now != days_before and self.is_summed(measure):
            exact: Any = before if isinstance(before, float) else Decimal(before)
            before = exact * days_now / days_before
        return Change(now, before)

    def members(
        self, group: str, within: MemberPath, span: DateRange, measure: str, limit: int | None = None
    ) -> list[Member]:
        """Return the members that have rows, the largest first."""
        if not (days := self.days(span)):
            return []
        is_stored = measure not in self.from_lines and measure not in self.means
        built = DateRange(days[0], days[-1])
        members = self.metrics.members(group, within, built, measure, limit if is_stored else None)
        if not is_stored:
            values = self.by_member(group, within, [span], measure)
            members = [replace(member, value=values.get((member.path, 0))) for member in members]
        return sorted(members, key=lambda member: (member.value is None, -float(member.value or 0)))[:limit]

    def changes(
        self, group: str, within: MemberPath, spans: tuple[DateRange, DateRange], measure: str
    ) -> list[tuple[Member, Change]]:
        """Return the members of either period, the largest first. One that has gone has fallen to 0."""
        now, before = ({m.path: m for m in self.members(group, within, span, measure)} for span in spans)
        nothing = self.metrics.value(measure, None)
        now |= {path: replace(m, value=nothing) for path, m in before.items() if path not in now}
        absent = nothing if self.days(spans[1]) else None
        return [
            (m, self.change(measure, (m.value, before[path].value if path in before else absent), spans))
            for path, m in now.items()
        ]

    def by_member(
        self,
        group: str,
        within: MemberPath,
        spans: Sequence[DateRange],
        measure: str,
        paths: Collection[MemberPath] | None = None,
    ) -> dict[tuple[MemberPath, int], Number | None]:
        """Return one measure by member and by index of span. The spans must not overlap."""
        periods = list(map(self.days, spans))
        from_lines = measure in self.from_lines and any(len(days) > 1 for days in periods)
        totals = self.metrics.totals(group, within, periods, [measure], from_lines, paths)
        if measure in self.means:
            return {key: mean(row[measure] or 0, len(periods[key[1]])) for key, row in totals.items()}
        return {key: row[measure] for key, row in totals.items()}


def agree(one: Number | None, other: Number | None) -> bool:
    """Return whether two figures are equal, but for the noise of doubles. No value is like 0."""
    if isinstance(one, float) or isinstance(other, float):
        return math.isclose(one or 0, other or 0, rel_tol=1e-6)
    return (one or 0) == (other or 0)


def _merge(spans: Sequence[DateRange]) -> list[DateRange]:
    """Join the spans if there is no gap between them, so that one query reads them."""
    whole = DateRange(min(span.first for span in spans), max(span.last for span in spans))
    return [whole] if whole.days <= sum(span.days for span in spans) else list(spans)
