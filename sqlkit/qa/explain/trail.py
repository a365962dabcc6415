"""Which table? Follow a figure one step up the lineage, to the source that has the same change."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.qa.explain.figures import Aggregate, Figure, Filter, KeyFilter, Measured, Sample, measure
from sqlkit.qa.explain.grain import find_grouping, labelled_selects
from sqlkit.runs.freshness.inputs import view_overlays, view_tasks_read_by
from sqlkit.sql import build
from sqlkit.sql.analysis.column_flow import ANY, ColumnRef, Link, is_call
from sqlkit.sql.analysis.partition_dependencies import (
    ANY_PARTITION,
    SAME,
    dependency_condition,
    on_labels,
    sources_by_target,
)
from sqlkit.sql.rewriting.substitution import MAX_VIEW_DEPTH
from sqlkit.sql.tables import short_name
from sqlkit.sql.types import is_number
from sqlkit.table_range import TableRange
from sqlkit.tasks import Task
from sqlkit.tasks.column_lineage import ColumnLineage, Edge

_MAX_SOURCES, _MAX_CANDIDATES = 8, 12
# A source has the change too if it has this much of it: by ratio, and by amount.
_MIN_RATIO_SHARE, _MIN_AMOUNT_SHARE = 0.6, 0.4
_MIN_RATIO_SHARE_OF_KEYS = 0.75


@dataclass(frozen=True)
class Stop:
    """One table on the trail, with the figure of the segment too if the table can tell its rows."""

    whole: Measured
    focus: Filter | None = None
    part: Measured | None = None
    task: Task | None = None
    """The task that reads it, on the way to the stop before."""


@dataclass
class Step:
    """What was found one step upstream."""

    next: Stop | None = None
    usual: list[Measured] = field(default_factory=list)
    """A figure of each source that does not have the change."""
    dead_ends: list[str] = field(default_factory=list)
    """Why some values could not be followed."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Candidate:
    stop: Stop
    kind: Literal["value", "condition", "rows"]
    is_comparable: bool
    """False if the source cannot tell the figure's rows from others."""


class Trail:
    """Finds and measures the figures upstream of a figure, with one scan of each source."""

    def __init__(self, lineage: ColumnLineage, find_table: Callable[[str], TableRange]) -> None:
        self._lineage, self._find_table = lineage, find_table
        self._labels: dict[str, list[str]] = {}

    def step(self, stop: Stop) -> Step:
        figure, step, candidates = stop.whole.figure, Step(), list[_Candidate]()
        own = self._edges(figure.table.name, figure.column) if figure.column else []
        every = own or [edge for name in figure.table.names for edge in self._edges(figure.table.name, name)]
        # The tables that give the value come first.
        sources = dict.fromkeys(
            (e.task, e.source.table) for e in sorted(every, key=lambda e: not e.link.is_value)
        )
        for name, table in list(sources)[:_MAX_SOURCES]:
            edges = [edge for edge in own if (edge.task, edge.source.table) == (name, table)]
            gives_value = any(edge.link.is_value for edge in edges)
            if not (task := self._lineage.tasks.get(name or "")) or task.source_database:
                step.dead_ends += [f"its rows come from {table}, outside the warehouse"] * (":" in table)
                continue
            base = self._base(task, figure, table)
            if isinstance(base, str) or not base.samples:
                reason = (
                    base if isinstance(base, str) else f"{short_name(table)} has no partitions to compare"
                )
                (step.dead_ends if gives_value or len(sources) == 1 else step.notes).append(reason)
                continue
            found = list(self._candidates(task, stop, base, edges))
            if not found or not found[0].stop.whole.peers:
                step.dead_ends += [f"{short_name(table)} has no rows for the usual partitions"] * gives_value
            elif gives_value and not found[0].is_comparable:
                step.dead_ends.append(f"{short_name(table)} cannot tell these rows from others")
            candidates += (candidate for candidate in found if candidate.stop.whole.peers)
        if len(sources) > _MAX_SOURCES:
            step.notes.append(f"only {_MAX_SOURCES} of its {len(sources)} sources were compared")
        step.next = _choose(stop, candidates)
        first_of_table: dict[str, Measured] = {}
        for candidate in candidates:
            first_of_table.setdefault(candidate.stop.whole.figure.table.name, candidate.stop.whole)
        step.usual = list(first_of_table.values())
        return step

    def _edges(self, table: str, column: str, depth: int = 0) -> list[Edge]:
        """Return the edges into a column, with each view replaced by the tables under it."""
        edges = []
        for edge in self._lineage.edges(ColumnRef(table, column.lower())):
            writer = self._lineage.tasks.get(self._lineage.task_writing(edge.source) or "")
            is_view = edge.source.table in self._lineage.project.views or (writer and writer.is_view)
            if not is_view or depth > MAX_VIEW_DEPTH:
                edges.append(edge)
                continue
            for inner in self._edges(*edge.source, depth + 1):
                link = Link(inner.link.is_value and edge.link.is_value, inner.link.steps + edge.link.steps)
                edges.append(replace(edge, source=inner.source, link=link))
        return edges

    def _base(self, task: Task, figure: Figure, table: str) -> Figure | str:
        """Return the count of a source's rows in the partitions that the task reads, or why there is none."""
        try:
            source = self._find_table(table)
        except InputError:
            return f"{short_name(table)} is not in the warehouse"
        if not source.table.partition_by:
            return Figure(source, None, "count")
        if set(source.period_columns.names) & set(source.sensitive):
            return f"the partitions of {short_name(table)} are sensitive"
        if not (samples := self._samples(task, figure, source)):
            return f"it is not known which partitions of {short_name(table)} make up this one"
        constants = self._lineage.trace(task).constants.get(figure.table.name, {})
        where = {
            column.name: value
            for ref, value in constants.items()
            if ref.table == table and (column := source.table.find(ref.column))
            if column.name not in (*source.period_columns.names, *source.sensitive)
        }
        return Figure(
            source, None, "count", samples, Filter(where), find_grouping(self._lineage, source.table)
        )

    def _samples(self, task: Task, figure: Figure, source: TableRange) -> list[Sample]:
        """Return the source's partitions that the task reads for each of the figure's samples."""
        targets, table = figure.partitions, source.table
        if not task.period or task.keeps_history or not all(map(task.period.is_dated, targets)):
            return []
        condition = _dependency_of_rows(task, figure, source) or task.label_condition(
            table.name, table, view_overlays(view_tasks_read_by(task))
        )
        if condition is None:
            return []
        labels = targets if condition == SAME else self._labels_of(source)
        read = sources_by_target(condition, targets, labels, task.timezone, task.derived_values)
        own = table.name == figure.table.name
        samples = [
            tuple(sorted({p for t in s for p in read[t] if not (own and p == t)})) for s in figure.samples
        ]
        return samples if samples[0] and any(sample not in ((), samples[0]) for sample in samples[1:]) else []

    def _labels_of(self, source: TableRange) -> list[str]:
        if (name := source.table.name) not in self._labels:
            labels = source.fetch(build.select([source.partition_label], name).distinct())[0]
            self._labels[name] = labels.drop_null().to_pylist()
        return self._labels[name]

    def _candidates(
        self, task: Task, stop: Stop, base: Figure, edges: Sequence[Edge]
    ) -> Iterator[_Candidate]:
        figure = stop.whole.figure
        carried, is_comparable = self._carry(task, figure, figure.filter, base)
        if not (narrowed := base.narrowed(carried)):
            narrowed, is_comparable = base, False
        focus, has_focus = self._carry(task, figure, stop.focus, base) if stop.focus else (None, False)
        figures = list(_figures(narrowed, figure.aggregate, edges))[:_MAX_CANDIDATES]
        parts = [each.narrowed(focus) if focus and has_focus else None for _, each in figures]
        measured = iter(measure([*(each for _, each in figures), *filter(None, parts)]))
        wholes = [next(measured) for _ in figures]
        for (kind, _), whole, part in zip(figures, wholes, parts, strict=True):
            found = Stop(whole, focus, next(measured), task) if part else Stop(whole, task=task)
            yield _Candidate(found, kind, is_comparable)

    def _carry(self, task: Task, figure: Figure, rows: Filter, base: Figure) -> tuple[Filter, bool]:
        """Rewrite a filter on the figure's table for a source. Also return whether none of it was lost."""
        table, joins = base.table.name, self._lineage.trace(task).joins
        by_table: dict[str, Filter] = {}
        is_whole = True
        tests: list[tuple[str, str | None] | KeyFilter] = [*rows.where.items(), *rows.keys]
        for test in tests:
            names = test.columns if isinstance(test, KeyFilter) else test[:1]
            copies = [self._copied_from(figure, name, table, joins) for name in names]
            if not all(copies) or len({copy.table for copy in copies if copy}) > 1:
                # A label that the task makes up, such as a rollup's group, leaves out no source row.
                is_whole &= not any(e.link.is_value for n in names for e in self._edges(figure.table.name, n))
                continue
            other = copies[0].table if copies[0] else ""
            columns = tuple(copy.column for copy in copies if copy)
            known = by_table.get(other, Filter())
            if isinstance(test, KeyFilter):
                by_table[other] = Filter(known.where, (*known.keys, replace(test, columns=columns)))
            else:
                by_table[other] = Filter({**known.where, columns[0]: test[1]}, known.keys)
        own = _spelled(by_table.pop(table, Filter()), base)
        keys = list(own.keys) if own else []
        for other, other_rows in by_table.items():
            pairs = {
                (a.column, b.column)
                for pair in joins
                for a, b in (pair, pair[::-1])
                if (a.table, b.table) == (table, other)
            }
            joined = (
                self._base(task, figure, other) if pairs and None not in other_rows.where.values() else ""
            )
            spelled = None if isinstance(joined, str) else _spelled(other_rows, joined)
            if isinstance(joined, Figure) and spelled and (members := joined.narrowed(spelled)):
                own_columns, other_columns = zip(*sorted(pairs), strict=True)
                keys.append(KeyFilter(own_columns, members, other_columns))
            else:
                is_whole = False
        return Filter(own.where if own else {}, tuple(keys)), is_whole and own is not None

    def _copied_from(
        self, figure: Figure, column: str, table: str, joins: Sequence[tuple[ColumnRef, ColumnRef]]
    ) -> ColumnRef | None:
        """Return a source column that has the same values as `column`, in `table` if there is one."""
        copies = [edge.source for edge in self._edges(figure.table.name, column) if edge.link.is_copy]
        equal = (b for pair in joins for a, b in (pair, pair[::-1]) if a in copies)
        return next(
            (c for c in (*copies, *equal) if c.table == table), copies[0] if len(copies) == 1 else None
        )


def _spelled(rows: Filter, base: Figure) -> Filter | None:
    """Return the filter with the table's own names. A sensitive value must not be tested."""
    columns = {name: base.table.find(name) for name in rows.where}
    where = {
        c.name: rows.where[name] for name, c in columns.items() if c and c.name not in base.source.sensitive
    }
    return Filter(where, rows.keys) if len(where) == len(columns) else None


def _dependency_of_rows(task: Task, figure: Figure, source: TableRange) -> exp.Expr | None:
    """If the figure's rows come from one side of a UNION, return the partitions that only that side reads."""
    if not task.select or not task.select.query.find(exp.Union):
        return None
    query, is_pruned = task.select_for([ANY_PARTITION])[0], False
    for column, value in figure.filter.where.items():
        for select, label in list(labelled_selects(query, column)):
            if label.name != value:
                select.replace(exp.select(exp.null()))
                is_pruned = True
    table = source.table
    condition = dependency_condition(query, table.name, table.partition_by[0], table) if is_pruned else None
    return condition and on_labels(condition, table)


def _figures(
    base: Figure, aggregate: Aggregate, edges: Sequence[Edge]
) -> Iterator[tuple[Literal["value", "condition", "rows"], Figure]]:
    """Yield the figures of one source that may stand behind a column: values, tested columns, and rows."""
    table, sensitive = base.table, base.source.sensitive
    links = {c.name: e.link for e in edges if e.source.column != ANY and (c := table.find(e.source.column))}
    # These are tested inside the column's own expression, as in sum(if(channel = 'ios', price, 0)).
    tested = {
        name: link
        for name, link in links.items()
        if not link.is_value
        and link.steps
        and isinstance(link.steps[-1], exp.Alias)
        and name not in sensitive
    }
    constants = {name: value for name, link in tested.items() if (value := _constant(name, link)) is not None}
    for name, link in ((name, link) for name, link in links.items() if link.is_value):
        own = _count_in(link) or aggregate
        if own not in ("count", "distinct") and (name in sensitive or not is_number(table.column(name).type)):
            own = "count"
        figure = replace(base, column=name, aggregate=own)
        yield "value", figure
        if constants and (narrowed := figure.narrowed(Filter(constants))):
            yield "value", narrowed
    yield "rows", base
    yield from (("condition", replace(base, column=name)) for name in tested.keys() - constants.keys())


def _constant(column: str, link: Link) -> str | None:
    tests = (test for test in link.steps[0].find_all(exp.EQ) if isinstance(test.left, exp.Column))
    values = {
        test.right.name
        for test in tests
        if test.left.name == column.lower() and isinstance(test.right, exp.Literal)
    }
    return values.pop() if len(values) == 1 else None


def _count_in(link: Link) -> Aggregate | None:
    for step in link.steps:
        if isinstance(call := step.unalias(), exp.Count) or is_call(call, "count"):
            return "distinct" if call.find(exp.Distinct) else "count"
    return None


def _choose(stop: Stop, candidates: Sequence[_Candidate]) -> Stop | None:
    shares = {id(candidate): _share_of_change(stop, candidate) for candidate in candidates}
    odd = [candidate for candidate in candidates if shares[id(candidate)] >= _MIN_RATIO_SHARE]
    table = stop.whole.figure.table.name

    def preference(candidate: _Candidate) -> tuple[bool, int, float]:
        """Prefer a value that changed by the same factor, then the term that moved most, and then rows."""
        whole = candidate.stop.whole
        is_own = whole.figure.table.name == table
        if candidate.kind == "rows":
            return is_own, 2, -whole.usual
        if shares[id(candidate)] == _MIN_RATIO_SHARE:
            return is_own, 1, -abs(whole.change)
        return is_own, 0, abs(math.log((abs(whole.usual) + 1e-9) / (abs(stop.whole.usual) + 1e-9)))

    if not (best := min(odd, key=preference, default=None)):
        return None
    # Rows that were picked by another table's keys look odd whenever that table has lost or gained keys.
    keyed_by = {keys.other.table.name for keys in (best.stop.part or best.stop.whole).figure.filter.keys}
    for other in (candidate for candidate in odd if shares[id(candidate)] >= _MIN_RATIO_SHARE_OF_KEYS):
        if other.kind == "rows" and other.stop.whole.figure.table.name in keyed_by:
            return other.stop
    return best.stop


def _share_of_change(stop: Stop, candidate: _Candidate) -> float:
    """Return how much of the change the source has too. 1 means that it changed by the same factor."""
    upstream = candidate.stop
    own, other = (stop.part, upstream.part) if stop.part and upstream.part else (stop.whole, upstream.whole)
    if not (own.change and math.isfinite(other.change)):
        return 0.0
    # A count that is small differs by chance.
    if candidate.kind != "value" and abs(other.change) < 2 * math.sqrt(other.usual) and not other.is_odd:
        return 0.0
    ratio_share = _log_ratio(other) / _log_ratio(own)
    if candidate.is_comparable and stop.whole.usual and upstream.whole.usual:
        amount_share = abs(other.change / upstream.whole.usual) / abs(own.change / stop.whole.usual)
        ratio_share *= amount_share >= _MIN_AMOUNT_SHARE
    # A term of a sum or a difference changes by the same amount, but by another factor.
    is_term = candidate.kind == "value" and other.is_odd and 0.6 <= abs(other.change / own.change) <= 1.7
    is_copy = abs(upstream.whole.usual - stop.whole.usual) <= abs(stop.whole.usual) / 4
    return max(ratio_share, _MIN_RATIO_SHARE if is_term and not is_copy else 0.0)


def _log_ratio(measured: Measured) -> float:
    """Return the logarithm of value / usual, limited so that zero and a changed sign have one."""
    smaller, larger = sorted([abs(measured.value), abs(measured.usual)])
    smaller *= measured.value * measured.usual > 0
    size = math.log(1.02 * larger / (smaller + 0.02 * larger)) if larger else 0.0
    return math.copysign(size or 1e-12, measured.change)
