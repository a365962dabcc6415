"""Build a rollup's rows, and compare them with the stored ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff
from sqlkit.staging.stage import Staging
from sqlkit.tasks.rollup.config import Level, RollupConfig

_ORDER, _MEMBER, _BITS = "sqlkit_counted", "sqlkit_member", "sqlkit_bits"
_MOST_BITS = 63


class RollupTask(RollupConfig):
    """Sums the lines of select.sql once per group. `SelectTask` does the staging, and calls these methods."""

    def _target_rows(self, staging: Staging, inputs: exp.Query, partitions: Sequence[str]) -> exp.Query:
        return summed(self, staging, self.with_terms(inputs))

    def _compared(self, staging: Staging, change: Change) -> list[Diff]:
        group = exp.Coalesce(this=build.column(self.group_column), expressions=[build.literal("(none)")])
        return staging.compare(change, {name: build.column(name) for name in self.measures}, group)

    def _check_rebuild(self, staging: Staging, old: build.Source, new: str) -> None:
        if nested := {name: levels for name, levels in self.groups.items() if len(levels) > 1}:
            sides = {"old_members": self._members(old, nested), "new_members": self._members(new, nested)}
            staging.check([Check.read(packaged_query(__file__, "moved_members"))], {}, sides, None, None)

    def _members(self, rows: build.Source, groups: dict[str, list[Level]]) -> exp.Query:
        """Each member of these groups that has one place in a partition, with the ids above it."""

        def by_group(value_of: Callable[[list[Level]], exp.Expr]) -> exp.Expr:
            return exp.Case(
                ifs=[exp.If(this=group.eq(build.literal(n)), true=value_of(ls)) for n, ls in groups.items()]
            )

        def path(levels: list[Level]) -> exp.Expr:
            ids = (
                exp.func("coalesce", build.text(build.column(each.id)), build.literal("(none)"))
                for each in levels
            )
            parts = [part for each in ids for part in (build.literal(" / "), each)][1:]
            return exp.Concat(expressions=parts) if len(parts) > 1 else parts[0]

        group = build.column(self.group_column)
        by = {
            "label": build.column(str(self.partition_column)),
            "member_group": group,
            "member": by_group(lambda levels: build.text(build.column(levels[-1].id))),
        }
        placed = [
            *map(build.named, by.values(), by),
            build.named(by_group(lambda ls: path(ls[:-1])), "parents"),
        ]
        names, parents = build.columns(by), exp.Max(this=build.column("parents"))
        query = build.select(
            [*names, build.named(parents, "parents")], build.select(placed, rows), group_by=names
        )
        return query.having(build.count().eq(1))


def summed(task: RollupConfig, staging: Staging, lines: exp.Query) -> exp.Query:
    """`lines` have their terms, as `RollupConfig.with_terms` gives them."""
    if staging.engine.embedded and len(task.counts) <= _MOST_BITS:
        return build.union_all(_from_finest_groups(task, staging, lines))
    return in_one_scan(task, lines)


def in_one_scan(task: RollupConfig, lines: exp.Query) -> exp.Query:
    """For a cluster, where each scan is a job."""
    groups, group = list(task.groups), build.column("sqlkit_group")
    lines = packaged_query(__file__, "lines_by_group").bind({"groups": groups}, {"input_rows": lines})
    day = str(task.partition_column)
    members: dict[str, exp.Expr] = {day: build.column(day), task.group_column: group}
    for name in task.group_columns(*groups):
        users = [each for each in groups if name in task.group_columns(each)]
        members[name] = build.when(build.is_in(group.copy(), users), build.column(name))
    orders = {_ORDER: build.column(task.counted[0])} if task.counted else {}
    terms = build.select([build.named(v, n) for n, v in {**members, **orders, **task.terms}.items()], lines)
    folds = [
        build.named((exp.Max if n in task.counts else exp.Sum)(this=build.column(n)), n) for n in task.terms
    ]
    by = build.columns(members)
    folded = build.select([*by, *folds], terms, group_by=[*by, *build.columns(orders)])
    outputs: dict[str, exp.Expr] = {name: build.column(name) for name in members}
    outputs |= {name: exp.Sum(this=build.column(name)) for name in task.terms}
    return build.select(_typed(task, outputs), folded, group_by=by)


def _from_finest_groups(task: RollupConfig, staging: Staging, lines: exp.Query) -> list[exp.Query]:
    """Only the groups that no other divides further read the lines. The others are made from those."""
    columns = {name: [str(task.partition_column), *task.group_columns(name)] for name in task.groups}
    finest: dict[str, _Finest] = {}
    queries = []
    for name in sorted(columns, key=lambda name: -len(columns[name])):
        finer = next((each for each in finest if set(columns[name]) <= set(columns[each])), name)
        if finer == name:
            finest[name] = _Finest(task, staging, lines, columns[name])
        queries.append(finest[finer].rows_of(name, columns[name]))
    return queries


class _Finest:
    """One group's sums by member, and for each member and order a bit per count.

    A member is known by its hash there, as a row is in a diff: grouping by its texts takes thrice as long.
    """

    def __init__(self, task: RollupConfig, staging: Staging, lines: exp.Query, columns: list[str]) -> None:
        self._task, self._columns = task, columns
        self._summed = [name for name in task.terms if name not in task.counts]

        def stage(outputs: list[exp.Expr], by: list[exp.Expr]) -> str:
            query = build.select(outputs, lines, group_by=by)
            return staging.stage(f"sums{len(staging.created)}", query, task.file.origin, scratch=True)

        by = build.columns(columns)
        sums = [build.named(exp.Sum(this=task.terms[name].copy()), name) for name in self._summed]
        self._sums = stage([*by, *sums], by)
        if task.counts:
            bits: list[exp.Expr] = [
                build.when(task.terms[name].eq(1), build.literal(1 << bit), build.literal(0))
                for bit, name in enumerate(task.counts)
            ]
            either = reduce(lambda left, right: exp.BitwiseOr(this=left, expression=right), bits)
            pair = [_hash(columns), build.column(task.counted[0])]
            self._orders = stage([*map(build.named, pair, (_MEMBER, _ORDER)), _any_bits(either)], pair)

    def rows_of(self, group: str, columns: list[str]) -> exp.Query:
        by = build.columns(columns)
        sums = [build.named(exp.Sum(this=build.column(name)), name) for name in self._summed]
        members = build.select([*by, *sums], self._sums, group_by=by)
        outputs: dict[str, exp.Expr] = {name: build.column(name) for name in (*columns, *self._task.terms)}
        outputs[self._task.group_column] = build.literal(group)
        rows = build.select(_typed(self._task, outputs), members)
        if not self._task.counts:
            return rows
        return rows.join(build.relation(self._counts(columns), "c"), _hash(columns).eq(build.column(_MEMBER)))

    def _counts(self, columns: list[str]) -> exp.Query:
        member, bits = build.columns([_MEMBER, _BITS])
        orders: build.Source = self._orders
        if columns != self._columns:
            hashes = map(build.named, (_hash(self._columns), _hash(columns)), ("finer", "coarser"))
            finer, coarser = build.columns(["finer", "coarser"])
            orders = build.select(
                [build.named(coarser, _MEMBER), _any_bits(bits)],
                orders,
                group_by=[coarser, build.column(_ORDER)],
            ).join(build.relation(build.select(hashes, self._sums), "m"), member.eq(finer))
        # Few combinations of bits occur, so counting those first spares most of the work per count.
        combined = build.select([member, bits, build.named(build.count(), "n")], orders, None, [member, bits])
        is_set = (
            exp.BitwiseAnd(this=bits.copy(), expression=build.literal(1 << n)) > 0 for n in range(_MOST_BITS)
        )
        counts = [
            build.named(exp.Sum(this=build.when(test, build.column("n"))), name)
            for name, test in zip(self._task.counts, is_set, strict=False)
        ]
        return build.select([member, *counts], combined, group_by=[member])


def _hash(columns: list[str]) -> exp.Expr:
    return build.call("hash", *build.columns(columns))


def _any_bits(bits: exp.Expr) -> exp.Expr:
    return build.named(build.call("bit_or", bits), _BITS)


def _typed(task: RollupConfig, outputs: Mapping[str, exp.Expr]) -> list[exp.Expr]:
    zeroed: dict[str, exp.Expr] = {}
    for name in task.terms:
        total = zeroed[name] = exp.Coalesce(this=outputs[name], expressions=[build.literal(0)])
        if name not in task.counts and pa.types.is_integer(task.target.column(name).type):
            # Hive cuts a fraction off, where other engines round.
            zeroed[name] = total - total % 1
    return [build.typed({**outputs, **zeroed}.get(c.name, exp.null()), c) for c in task.target.columns]
