"""The data of the Sales metrics page: a rollup's measures over days, for a group or one of its members."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from sqlglot import exp

from sqlkit.errors import CancelledError, Error
from sqlkit.sql import build
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.queries import Fetch, between, column_text, display_value, equals

Path = tuple[str | None, ...]
"""A member's ids, from the top level down. None is the member of the lines whose level is unknown."""
Number = Decimal | int
Measures = dict[str, Number]
GRAINS = ("day", "week", "month")
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Member:
    path: Path
    name: str
    value: Number


@dataclass(frozen=True)
class Bucket:
    span: DateRange
    figures: Measures | None
    """None where no day of it has rows."""
    whole: DateRange
    """The week or month, which the chosen dates may cut short."""

    @property
    def partial(self) -> bool:
        return self.span != self.whole


@dataclass(frozen=True)
class RollupDamage:
    doubled_days: list[str]
    """Days with more than one grand total."""
    unknown_labels: list[str]


class RollupMetrics:
    def __init__(self, task: RollupTask, fetch: Fetch) -> None:
        assert task.period and task.partition_column
        self.task, self._fetch, self._table = task, fetch, task.target
        self._period, self._day = task.period, task.partition_column

    def extent(self, partitions: Sequence[str] | None = None) -> DateRange | None:
        return partition_range(self._table, self._fetch, partitions, self._period)

    def ancestor(self, group: str, depth: int) -> str | None:
        """The group made of the first `depth` levels of `group`."""
        wanted = self.task.groups[group][:depth]
        return next((name for name, levels in self.task.groups.items() if levels == wanted), None)

    def child(self, group: str) -> str | None:
        own = self.task.groups[group]
        return next(
            (name for name, levels in self.task.groups.items() if levels and levels[:-1] == own), None
        )

    def by_day(self, group: str, within: Path, span: DateRange) -> dict[date, Measures]:
        """The figures of the member `within`, from its own rows: counts do not add up over its children."""
        own_group = self.ancestor(group, len(within)) or self.task.total_group
        day = build.column(self._day)
        sums = [build.named(exp.Sum(this=build.column(name)), name) for name in self.task.measures]
        query = build.select([day, *sums], self._table.name, self._where(own_group, within, span), [day])
        return {
            self._period.start(row.pop(self._day)): {name: _or_zero(value) for name, value in row.items()}
            for row in self._fetch(query).to_pylist()
            if self._period.matches(str(row[self._day]))
        }

    def damage(self, span: DateRange) -> RollupDamage:
        table, spell = self._table, self._period.format
        by = [column_text(table, self._day), column_text(table, self.task.group_column)]
        outputs = map(build.named, [*by, build.count()], ["day", "label", "row_count"])
        where = between(table, self._day, spell(span.first), spell(span.last))
        rows = self._fetch(build.select(outputs, table.name, where, by)).to_pylist()
        return RollupDamage(
            sorted(r["day"] for r in rows if r["label"] == self.task.total_group and r["row_count"] > 1),
            sorted({display_value(row["label"]) for row in rows if row["label"] not in self.task.groups}),
        )

    def members(self, group: str, within: Path, span: DateRange, measure: str, limit: int) -> list[Member]:
        """The greatest first. Members that share a name are told apart by the level above, or by their id."""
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
        trails = [[row[f"name_{n}"] or row[f"id_{n}"] or UNKNOWN for n in depths] for row in rows]
        return [
            Member(path, name, _or_zero(row["total"]))
            for path, name, row in zip(paths, _distinct_names(trails, paths), rows, strict=True)
        ]

    def wide_rows(self, group: str, within: Path, span: DateRange) -> exp.Select:
        """The table's rows, without the columns that this group leaves empty."""
        names = [self._day, *self.task.group_columns(group), *self.task.measures]
        query = build.select(build.columns(names), self._table.name, self._where(group, within, span))
        order = build.columns(level.id for level in self.task.groups[group])
        return query.order_by(*build.descending([build.column(self._day)]), *order)

    def _where(self, group: str, within: Path, span: DateRange) -> exp.Expr:
        table, spell = self._table, self._period.format
        return exp.and_(
            equals(table, self.task.group_column, group),
            between(table, self._day, spell(span.first), spell(span.last)),
            *(
                equals(table, level.id, id)
                for level, id in zip(self.task.groups[group], within, strict=False)
            ),
        )


def add_up(days: Iterable[Measures]) -> Measures | None:
    listed = list(days)
    return {name: sum(day[name] for day in listed) for name in listed[0]} if listed else None


def total(by_day: dict[date, Measures], span: DateRange) -> Measures | None:
    return add_up(figures for day, figures in by_day.items() if day in span)


def ratio(figures: Measures | None, part: str, whole: str) -> float | None:
    return float(figures[part]) / float(figures[whole]) if figures and figures[whole] else None


def buckets(by_day: dict[date, Measures], span: DateRange, grain: str) -> list[Bucket]:
    """Days, ISO weeks or months."""
    found, first = [], span.first
    while first <= span.last:
        whole = _around(first, grain)
        part = DateRange(first, min(whole.last, span.last))
        days = (first + timedelta(n) for n in range(part.days))
        found.append(Bucket(part, add_up(by_day[day] for day in days if day in by_day), whole))
        first = part.last + timedelta(1)
    return found


def earlier_bucket(by_day: dict[date, Measures], bucket: Bucket, days: int) -> Bucket:
    """As many days as a bucket has, `days` earlier."""
    span = DateRange(bucket.span.first - timedelta(days), bucket.span.last - timedelta(days))
    within = (span.first + timedelta(n) for n in range(span.days))
    return Bucket(span, add_up(by_day[day] for day in within if day in by_day), span)


def _or_zero(value: Number | None) -> Number:
    """`value or 0` would take the cents off 0.00."""
    return 0 if value is None else value


def _around(day: date, grain: str) -> DateRange:
    if grain == "week":
        monday = day - timedelta(day.weekday())
        return DateRange(monday, monday + timedelta(6))
    if grain == "month":
        first = day.replace(day=1)
        return DateRange(first, (first + timedelta(31)).replace(day=1) - timedelta(1))
    return DateRange(day, day)


def _distinct_names(trails: Sequence[Sequence[str]], paths: Sequence[Path]) -> list[str]:
    names = [trail[-1] for trail in trails]
    for longer in (
        [" / ".join(trail) for trail in trails],
        [
            f"{trail[-1]} ({'/'.join(id or '-' for id in path)})"
            for trail, path in zip(trails, paths, strict=True)
        ],
    ):
        uses = Counter(names)
        names = [name if uses[name] == 1 else other for name, other in zip(names, longer, strict=True)]
    return names


_FIRST_LOOK_DAYS = 31


def non_additive_counts(task: RollupTask, fetch: Fetch, days: Collection[date]) -> list[str]:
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


def with_means(figures: Measures, names: Collection[str], days: int) -> Measures:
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
