"""Which rows? Split a figure's change by each column of few values, and by pairs of them.

A segment's strength is the likelihood ratio of "this segment changed by one factor, and the rest by another"
against "everything changed alike". It grows with the share of the change, and falls with the usual size.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.qa.explain.figures import Figure, Measured, Where, as_text, matching
from sqlkit.qa.roles import chosen_roles, role_of_name
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays
from sqlkit.sql.tables import Table
from sqlkit.tasks.rollup.config import RollupConfig

MAX_DIMENSIONS = 300
_MAX_MEMBERS, _MAX_PAIRED, _MAX_LENGTH = 12, 4, 200
_MIN_SHARE, _MAIN_SHARE, _MAX_SHARE, _MIN_CONCENTRATION = 0.25, 0.5, 3.0, 2.0
# A column whose values seldom come again in another partition is a key or a time.
_MIN_RECURRING = 0.2
# A column of more whole numbers than this holds amounts, unless it is named like a code.
_MAX_NUMBERS, _CODE_ENDINGS = 24, ("id", "code", "key", "no", "type")
# A segment that has vanished counts as this fraction of its usual size.
_FLOOR = 0.05
# Squared standard deviations beyond chance: for the main part of an odd total, and for any other segment.
_MIN_EVIDENCE, _MIN_OTHER_EVIDENCE = 3.0, 11.0
# A member is preferred to its parent if it has this much of the parent's change.
_NEARLY_ALL, _MIN_SIBLING_RATIO = 0.9, 4.0
# Among more columns than this, some member stands out by chance, so each needs more evidence.
_FEW_DIMENSIONS = 8


@dataclass(frozen=True)
class Dimension:
    columns: tuple[str, ...]
    group: str | None = None
    """In a table with groups, the one whose rows are read."""


@dataclass(frozen=True)
class Segment:
    """The rows that have some values, with their part in the change of a figure."""

    whole: Measured
    """The figure in whose units it is measured."""
    table: Table
    """The table that has the columns of `where`."""
    where: Where
    value: float
    usual: float
    weight: float
    """Its usual size, as a share of the whole."""
    size: float
    """The usual size of the whole. Where amounts have both signs, it is negative, and sums their sizes."""
    noise: float
    """The variance of the whole's relative change, from how the dimension's members vary among the peers."""
    member_count: int
    dimension_count: int = 1
    """How many ways its table was split."""
    penalty: float = 0.0
    """How much noise its strength must exceed, to be preferred to a simpler segment."""
    scale: float = 1.0
    """What makes its rank comparable with those of a table downstream, whose figure has other units."""

    @property
    def change(self) -> float:
        return self.value - self.usual

    @property
    def share(self) -> float:
        return self.change / self.whole.change

    @property
    def strength(self) -> float:
        own, total = self._relative_changes
        if self.weight > 0.999 or total < _FLOOR / 10 - 1:
            return 0.0
        floor = _FLOOR * min(1 + total, 1)
        inside = max(1 + own / self.weight, floor) if self.weight else 1
        outside = max(1 + (total - own) / (1 - self.weight), floor)
        return math.log(1 + total) - self.weight * math.log(inside) - (1 - self.weight) * math.log(outside)

    @property
    def rank(self) -> float:
        # Among equals, the simpler one wins even where there is no noise.
        return self.scale * (self.strength * (1 - 0.02 * self.penalty) - self.noise * self.penalty)

    def stands_out(self, is_odd: bool) -> bool:
        """`is_odd` says whether the total is. If it is not, a segment needs much more evidence."""
        is_concentrated = (
            self.share * (1 - self.weight) >= _MIN_CONCENTRATION * (1 - self.share) * self.weight
        )
        evidence = _MIN_EVIDENCE if is_odd and self.share >= _MAIN_SHARE else _MIN_OTHER_EVIDENCE
        tries = self.member_count * max(self.dimension_count / _FEW_DIMENSIONS, 1)
        chance = self.noise * (2 * math.log(tries) + evidence)
        return (
            _MIN_SHARE <= self.share <= _MAX_SHARE
            and is_concentrated
            and 2 * self.strength > max(chance, 1e-9)
        )

    @property
    def _relative_changes(self) -> tuple[float, float]:
        # With both signs a ratio means nothing, so any change counts as growth.
        scale = self.size if self.size > 0 else math.copysign(self.size, self.whole.change)
        return self.change / scale, self.whole.change / scale


def ranked(segments: Iterable[Segment]) -> list[Segment]:
    """Sort segments, the best first. That is a store if it has nearly all the change of the best city."""
    ordered = sorted(segments, key=lambda segment: (-round(segment.rank, 9), -segment.member_count))
    for child in list(ordered[1:]):
        best, grouping = ordered[0], child.whole.figure.grouping
        is_below = grouping and child.whole is best.whole and grouping.is_below(child.where, best.where)
        if is_below and _holds_change_of(child, best):
            ordered.sort(key=lambda segment: segment is not child)
    return ordered


def _holds_change_of(child: Segment, parent: Segment) -> bool:
    if child.share < parent.share * _NEARLY_ALL or child.weight > parent.weight + 1e-9:
        return False
    if child.change <= 0 or child.usual <= 0:
        return True
    # A large store has most of its area's change even if every store there grew alike.
    others = (parent.value - child.value) / (max(parent.usual - child.usual, 0) + child.usual * _FLOOR)
    return others < max(_MIN_SIBLING_RATIO, math.sqrt(child.value / child.usual))


def dimensions_of(figure: Figure) -> list[Dimension]:
    """Return what the figure can be split by: its table's groups, or else the columns that may be codes."""
    source, where = figure.source, figure.filter.where
    skipped = {
        *source.sensitive,
        *source.period_columns.names,
        source.partition_column,
        figure.column,
        *where,
    }
    if grouping := figure.grouping:
        fixed = {name for ids in grouping.ids.values() for name in ids if name in where}
        by_group = {
            group: tuple(name for name in grouping.member_columns(group) if name not in where)
            for group, ids in grouping.ids.items()
            if fixed < set(ids)
        }
        return [
            Dimension(columns, group)
            for group, columns in by_group.items()
            if columns and skipped.isdisjoint(columns)
        ]
    kinds = (pa.types.is_string, pa.types.is_integer, pa.types.is_boolean)
    columns = (
        c for c in figure.table.columns if c.name not in skipped and any(test(c.type) for test in kinds)
    )
    # An amount that has changed would name itself as the segment.
    roles = chosen_roles(source)
    return [Dimension((c.name,)) for c in columns if (roles.get(c.name) or role_of_name(c.name)) != "measure"]


def find_segments(whole: Measured, tried: Collection[str], leader: Segment | None) -> list[Segment]:
    """Return the members that moved most. `tried` has the columns that tables downstream were split by.

    `leader` is the best of their segments. It takes one scan, and one more for pairs.
    """
    figure = whole.figure
    dimensions = dimensions_of(figure)[:MAX_DIMENSIONS]
    is_new = {d.columns: not set(map(str.lower, d.columns)) <= set(tried) for d in dimensions}
    samples = [figure.samples[0], *whole.peers]
    overlap = sum(map(len, samples)) > len({partition for sample in samples for partition in sample})
    if not (any(is_new.values()) and figure.is_additive and whole.change and whole.peers) or overlap:
        return []
    singles = sorted(_scan(whole, dimensions), key=lambda segment: -segment.strength)
    segments = [
        replace(segment, penalty=max(math.log(segment.member_count) - 2, 0.1) if tried else 0.0)
        for segment in singles
        if is_new[tuple(segment.where)]
    ]
    best = list(dict.fromkeys(tuple(segment.where) for segment in singles if segment.share >= _MIN_SHARE))
    pairs = [Dimension(a + b) for a, b in combinations(best[:_MAX_PAIRED], 2)]
    if pairs and not figure.grouping:
        segments += (replace(pair, penalty=math.log(pair.member_count) + 1) for pair in _scan(whole, pairs))
    count = len({tuple(segment.where) for segment in singles})
    segments = [replace(segment, dimension_count=count) for segment in segments]
    if leader and (same := next((s for s in singles if s.where == leader.where and s.strength > 0), None)):
        return [replace(s, scale=leader.scale * leader.strength / same.strength) for s in segments]
    return segments


def in_rollup(rollup: Measured, task: RollupConfig, segments: Sequence[Segment]) -> list[Segment]:
    """Measure segments of a rollup's source in the rollup's own units, by running its SQL on just their rows.

    A source's column may count differently, as a fee does that is repeated on each line of its order.
    """
    figure, source = rollup.figure, segments[0].table
    name, partitions = str(figure.column), figure.partitions
    if name not in task.terms or len(partitions) > (task.batch or len(partitions)):
        return list(segments)
    if source.name not in table_names(lines := task.with_terms(task.lines(partitions))):
        return list(segments)
    members = {column: value for column, value in figure.filter.where.items() if column != task.group_column}
    where = exp.and_(exp.true(), *matching(figure.table, members))
    label = task.period_columns.label

    def figures_of(number: int, segment: Segment) -> exp.Query:
        rows = build.select(
            build.columns(source.names), source.name, exp.and_(*matching(source, segment.where))
        )
        outputs = map(
            build.named, (build.literal(number), label, task.of_lines(name)), ("n", "label", "amount")
        )
        return build.select(outputs, apply_overlays(lines, {source.name: Overlay(rows)}), where, [label])

    if figure.filter.keys or not members.keys() <= set(task.group_columns(*task.groups)):
        return list(segments)
    rows = figure.source.fetch(build.union_all(figures_of(*pair) for pair in enumerate(segments))).to_pylist()
    results = []
    for number, segment in enumerate(segments):
        values = {row["label"]: float(row["amount"] or 0) for row in rows if row["n"] == number}
        part = Measured(figure, {label: values.get(label, 0.0) for label in rollup.by_partition})
        results.append(replace(segment, whole=rollup, value=part.value, usual=part.usual, scale=1.0))
        if segment.size > 0 and rollup.usual > 0 and rollup.value >= 0:
            results[-1] = replace(results[-1], size=rollup.usual, weight=max(part.usual, 0) / rollup.usual)
    return results


def member_names(segments: Sequence[Segment]) -> dict[str | None, str]:
    """Return the names of these members of one level of a rollup, by their ids."""
    figure, [column, *others] = segments[0].whole.figure, segments[0].where
    name = figure.grouping.names.get(column) if figure.grouping and not others else None
    if not name or figure.table.column(name).name in figure.source.sensitive:
        return {}
    member, ids = as_text(figure.table, column), filter(None, (segment.where[column] for segment in segments))
    outputs = [build.named(member, "member"), build.named(exp.Max(this=as_text(figure.table, name)), "title")]
    query = (
        figure.select(outputs, in_group=False).where(build.is_in(member.copy(), ids)).group_by(member.copy())
    )
    return {row["member"]: row["title"] for row in figure.source.fetch(query).to_pylist() if row["title"]}


def _scan(whole: Measured, dimensions: Sequence[Dimension]) -> Iterator[Segment]:
    samples, peers = [whole.figure.samples[0], *whole.peers], len(whole.peers)
    figure = replace(whole.figure, samples=samples)
    label = figure.source.partition_label
    numbers = [
        exp.If(this=build.is_in(label.copy(), s), true=build.literal(n)) for n, s in enumerate(samples)
    ]
    outputs = {
        "sample_number": exp.Case(ifs=numbers),
        "measured": figure.measured_value,
        "cell_list": exp.Array(expressions=[_cell(figure, *pair) for pair in enumerate(dimensions)]),
    }
    values = {
        "total": figure.total(build.column("measured")),
        "peers": peers,
        "direction": 1 if whole.change > 0 else -1,
        "max_members": _MAX_MEMBERS,
    }
    rows = figure.select(map(build.named, outputs.values(), outputs), in_group=False)
    query = packaged_query(__file__, "segments").bind(values, {"input_rows": rows})
    for row in sorted(figure.source.fetch(query).to_pylist(), key=lambda row: row["cell"]):
        dimension = dimensions[int(row["cell"][:3])]
        where = dict(zip(dimension.columns, _members(row["cell"][3:], len(dimension.columns)), strict=True))
        is_whole = all(len(member or "") <= _MAX_LENGTH for member in where.values())
        if is_whole and (dimension.group or _has_few_values(figure.table, dimension, row, len(samples))):
            yield _segment(whole, where, row)


def _has_few_values(table: Table, dimension: Dimension, row: Mapping[str, Any], samples: int) -> bool:
    [name, *others] = dimension.columns
    may_be_amount = pa.types.is_integer(table.column(name).type) and not name.lower().endswith(_CODE_ENDINGS)
    if may_be_amount and not others and row["member_count"] > _MAX_NUMBERS:
        return False
    # A column with one value in each partition only names the partition.
    return bool(
        row["cell_count"] > samples
        and (others or row["recurring_count"] >= row["member_count"] * _MIN_RECURRING)
    )


def _segment(whole: Measured, where: Where, row: Mapping[str, Any]) -> Segment:
    size, peers = whole.usual, len(whole.peers)
    if size > 0 and whole.value >= 0 and row["negative_size"] < size * _FLOOR:
        weight = max(row["usual"], 0) / size
    else:
        # Where the figure is usually zero, a segment's size is its number of rows.
        extra = abs(whole.change) / 100
        size = -(row["total_size"] + extra)
        weight = (row["usual_size"] + extra * row["row_count"] / row["total_rows"]) / -size
    noise = 0.0
    if peers > 1 and row["total_size"]:
        noise = max(row["total_variance"], 0) * (peers + 1) / (peers - 1) / row["total_size"] / abs(size)
    return Segment(
        whole,
        whole.figure.table,
        where,
        row["amount"],
        row["usual"],
        weight,
        size,
        noise,
        row["member_count"],
    )


def _cell(figure: Figure, number: int, dimension: Dimension) -> exp.Expr:
    """Return a row's member as one text: '' for NULL, or = and the value. All but the last have a length."""
    parts = [build.literal(f"{number:03}")]
    for name in dimension.columns:
        text = exp.func(
            "substring", as_text(figure.table, name), build.literal(1), build.literal(_MAX_LENGTH + 1)
        )
        is_null = build.column(name).is_(exp.null())
        member = build.when(is_null, build.literal(""), exp.Concat(expressions=[build.literal("="), text]))
        if name != dimension.columns[-1]:
            parts += [build.text(build.call("length", member)), build.literal(":")]
        parts.append(member)
    cell = exp.Concat(expressions=parts)
    if figure.grouping:
        return build.when(matching(figure.table, {figure.grouping.column: dimension.group})[0], cell)
    return cell


def _members(text: str, count: int) -> Iterator[str | None]:
    for remaining in reversed(range(count)):
        member = text
        if remaining:
            length, _, text = text.partition(":")
            member, text = text[: int(length)], text[int(length) :]
        yield member[1:] if member else None
