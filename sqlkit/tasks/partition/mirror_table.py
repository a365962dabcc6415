"""A task's `source` or `copy_to`: a table shaped like its target, which older jobs read or write."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.engines import Engine, MissingError
from sqlkit.errors import RefusedError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import SqlFile, packaged_query
from sqlkit.sql.periods import Period
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Table
from sqlkit.staging.changes import Change
from sqlkit.staging.fingerprint import partition_fingerprints
from sqlkit.staging.mapped_writes import written_table
from sqlkit.staging.stage import Staging
from sqlkit.tasks.base import Task
from sqlkit.tasks.hooks import Fingerprints, FreshnessRules

_PARTITIONS_PARAMETER = exp.Parameter(this=exp.Var(this="partitions"))
_COUNTS = ("added", "changed", "removed")


@dataclass(frozen=True)
class MirrorTable:
    """Reads or fills such a table for `PartitionTask`. It may have no partitions, so `day` dates its rows."""

    name: str
    target: Table
    period: Period
    day: str

    def select(self, origin: str) -> SqlFile:
        """Return a SELECT of its rows by date. Exact copies, left by an old job's rerun, count once."""
        [column] = self.target.partition_by
        columns = build.columns(name for name in self.target.names if name != column)
        is_requested = exp.In(this=self._partition, expressions=[_PARTITIONS_PARAMETER.copy()])
        query = build.select(
            [*columns, build.named(self._partition, column)], self.name, is_requested
        ).distinct()
        return SqlFile(origin, "", {}, query)

    def missing_key_check(self, key: Sequence[str], origin: str) -> Check:
        required = build.columns(dict.fromkeys([*key, self.day]))
        blank = (exp.func("coalesce", exp.func("trim", build.text(c)), build.literal("")) for c in required)
        outputs = [*required, build.named(self._partition, self.target.partition_by[0])]
        query = build.select(outputs, self.name, exp.or_(*(text.eq(build.literal("")) for text in blank)))
        message = "Rows of the source with no key or no date: {count}."
        return Check("missing_key", "block", message, SqlFile(origin, message, {}, query))

    def stage_copy(
        self, staging: Staging, partitions: Sequence[str], new: build.Source, key: Sequence[str]
    ) -> Change:
        """Stage the replacement of its rows for these partitions with the target's new rows."""
        table = self.table(staging.project, staging.engine)
        staging.engine.prepare(written_table(staging.engine, staging.project.mapping(table)), written=True)
        if table.partition_by:
            slice = Slice.of_partitions(table.partition_by[0], partitions)
        else:
            day, is_requested = [build.column(self.day)], build.is_in(self._partition, partitions)
            days = build.union_all(build.select(day, rows, is_requested) for rows in (table.name, new))
            slice = Slice((self.day,), keys=staging.stage("days", build.select(day, days).distinct()))
        rows = staging.stage(
            "copy", build.select([build.typed(build.column(c.name), c) for c in table.columns], new)
        )
        change = staging.prepare_change(table, slice, rows, list(filter(table.find, key)), copy=True)
        sides = {"old_rows": staging.old_rows(table, change), "new_rows": rows}
        staging.check(
            [Check.read(packaged_query(__file__, "lost_from_copy"))],
            {"day": build.column(self.day)},
            sides,
            None,
            None,
        )
        if change.differs:
            added, changed, removed = (sum(getattr(d, n) for d in change.diffs) for n in _COUNTS)
            counts = f"{added:,} added, {changed:,} changed, {removed:,} removed"
            staging.notes.append(f"Its copy, {change.table.short_name}: {counts}.")
        return change

    def differing_partitions(self, project: Project, engine: Engine, partitions: Sequence[str]) -> set[str]:
        """Return the partitions whose rows differ between this table and the target."""
        table, [by] = self.table(project, engine), self.target.partition_by
        in_both = {c.name.lower() for c in project.mapping(self.target).present} - {by.lower()}
        columns = [column for column in project.mapping(table).present if column.name.lower() in in_both]
        shape = Table(table.name, tuple(columns), partition_by=(by,))

        def rows(side: Table) -> tuple[Table, exp.Query]:
            label = build.text(build.column(side.partition_by[0])) if table.partition_by else self._partition
            outputs = [*(build.typed(build.column(c.name), c) for c in columns), build.named(label, by)]
            return shape, project.resolve(build.select(outputs, side.name, build.is_in(label, partitions)))

        ours, theirs = partition_fingerprints(engine, [rows(self.target), rows(table)])
        return {partition for partition in partitions if ours.get(partition) != theirs.get(partition)}

    @property
    def _partition(self) -> exp.Expr:
        return build.format_day(build.text(build.column(self.day)), self.period)

    def table(self, project: Project, engine: Engine) -> Table:
        table = project.tables.get(self.name) or engine.describe(self.name)
        if extra := [name for name in table.names if not self.target.find(name)]:
            raise RefusedError(
                f"A write would blank {', '.join(extra)} of {table.short_name}, which the target lacks. "
                "Define the table in tables/ without them, and list them under keep in its mapping."
            )
        if self.name in project.tables:
            return table
        columns = tuple(self.target.column(name) for name in table.names)
        by = self.target.partition_by if table.partition_by else ()
        return replace(self.target, name=self.name, columns=columns, partition_by=by)


class CopyFreshness(FreshnessRules):
    """A partition is also stale if a run would write it to the task's `copy_to` table again."""

    def __init__(self, task: Task, mirror: MirrorTable, tables: Fingerprints) -> None:
        self._task, self._mirror, self._tables = task, mirror, tables

    def stale_reasons(self, done: Sequence[str]) -> dict[str, str]:
        if not done:
            return {}
        task, project, engine = self._task, self._task.project, self._tables.engine
        try:
            copy = project.stored(self._mirror.table(project, engine))
            engine.prepare(copy)
        except (MissingError, RefusedError) as error:
            return dict.fromkeys(done, str(error))

        def compare(partitions: Collection[str]) -> dict[str, str]:
            differing = self._mirror.differing_partitions(project, engine, sorted(partitions))
            return {p: f"Its copy, {copy.short_name}, has other rows." * (p in differing) for p in partitions}

        ours, theirs = self._tables.fingerprints(
            [(task.stored_target, done), (copy, done if copy.partition_by else [""])]
        )
        stamps = {p: f"{ours.get(p)} {theirs.get(p if copy.partition_by else '')}" for p in done}
        reasons = self._tables.cached(copy.name, ("copy", task.recipe), stamps, compare)
        return {partition: reason for partition, reason in reasons.items() if reason}
