"""Measure a figure, and follow its change upstream, table by table."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import cast

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine
from sqlkit.errors import InputError, RefusedError
from sqlkit.output.exports import as_text as value_text
from sqlkit.output.text import join_names
from sqlkit.qa.explain import peers
from sqlkit.qa.explain.explanation import Explanation, Origin, format_sample, format_where
from sqlkit.qa.explain.figures import Aggregate, Figure, Filter, Measured, Sample, as_text, measure
from sqlkit.qa.explain.grain import find_grouping, find_time_grain
from sqlkit.qa.explain.segments import (
    MAX_DIMENSIONS,
    Segment,
    dimensions_of,
    find_segments,
    in_rollup,
    member_names,
    ranked,
)
from sqlkit.qa.explain.trail import Step, Stop, Trail
from sqlkit.qa.explain.writes import last_write
from sqlkit.qa.profile import profile
from sqlkit.qa.roles import column_roles
from sqlkit.qa.timeline import find_timeline
from sqlkit.runs.ledger import Ledger
from sqlkit.sql import build
from sqlkit.sql.analysis.column_flow import ColumnRef
from sqlkit.sql.periods import Period, guess_period
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.tasks.base import When
from sqlkit.tasks.column_lineage import ColumnLineage
from sqlkit.tasks.rollup.config import RollupConfig

MAX_ROWS = 100
_MAX_TABLES, _MAX_PARTITIONS = 12, 400
_MAX_SEGMENTS, _MAX_REMEASURED = 5, 3
# A segment is listed after the best one if it is at least this strong, in proportion.
_MIN_RELATIVE_STRENGTH = 0.25


@dataclass(frozen=True)
class Question:
    """The figure to explain: the sum of a column in a partition, or else the number of its rows."""

    table: str
    column: str | None
    partition: When
    through: When | None = None
    """The last partition, if the figure covers a range."""
    against: When | None = None
    where: Mapping[str, object] = field(default_factory=dict)


class Explainer:
    """Answers one `Question`. `Workspace.explanation` makes it. The answer is the same for every role."""

    def __init__(
        self, find_table: Callable[[str], TableRange], lineage: ColumnLineage, ledger: Ledger, engine: Engine
    ) -> None:
        self._find_table = cache(find_table)
        self._lineage, self._ledger, self._engine = lineage, ledger, engine
        self._segments: list[Segment] = []
        self._tried: set[str] = set()
        self._notes: list[str] = []

    def explain(self, question: Question) -> Explanation:
        top = self._measure(question)
        path, step, trail = [Stop(top)], Step(), Trail(self._lineage, self._find_table)
        while top.peers and top.change:
            path[-1] = self._with_focus(path)
            if len(path) == _MAX_TABLES:
                step = Step(dead_ends=[f"only {_MAX_TABLES} tables are followed"])
                break
            if not (step := trail.step(path[-1])).next:
                break
            path.append(step.next)
        segments, is_against = self._best_segments(top), question.against is not None
        breakdown = self._breakdown(segments)
        names = member_names(breakdown) if breakdown else {}
        found = Explanation(path[:1], is_against, segments, breakdown, names, notes=self._notes)
        if not (segments or top.is_odd):
            return found
        last = path[-1].part or path[-1].whole
        figure, partition = last.figure, last.oddest_partition
        write = last_write(figure.source, partition, self._ledger, self._engine)
        task = self._lineage.task_writing(ColumnRef(figure.table.name, figure.table.names[0].lower()))
        self._notes += [f"Upstream of {figure.table.short_name}, {note}." for note in step.notes]
        origin = Origin(figure, partition, write, task, step.dead_ends)
        return replace(
            found, path=path, origin=origin, cleared=step.usual, rows=_source_rows(figure, partition)
        )

    # The figure in question

    def _measure(self, question: Question) -> Measured:
        source = _with_days(self._find_table(question.table))
        asked = _sample(source, question.partition, question.through)
        period = source.period or guess_period(asked)
        figure = self._figure(source, question)
        if len(asked) > 1 and figure.aggregate == "avg":
            raise InputError(f"{figure.column} is an average, so it is explained one partition at a time.")
        if len(asked) > 1 and _rollup_function(source, figure.column) == "count":
            self._notes.append(f"The distinct counts of each {source.partition_column} are added up.")
        nearby = peers.nearby(source, period, asked)
        if (grain := find_time_grain(self._lineage, source.table)) and grain not in figure.filter.where:
            where = {**figure.filter.where, grain: _commonest_grain(nearby, grain, asked)}
            figure = replace(figure, filter=Filter(where))
        # A partition that holds only days says nothing about a month.
        of_grain = Filter({grain: figure.filter.where[grain]} if grain else {})
        figures = [
            figure,
            replace(figure, column=None, aggregate="count"),
            Figure(source, None, "count", filter=of_grain),
        ]
        if question.against is None:
            for within in dict.fromkeys([nearby.range_condition(), None]):
                measured, chosen, rows = measure(figures, within)
                present = {label for label, count in rows.by_partition.items() if count}
                if len(others := peers.choose_peers(source, period, asked, present)) > peers.MAX_PEERS / 2:
                    break
        else:
            others = [_against(source, period, question.against, asked)]
            measured, chosen, rows = measure([replace(each, samples=[asked, *others]) for each in figures])
            present = {label for label, count in rows.by_partition.items() if count}
        name = source.table.short_name
        if question.against is not None and present.isdisjoint(others[0]):
            raise InputError(f"{name} has no rows in {format_sample(others[0])} to compare with.")
        if present.isdisjoint(asked) and not (period and present and _is_near(period, asked, present)):
            known = sorted(present, key=source.rank)
            hint = f" Its rows go from {known[0]} to {known[-1]}." if known and not question.against else ""
            raise InputError(f"{name} has no rows in {format_sample(asked)}.{hint}")
        measured = replace(measured, figure=replace(figure, samples=[asked, *others]))
        if question.where and not any(chosen.by_partition.values()):
            raise InputError(
                f"No row of {name} near {format_sample(asked)} has {format_where(figure.filter.where)}."
            )
        if not math.isfinite(measured.value):
            raise InputError(
                f"{figure.column} holds NaN or an infinity in {format_sample(asked)}, so it has no total."
            )
        return replace(measured, figure=replace(figure, samples=[asked, *peers.without_outliers(measured)]))

    def _figure(self, source: TableRange, question: Question) -> Figure:
        table = source.table
        column = table.column(question.column) if question.column else None
        where = {
            table.column(name).name: None if value is None else value_text(value)
            for name, value in question.where.items()
        }
        aggregate: Aggregate = "sum" if column and is_number(column.type) else "count"
        function = _rollup_function(source, question.column)
        if aggregate == "sum" and function in ("min", "max", "avg"):
            aggregate = cast(Aggregate, function)
        shown = [
            *where,
            *source.period_columns.names,
            *([column.name] if column and aggregate != "count" else []),
        ]
        for name in (name for name in shown if name in source.sensitive):
            raise RefusedError(
                f"{name} of {table.short_name} is sensitive, and an explanation would show its values."
            )
        for name in (name for name in where if name in source.period_columns.names):
            raise InputError(f"{name} names the partition, so it cannot choose rows too.")
        grouping = find_grouping(self._lineage, table)
        if grouping and where.get(grouping.column, grouping.group_for(where)) != (
            grouping.group_for(where) or ""
        ):
            members = join_names([name for name in where if name != grouping.column]) or "rows"
            group = f"The group '{where[grouping.column]}'" if grouping.column in where else "No one group"
            verb = "has no" if grouping.column in where else "has"
            raise InputError(
                f"{group} of {table.short_name} {verb} {members}. It has {join_names(list(grouping.ids))}."
            )
        return Figure(source, column.name if column else None, aggregate, (), Filter(where), grouping)

    # Segments

    def _with_focus(self, path: Sequence[Stop]) -> Stop:
        """Split the last table's figure. If one of its segments is the best so far, follow that from here."""
        stop, top = path[-1], path[0].whole
        leader = next(iter(self._best_segments(top)), None)
        figure, found = stop.whole.figure, find_segments(stop.whole, self._tried, leader)
        dimensions = dimensions_of(figure)
        self._tried |= {name.lower() for dimension in dimensions for name in dimension.columns}
        if len(dimensions) > MAX_DIMENSIONS:
            self._notes.append(
                f"Only the first {MAX_DIMENSIONS} columns of {figure.table.short_name} were tried."
            )
        if len(path) > 1 and isinstance(stop.task, RollupConfig):
            bar = leader.rank / 2 if leader else 0.0
            rivals = ranked([s for s in found if s.stands_out(top.is_odd) and s.rank > bar])[:_MAX_REMEASURED]
            found = in_rollup(path[-2].whole, stop.task, rivals) if rivals else []
        self._segments += found
        best = next(iter(self._best_segments(top)), None)
        if best and best in found and (part := figure.narrowed(focus := Filter(best.where))):
            return replace(stop, focus=focus, part=measure([part])[0])
        return stop

    def _best_segments(self, top: Measured) -> list[Segment]:
        segments = ranked([segment for segment in self._segments if segment.stands_out(top.is_odd)])
        strong = [s for s in segments if s.strength >= segments[0].strength * _MIN_RELATIVE_STRENGTH]
        return strong[:_MAX_SEGMENTS]

    def _breakdown(self, best: Sequence[Segment]) -> list[Segment]:
        if not (first := next(iter(best or ranked([s for s in self._segments if not s.penalty])), None)):
            return []
        others = [
            s for s in self._segments if s.whole is first.whole and s.where.keys() == first.where.keys()
        ]
        largest = sorted((s for s in others if s is not first and s.share >= 0.01), key=lambda s: -s.share)
        return sorted([first, *largest[: _MAX_SEGMENTS - 1]], key=lambda segment: -segment.share)


def _with_days(source: TableRange) -> TableRange:
    """Let the days of a date column stand in for partitions if the table has none, as QA does."""
    if source.partition_column:
        return source
    found = profile(source, with_histograms=False)
    if not (timeline := find_timeline(source, found, column_roles(source, found))):
        name = source.table.short_name
        raise InputError(f"{name} has no partitions and no date column, so there is nothing to compare.")
    return replace(source, dated_by=timeline.dated_by)


def _rollup_function(source: TableRange, column: str | None) -> str | None:
    """Return the function with which a rollup computes a column, if it is one of its measures."""
    if not (column and isinstance(source.task, RollupConfig)):
        return None
    measures = {name.lower(): each for name, each in source.task.spec.measures.items()}
    return next(iter(measures[column.lower()].functions)) if column.lower() in measures else None


def _sample(source: TableRange, first: When, last: When | None) -> Sample:
    ends = source.between(first, first if last is None else last)
    assert ends.first is not None and ends.last is not None
    if ends.first == ends.last:
        return (ends.first,)
    if not (period := source.period or guess_period([ends.first, ends.last])):
        raise InputError(
            f"The partitions of {source.table.short_name} are not dates, so they have no ranges."
        )
    if len(partitions := period.between(ends.first, ends.last)) > _MAX_PARTITIONS:
        raise InputError(f"The range has {len(partitions):,} partitions; the limit is {_MAX_PARTITIONS}.")
    return tuple(partitions)


def _against(source: TableRange, period: Period | None, first: When, asked: Sample) -> Sample:
    sample = _sample(source, first, None)
    if period and len(sample) != len(asked):
        sample = tuple(label for n in range(len(asked)) for label in peers.shift(period, sample[:1], n))
    if set(sample) & set(asked):
        raise InputError(f"{format_sample(asked)} cannot be compared with itself. Choose another partition.")
    return sample


def _is_near(period: Period, asked: Sample, present: set[str]) -> bool:
    """Return whether a partition without rows is a gap, or is just after the last one."""
    dated = sorted(filter(period.is_dated, present))
    return (
        bool(dated)
        and period.is_dated(asked[0])
        and dated[0] < asked[0] <= peers.shift(period, dated[-1:], 7)[0]
    )


def _commonest_grain(source: TableRange, column: str, asked: Sample) -> str | None:
    """Return the shortest period that these partitions hold, which is the one that most partitions have."""
    by = [as_text(source.table, column), source.partition_label]
    query = build.select(
        map(build.named, by, ("grain", "label")), source.table.name, source.range_condition(), by
    )
    labels: dict[str | None, set[str]] = {}
    for row in source.fetch(query).to_pylist():
        labels.setdefault(row["grain"], set()).add(row["label"])
    return max(
        sorted(labels, key=str),
        key=lambda grain: (not labels[grain].isdisjoint(asked), len(labels[grain])),
        default=None,
    )


def _source_rows(figure: Figure, partition: str) -> pa.Table:
    """Return the first rows behind a figure, the largest amounts first."""
    query = replace(figure, samples=[(partition,)]).select(build.columns(figure.table.names))
    if figure.column and figure.aggregate not in ("count", "distinct"):
        query = query.order_by(*build.descending([exp.Abs(this=build.column(figure.column))]))
    return figure.source.masked_rows(query.limit(MAX_ROWS + 1))
