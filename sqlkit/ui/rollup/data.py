"""The data of the Sales metrics page: a rollup's measures over days, for a group or one of its members."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.errors import CancelledError, Error
from sqlkit.sql import build
from sqlkit.sql.types import Fetch, sql_type
from sqlkit.staging.totals import SUM, Measures, Number, Rule, mean
from sqlkit.tasks.rollup.config import Mix
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui.date_range import DateRange, partition_range
from sqlkit.ui.queries import between, column_text, display_value, equals

MemberPath = tuple[str | None, ...]
"""A member's ids, from the top level down. None is the id of the source rows that have none."""
GRAINS = ("day", "week", "month")
UNKNOWN, EVERYTHING = "(unknown)", "Everything"
_RECENT_DAYS = 31
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Member:
    """One member of a group, such as one city, with its total of one measure."""

    path: MemberPath
    name: str
    value: Number | None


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


class RollupMetrics:
    """Reads a rollup's table for the Sales metrics page. `within` limits a query to one member's rows."""

    def __init__(self, task: RollupTask, fetch: Fetch) -> None:
        assert task.period and task.partition_column
        self.task, self._fetch, self._table = task, fetch, task.target
        self._period, self._day = task.period, task.partition_column

    def rule(self, measure: str) -> Rule:
        return self.task.rules.get(measure, SUM)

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
        sums = [build.named(self.rule(name).aggregate(name), name) for name in self.task.measures]
        query = build.select([day, *sums], self._table.name, self._where(member_group, within, span), [day])
        return {
            self._period.start(row.pop(self._day)): self._measures(row)
            for row in self._fetch(query).to_pylist()
            if self._period.matches(str(row[self._day]))
        }

    def non_additive_counts(self, days: Collection[date]) -> list[str]:
        return non_additive_counts(self.task, self._fetch, days)

    def damage(self, *spans: DateRange) -> RollupDamage:
        table, format_day = self._table, self._period.format
        group_by = [column_text(table, self._day), column_text(table, self.task.group_column)]
        outputs = map(build.named, [*group_by, build.count()], ["day", "label", "row_count"])
        where = build.any_of(
            [between(table, self._day, format_day(s.first), format_day(s.last)) for s in spans]
        )
        rows = self._fetch(build.select(outputs, table.name, where, group_by)).to_pylist()
        return RollupDamage(
            sorted(r["day"] for r in rows if r["label"] == self.task.total_group and r["row_count"] > 1),
            sorted({display_value(row["label"]) for row in rows if row["label"] not in self.task.groups}),
        )

    def members(
        self, group: str, within: MemberPath, span: DateRange, measure: str, limit: int | None
    ) -> list[Member]:
        """Return a group's members, the largest first."""
        levels = self.task.groups[group]
        ids = [column_text(self._table, level.id) for level in levels]
        names = [exp.Max(this=column_text(self._table, level.name or level.id)) for level in levels]
        outputs = [
            *(build.named(value, f"id_{n}") for n, value in enumerate(ids)),
            *(build.named(value, f"name_{n}") for n, value in enumerate(names)),
            build.named(self.rule(measure).aggregate(measure), "total"),
        ]
        query = build.select(outputs, self._table.name, self._where(group, within, span), ids)
        order = [
            *build.descending([build.column("total")]),
            *build.columns(f"id_{n}" for n in range(len(ids))),
        ]
        rows = self._fetch(
            query.order_by(*order).limit(limit) if limit else query.order_by(*order)
        ).to_pylist()
        depths = range(len(levels))
        paths = [tuple(row[f"id_{n}"] for n in depths) for row in rows]
        level_names = [
            [row[f"name_{n}"] or row[f"id_{n}"] or UNKNOWN for n in depths] or [EVERYTHING] for row in rows
        ]
        return [
            Member(path, name, self.value(measure, row["total"]))
            for path, name, row in zip(paths, _distinct_names(level_names, paths), rows, strict=True)
        ]

    def wide_rows(self, group: str, within: MemberPath, span: DateRange) -> exp.Select:
        """Return the query for a group's rows, without the columns that this group leaves empty."""
        names = [self._day, *self.task.group_columns(group), *self.task.terms]
        query = build.select(build.columns(names), self._table.name, self._where(group, within, span))
        order = build.columns(level.id for level in self.task.groups[group])
        return query.order_by(*build.descending([build.column(self._day)]), *order)

    def totals(
        self,
        group: str,
        within: MemberPath,
        periods: Sequence[Sequence[date]],
        measures: Sequence[str],
        from_lines: bool = False,
        paths: Collection[MemberPath] | None = None,
    ) -> dict[tuple[MemberPath, int], Measures]:
        """Return measures by member and by index of period. A period is its days, and no two overlap.

        Stored counts are summed over days. With `paths`, most other members are left out.
        """
        labels = [sorted(map(self._period.format, days)) for days in periods]
        if not (partitions := sorted(label for period in labels for label in period)):
            return {}
        task, day = self.task, column_text(self._table, self._day)
        if from_lines:
            source: build.Source = task.with_terms(task.lines(partitions))
            ids, day = self._line_ids(group), build.text(build.column(self._day))
            where, values = _is_within(ids, within), list(map(task.of_lines, measures))
        else:
            source, ids = self._table.name, [column_text(self._table, lv.id) for lv in task.groups[group]]
            where = self._where(
                group, within, DateRange(*map(self._period.start, (partitions[0], partitions[-1])))
            )
            values = [self.rule(name).aggregate(name) for name in measures]
        if paths is not None and ids:
            last_ids = sorted(path[-1] for path in paths if path[-1] is not None)
            where = where.and_(build.is_in(ids[-1].copy(), last_ids).or_(ids[-1].is_(exp.null())))
        index_of = {period[0]: index for index, period in enumerate(labels) if period}
        if len(index_of) < len(partitions):
            # Each period goes by its first day.
            ranges = ((build.literal(p[0]), build.literal(p[-1])) for p in labels if p)
            day = exp.Case(ifs=[exp.If(this=day.between(first, last), true=first) for first, last in ranges])
        outputs = [build.named(value, f"sqlkit_{n}") for n, value in enumerate([day, *ids, *values])]
        totals = {}
        for row in self._fetch(build.select(outputs, source, where, [day, *ids])).to_pylist():
            label, *cells = row.values()
            if label in index_of:
                by_name = dict(zip(measures, cells[len(ids) :], strict=True))
                totals[tuple(cells[: len(ids)]), index_of[label]] = self._measures(by_name, from_lines)
        return totals

    def lines(self, group: str, path: MemberPath, days: Collection[date], measure: str) -> exp.Select:
        """Return the query for a figure's lines, the greatest value first, or for a minimum the least."""
        task, term = self.task, self.task.terms[measure]
        lines = task.with_term(measure, task.lines(sorted(map(self._period.format, days))))
        names = self._fetch(build.select([exp.Star()], lines).limit(0)).column_names
        counted = task.counted_by.get(measure)
        first = [name.lower() for name in (self._day, *([counted] if counted else task.counted))]
        levels = [(level.name or level.id).lower() for level in task.levels.values()]
        names.remove(term.name)
        names.sort(key=lambda name: (name.lower() not in first, name.lower() not in levels))
        outputs, order = build.columns(names), build.columns(first)
        if not counted:
            value = build.column(line_value(measure))
            outputs.insert(len(first), build.named(term, value.name))
            order = [*([value] if self.rule(measure).kind == "min" else build.descending([value])), *order]
        takes_part = term.eq(1) if counted else term.is_(exp.null()).not_()
        where = _is_within(self._line_ids(group), path).and_(takes_part)
        return build.select(outputs, lines, where).order_by(*order)

    def value(self, measure: str, result: Any, from_lines: bool = False) -> Any:
        """Convert an engine's total to a number like those in the measure's column."""
        rule, kind = self.rule(measure), self._table.column(measure).type
        if result is None:
            return rule.number(None)
        if pa.types.is_floating(kind):
            return float(result)
        if from_lines and pa.types.is_integer(kind):
            return int(result)
        return (Rule("avg", places=getattr(kind, "scale", None)) if from_lines else rule).number(result)

    def _measures(self, row: Mapping[str, object], from_lines: bool = False) -> Measures:
        return {name: self.value(name, result, from_lines) for name, result in row.items()}

    def _line_ids(self, group: str) -> list[exp.Expr]:
        """Return a line's ids, as the text that they have once they are stored."""
        columns = (self._table.column(level.id) for level in self.task.groups[group])
        return [build.text(exp.cast(build.column(c.name), sql_type(c.type))) for c in columns]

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


def line_value(measure: str) -> str:
    """Return the name of the column that shows what a line gives to a measure."""
    return f"{measure}_of_line"


def _is_within(ids: Sequence[exp.Expr], path: MemberPath) -> exp.Expr:
    tests = [
        value.is_(exp.null()) if id is None else value.eq(build.literal(id))
        for value, id in zip(ids, path, strict=False)
    ]
    return exp.and_(*tests) if tests else exp.true()


def total(by_day: dict[date, Measures], span: DateRange, rules: Mapping[str, Rule] = {}) -> Measures | None:
    """Return the totals of these days, or None if none has rows. A measure that has no rule is summed."""
    days = [by_day[day] for day in span if day in by_day]
    return {name: rules.get(name, SUM).combine(name, days) for name in days[0]} if days else None


def ratio(measures: Measures | None, part: str, whole: str) -> float | None:
    above, below = (measures[part], measures[whole]) if measures else (None, None)
    return float(above) / float(below) if above is not None and below else None


def buckets(by_day: dict[date, Measures], span: DateRange, grain: str) -> list[Bucket]:
    """Split a range into days, ISO weeks or months, and add up the measures of each."""
    result, first = [], span.first
    while first <= span.last:
        whole = _containing_period(first, grain)
        part = DateRange(first, min(whole.last, span.last))
        result.append(Bucket(part, total(by_day, part), whole))
        first = part.last + timedelta(1)
    return result


def mix_shares(mix: Mix, measures: Measures | None) -> dict[str, float]:
    """Return each part's share of the mix's total, and the share that is in no part."""
    shares = {name: ratio(measures, part, mix.total) or 0.0 for name, part in mix.parts.items()}
    rest = 1 - sum(shares.values()) if measures and measures[mix.total] else 0.0
    return {**shares, "Other or unknown": rest if rest > _ROUNDING else 0.0}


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
    repeating = [name for name in task.counted if not _adds_up(task, name, fetch, partitions)]
    return [name for name, counted in task.counted_by.items() if counted in repeating]


def with_means(measures: Measures, names: Collection[str], days: int) -> Measures:
    """Return sums over `days` days, with the measures in `names` turned into daily means."""
    return {name: mean(value or 0, days) if name in names else value for name, value in measures.items()}


def _adds_up(task: RollupTask, column: str, fetch: Fetch, partitions: Sequence[str]) -> bool:
    # If values repeat, they usually do so within a month. Then the other days need not be read.
    adds_up = _values_have_one_day(task, column, fetch, partitions[-_RECENT_DAYS:])
    if column in task.daily_columns:
        # The setting may have been copied from another task, so the source rows take precedence.
        return adds_up is not False
    if adds_up and len(partitions) > _RECENT_DAYS:
        adds_up = _values_have_one_day(task, column, fetch, partitions)
    return bool(adds_up)


def _values_have_one_day(
    task: RollupTask, column: str, fetch: Fetch, partitions: Sequence[str]
) -> bool | None:
    """Return whether each counted value occurs on one day only, or None if the source rows cannot show it."""
    day, counted = build.columns([str(task.partition_column), column])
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
