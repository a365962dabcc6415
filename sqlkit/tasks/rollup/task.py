"""Build a rollup's rows, and compare them with the stored ones."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff
from sqlkit.staging.stage import Staging
from sqlkit.tasks.rollup.aggregate import summed
from sqlkit.tasks.rollup.config import Level, RollupConfig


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
