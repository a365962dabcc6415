"""The data of the Sales metrics page: a rollup's measures over days, for a group or one of its members."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal

from sqlglot import exp

from sqlkit.errors import CancelledError, Error
from sqlkit.sql import build
from sqlkit.sql.types import Fetch
from sqlkit.tasks.rollup.config import Mix
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.queries import between, column_text, display_value, equals

MemberPath = tuple[str | None, ...]
"""A member's ids, from the top level down. None is the id of the source rows that have none."""
Number = Decimal | int
Measures = dict[str, Number]
GRAINS = ("day", "week", "month")
UNKNOWN = "(unknown)"
_RECENT_DAYS = 31


@dataclass(frozen=True)
class Member:
    """One member of a group, such as one city, with its total of one measure."""

    path: MemberPath
    name: str
    value: Number


@dataclass(frozen=True)
class Bucket:
    """One bar of a chart: a day, a week or a month, limited to the chosen dates."""

    span: DateRange
    measures: Measures | None
    """None if none of its days has rows."""
    whole: DateRange
    """The whole week or month, of which `span` may be only a part."""

    @property
    def partial(self) -> bool:
        return self.span != self.whole


@dataclass(frozen=True)
class RollupDamage:
    """Wrong rows that another job has left in the table."""

    doubled_days: list[str]
    """Days with more than one grand total."""
    unknown_labels: list[str]


@dataclass(frozen=True)
class DailyMeasures:
    """A member's measures by day. Over several days, counts that do not add up become daily means."""

    by_day: dict[date, Measures]
    built: frozenset[date]
    """The days on which the table has rows, whether or not this member has any."""
    means: list[str]
    """The measures that are shown as daily means."""

    def days_built(self, span: DateRange) -> int:
        return sum(day in span for day in self.built)

    def over(self, span: DateRange) -> Measures | None:
        sums = total(self.by_day, span)
        return sums and with_means(sums, self.means, self.days_built(span))

    def average_bucket(self, bucket: Bucket) -> Bucket:
        if not (self.means and bucket.measures and bucket.span.days > 1):
            return bucket
        return replace(bucket, measures=with_means(bucket.measures, self.means, self.days_built(bucket.span)))

    def average_member(self, member: Member, measure: str, span: DateRange) -> Member:
        measures = with_means({measure: member.value}, self.means, self.days_built(span))
        return replace(member, value=measures[measure])


class RollupMetrics:
    """Reads a rollup's table for the Sales metrics page. `within` limits a query to one member's rows."""

    def __init__(self, task: RollupTask, fetch: Fetch) -> None:
        assert task.period and task.partition_column
        self.task, self._fetch, self._table = task, fetch, task.target
        self._period, self._day = task.period, task.partition_column

    def date_range(self, partitions: Sequence[str] | None = None) -> DateRange | None:
        return partition_range(self._table, self._fetch, partitions, self._period)

    def ancestor(self, group: str, depth: int) -> str | None:
        """Return the group that has the first `depth` levels of `group`."""
        wanted = self.task.groups[group][:depth]
        return next((name for name, levels in self.task.groups.items() if levels == wanted), None)

    def child(self, group: str) -> str | None:
        """Return a group that has the levels of `group` and one more."""
        above = self.task.groups[group]
        return next(
            (name for name, levels in self.task.groups.items() if levels and levels[:-1] == above), None
        )

    def by_day(self, group: str, within: MemberPath, span: DateRange) -> dict[date, Measures]:
        """Return a member's measures by day, from its own rows: its children's counts do not add up."""
        member_group = self.ancestor(group, len(within)) or self.task.total_group
        day = build.column(self._day)
        sums = [build.named(exp.Sum(this=build.column(name)), name) for name in self.task.measures]
        query = build.select([day, *sums], self._table.name, self._where(member_group, within, span), [day])
        return {
            self._period.start(row.pop(self._day)): {name: _or_zero(value) for name, value in row.items()}
            for row in self._fetch(query).to_pylist()
            if self._period.matches(str(row[self._day]))
        }

    def daily_measures(self, group: str, within: MemberPath, span: DateRange) -> DailyMeasures:
        """Return a member's measures for `span` and for the period before it."""
        by_day = self.by_day(group, within, span.with_before)
        built = frozenset({*by_day, *self.by_day(self.task.total_group, (), span.with_before)})
        means = non_additive_counts(self.task, self._fetch, built) if span.days > 1 else []
        return DailyMeasures(by_day, built, means)

    def damage(self, span: DateRange) -> RollupDamage:
        table, format_day = self._table, self._period.format
        group_by = [column_text(table, self._day), column_text(table, self.task.group_column)]
        outputs = map(build.named, [*group_by, build.count()], ["day", "label", "row_count"])
        where = between(table, self._day, format_day(span.first), format_day(span.last))
        rows = self._fetch(build.select(outputs, table.name, where, group_by)).to_pylist()
        return RollupDamage(
            sorted(r["day"] for r in rows if r["label"] == self.task.total_group and r["row_count"] > 1),
            sorted({display_value(row["label"]) for row in rows if row["label"] not in self.task.groups}),
        )

    def members(
        self, group: str, within: MemberPath, span: DateRange, measure: str, limit: int
    ) -> list[Member]:
        """Return a group's members, the largest first."""
        levels = self.task.groups[group]
        ids = [column_text(self._table, level.id) for level in levels]
        names = [exp.Max(this=column_text(self._table, level.name or level.id)) for level in levels]
        outputs = [
            *(build.named(value, f"id_{n}") for n, value in enumerate(ids)),
            *(build.named(value, f"name_{n}") for n, value in enumerate(names)),
            build.named(exp.Sum(this=build.column(measure)), "total"),
        ]
        query = build.select(outputs, self._table.name, self._where(group, within, span), ids)
        order = [
            *build.descending([build.column("total")]),
            *build.columns(f"id_{n}" for n in range(len(ids))),
        ]
        rows = self._fetch(query.order_by(*order).limit(limit)).to_pylist()
        depths = range(len(levels))
        paths = [tuple(row[f"id_{n}"] for n in depths) for row in rows]
        level_names = [[row[f"name_{n}"] or row[f"id_{n}"] or UNKNOWN for n in depths] for row in rows]
        return [
            Member(path, name, _or_zero(row["total"]))
            for path, name, row in zip(paths, _distinct_names(level_names, paths), rows, strict=True)
        ]

    def wide_rows(self, group: str, within: MemberPath, span: DateRange) -> exp.Select:
        """Return the query for a group's rows, without the columns that this group leaves empty."""
        names = [self._day, *self.task.group_columns(group), *self.task.measures]
        query = build.select(build.columns(names), self._table.name, self._where(group, within, span))
        order = build.columns(level.id for level in self.task.groups[group])
        return query.order_by(*build.descending([build.column(self._day)]), *order)

    def _where(self, group: str, within: MemberPath, span: DateRange) -> exp.Expr:
        table, format_day = self._table, self._period.format
        return exp.and_(
            equals(table, self.task.group_column, group),
            between(table, self._day, format_day(span.first), format_day(span.last)),
            *(
                equals(table, level.id, id)
                for level, id in zip(self.task.groups[group], within, strict=False)
            ),
        )


def _add_up(days: Sequence[Measures]) -> Measures | None:
    return {name: sum(day[name] for day in days) for name in days[0]} if days else None


def total(by_day: dict[date, Measures], span: DateRange) -> Measures | None:
    return _add_up([measures for day, measures in by_day.items() if day in span])


def ratio(measures: Measures | None, part: str, whole: str) -> float | None:
    return float(measures[part]) / float(measures[whole]) if measures and measures[whole] else None


def buckets(by_day: dict[date, Measures], span: DateRange, grain: str) -> list[Bucket]:
    """Split a range into days, ISO weeks or months, and add up the measures of each."""
    result, first = [], span.first
    while first <= span.last:
        whole = _containing_period(first, grain)
        part = DateRange(first, min(whole.last, span.last))
        days = (first + timedelta(n) for n in range(part.days))
        result.append(Bucket(part, _add_up([by_day[day] for day in days if day in by_day]), whole))
        first = part.last + timedelta(1)
    return result


def earlier_bucket(by_day: dict[date, Measures], bucket: Bucket, days: int) -> Bucket:
    """Return the bucket of the same length that starts `days` earlier."""
    span = DateRange(bucket.span.first - timedelta(days), bucket.span.last - timedelta(days))
    within = (span.first + timedelta(n) for n in range(span.days))
    return Bucket(span, _add_up([by_day[day] for day in within if day in by_day]), span)


def mix_shares(mix: Mix, measures: Measures | None) -> dict[str, float]:
    """Return each part's share of the mix's total, and the share that is in no part."""
    shares = {name: ratio(measures, part, mix.total) or 0.0 for name, part in mix.parts.items()}
    rest = measures[mix.total] - sum(measures[part] for part in mix.parts.values()) if measures else 0
    return {**shares, "Other or unknown": float(rest / measures[mix.total]) if measures and rest > 0 else 0.0}


def _or_zero(value: Number | None) -> Number:
    """Replace only None. `value or 0` would turn 0.00 into 0."""
    return 0 if value is None else value


def _containing_period(day: date, grain: str) -> DateRange:
    if grain == "week":
        monday = day - timedelta(day.weekday())
        return DateRange(monday, monday + timedelta(6))
    if grain == "month":
        first = day.replace(day=1)
        return DateRange(first, (first + timedelta(31)).replace(day=1) - timedelta(1))
    return DateRange(day, day)


def _distinct_names(level_names: Sequence[Sequence[str]], paths: Sequence[MemberPath]) -> list[str]:
    """Return a name for each member. Where names are equal, add the levels above, or else the ids."""
    names = [levels[-1] for levels in level_names]
    for longer in (
        [" / ".join(levels) for levels in level_names],
        [
            f"{levels[-1]} ({'/'.join(id or '-' for id in path)})"
            for levels, path in zip(level_names, paths, strict=True)
        ],
    ):
        name_counts = Counter(names)
        names = [name if name_counts[name] == 1 else other for name, other in zip(names, longer, strict=True)]
    return names


def non_additive_counts(task: RollupTask, fetch: Fetch, days: Collection[date]) -> list[str]:
    """Return the distinct counts that must not be added over `days`.

    A customer who comes on two days is still one customer. So counts add up only if each counted value
    occurs on a single day.
    """
    if not task.counts or len(days) < 2:
        return []
    assert task.period
    partitions = sorted(map(task.period.format, days))
    # If values repeat, they usually do so within a month. Then the other days need not be read.
    adds_up = _values_have_one_day(task, fetch, partitions[-_RECENT_DAYS:])
    if task.spec.page.counts_add_up:
        # The setting may have been copied from another task, so the source rows take precedence.
        adds_up = adds_up is not False
    elif adds_up and len(partitions) > _RECENT_DAYS:
        adds_up = _values_have_one_day(task, fetch, partitions)
    return [] if adds_up else task.counts


def with_means(measures: Measures, names: Collection[str], days: int) -> Measures:
    """Return sums over `days` days, with the measures in `names` turned into daily means."""
    return {name: _mean(value, days) if name in names else value for name, value in measures.items()}


def _mean(count: Number, days: int) -> Decimal:
    return round(Decimal(count) / max(days, 1), 2)


def _values_have_one_day(task: RollupTask, fetch: Fetch, partitions: Sequence[str]) -> bool | None:
    """Return whether each counted value occurs on one day only, or None if the source rows cannot show it."""
    day, counted = build.columns([str(task.partition_column), task.counted[0]])
    counts = {
        "day_count": exp.Count(this=exp.Distinct(expressions=[day.copy()])),
        "value_count": exp.Count(this=exp.Distinct(expressions=[counted.copy()])),
        "pair_count": exp.Count(this=counted.copy()),
    }
    try:
        pairs = build.select([day, counted], task.lines(partitions), group_by=[day, counted])
        [row] = fetch(build.select(map(build.named, counts.values(), counts), pairs)).to_pylist()
    except CancelledError:
        raise
    except Error:
        # The table may be readable where its sources are not.
        return None
    if row["value_count"] != row["pair_count"]:
        return False
    # A day whose source rows have been deleted proves nothing.
    return True if row["day_count"] == len(partitions) else None
