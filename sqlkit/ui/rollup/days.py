"""The figures of the chosen member over any of the days on show."""

from dataclasses import dataclass, replace
from datetime import date

from sqlkit.ui import page_context
from sqlkit.ui.date_range import DateRange
from sqlkit.ui.rollup.data import (
    Bucket,
    Measures,
    Member,
    RollupMetrics,
    non_additive_counts,
    total,
    with_means,
)
from sqlkit.ui.rollup.selection import Selection


@dataclass(frozen=True)
class Days:
    figures: dict[date, Measures]
    built: frozenset[date]
    """Those on which the table has rows, whether or not the member has."""
    means: list[str]
    """The measures that cannot be added over days, and are shown as daily means."""

    @classmethod
    def read(cls, metrics: RollupMetrics, chosen: Selection) -> "Days":
        task, span = metrics.task, chosen.span.with_before
        figures = metrics.by_day(chosen.group, chosen.within, span)
        built = frozenset({*figures, *metrics.by_day(task.total_group, (), span)})
        return cls(
            figures,
            built,
            non_additive_counts(task, page_context.fetch, built) if chosen.span.days > 1 else [],
        )

    def count(self, span: DateRange) -> int:
        return sum(day in span for day in self.built)

    def over(self, span: DateRange) -> Measures | None:
        sums = total(self.figures, span)
        return sums and with_means(sums, self.means, self.count(span))

    def of_bucket(self, bucket: Bucket) -> Bucket:
        if not (self.means and bucket.figures and bucket.span.days > 1):
            return bucket
        return replace(bucket, figures=with_means(bucket.figures, self.means, self.count(bucket.span)))

    def of_member(self, member: Member, measure: str, span: DateRange) -> Member:
        return replace(
            member, value=with_means({measure: member.value}, self.means, self.count(span))[measure]
        )
