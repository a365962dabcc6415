"""Sum up a run's steps for the commands and the pages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from msgspec import structs

from sqlkit.checks.check import CheckResult, merge_results
from sqlkit.runs.records import FileChange, Run, Step
from sqlkit.sql.tables import SENSITIVE, Table, short_name
from sqlkit.staging.changes import Change
from sqlkit.staging.diff import Diff, TotalPair
from sqlkit.staging.totals import SUM

ROWS = "rows"
REPLAYED = "replayed"
_COUNTS = ("before", "after", "added", "changed", "removed")
COMPARISON_COLUMNS = ("partition", "group", "measure", "production", "shadow", "difference", "basis")


@dataclass(frozen=True)
class PartitionReport:
    partition: str
    status: str
    reason: str
    diff: Diff | None
    """None where nothing differs. For a zipper it counts the day's change rows."""


@dataclass(frozen=True)
class ComparisonRow:
    """One measure of one partition and group, in production and in a shadow."""

    partition: str
    group: str
    measure: str
    production: Decimal | None
    shadow: Decimal | None
    basis: str = ""
    """What the figures are, if they are not the measure's own total. See `Rule.basis`."""

    @property
    def differs(self) -> bool:
        return self.production != self.shadow

    @property
    def difference(self) -> Decimal | None:
        return difference(self.production, self.shadow)

    @property
    def change(self) -> str:
        return relative_change(self.production, self.shadow)


@dataclass(frozen=True)
class Report:
    """A run with its steps, and the outcomes, findings and totals that they add up to.

    `Workspace.report` builds it from the ledger. A script's run may write several tables: `changes`,
    `totals`, `key` and `table` are then those of the first, and `by_table` gives a report on each.
    """

    run: Run
    steps: list[Step]
    parts: Sequence["Report"] = ()
    """The runs of a backfill, in order."""

    @property
    def by_date(self) -> bool:
        """Whether `partitions` are a script's business dates, and not the partitions that it wrote."""
        return any(step.by_date for step in self.steps)

    @property
    def by_table(self) -> dict[str, "Report"]:
        """The run as if it had written only one table, for each table that it changes or shadows."""
        if not self.by_date:
            return {self.run.short_target: self} if self.changes else {}
        return {short_name(table): self._limited_to(table) for table in self._tables}

    @property
    def written_partitions(self) -> list[Diff]:
        """The differences in the partitions as `table` stores them."""
        return [diff for change in self.changes for diff in change.diffs if diff.differs]

    @property
    def partitions(self) -> list[PartitionReport]:
        reports = []
        for step in self.steps:
            if step.by_date:
                reports += self._dates(step)
                continue
            # Reversed, so that the diff of the run's own target takes precedence.
            diffs = {
                d.partition: d for change in reversed(step.changes + step.withheld) for d in change.diffs
            }
            diffs = diffs or {diff.partition: diff for diff in step.compared}
            reports += [
                PartitionReport(o.partition, o.status, o.reason, diffs.get(o.partition))
                for o in step.outcomes
            ]
        return reports

    @property
    def findings(self) -> list[CheckResult]:
        """The result of every check, the failed ones first."""
        merged = merge_results([finding for step in self.steps for finding in step.findings])
        return sorted(merged, key=lambda finding: (not finding.count, finding.severity))

    @property
    def allows_shrink(self) -> bool:
        return self.run.action == "shadow" or self.run.options.allow_shrink

    @property
    def needs_allow_shrink(self) -> bool:
        findings = (finding for report in (self, *self.parts) for finding in report.findings)
        return not self.allows_shrink and any(f.count and f.severity == "shrink" for f in findings)

    @property
    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for step in self.steps for note in step.notes))
        diffs = [diff for change in self.changes for diff in change.diffs]
        if len(diffs) + sum(len(step.unwritten) for step in self.steps) > 1 and diffs:
            notes += [
                f"{name} has no total over several partitions, since the table lacks its `weight` column."
                for name, rule in diffs[0].rules.items()
                if rule.lacks_weight
            ]
        return notes

    @property
    def files(self) -> list[FileChange]:
        return [file for step in self._effective_steps for file in step.files]

    @property
    def totals(self) -> dict[str, TotalPair]:
        """Each measure's total before and after, over all of the run's partitions. Empty if none changes.

        A figure that is not the measure's own total has another name, as in "buyers, mean per partition".
        """
        if not (diffs := [diff for change in self.changes for diff in change.diffs if diff.totals]):
            return {}
        for step in self.steps:
            diffs += step.unwritten
            if sums := {name: (v, v) for name, v in step.untouched.items() if name in diffs[0].totals}:
                diffs.append(Diff("", totals=dict(sums)))
        return {with_basis(name, basis): pair for name, pair, basis in _combine(diffs)}

    def comparison(self, by_partition: bool = True) -> list[ComparisonRow]:
        """Return a shadow's row counts and totals beside production's, for each group."""
        parts: dict[tuple[str, str], list[Diff]] = {}
        for diff in (diff for step in self.steps if step.state == "shadow" for diff in step.compared):
            parts.setdefault((diff.partition if by_partition else "", diff.group), []).append(diff)
        rows = []
        for key, diffs in parts.items():
            counts = Decimal(sum(d.before for d in diffs)), Decimal(sum(d.after for d in diffs))
            rows.append(ComparisonRow(*key, ROWS, *counts))
            rows += [ComparisonRow(*key, name, *pair, basis) for name, pair, basis in _combine(diffs)]
        return rows

    @property
    def key(self) -> list[str]:
        """The columns by which old and new rows are paired, if the table has a key."""
        keys = (
            [c.our_names.get(name, name) for name in (*(() if c.moves_rows else c.partition_by), *c.key)]
            for c in self.changes
            if c.key
        )
        return next(keys, [])

    @property
    def table(self) -> Table:
        """The columns of the kept rows, under their names in tables/."""
        first = self.changes[0]
        columns = (replace(c, name=first.our_names.get(c.name, c.name)) for c in first.table.columns)
        table = Table(first.name if self.by_date else self.run.target, tuple(columns))
        sensitive = {name for step in self.steps for name in step.sensitive if table.find(name)}
        return replace(table, properties={SENSITIVE: ",".join(sorted(sensitive))}) if sensitive else table

    @property
    def has_rows(self) -> bool:
        """Whether the old and new rows are still kept."""
        return bool(self.changes) and self.run.keeps_rows

    @property
    def _effective_steps(self) -> list[Step]:
        return [step for step in self.steps if step.state in ("staged", "published", "shadow")]

    @property
    def changes(self) -> list[Change]:
        """The changes to the target's own rows that are, or would be, published."""
        changes = [change for step in self._effective_steps for change in step.changes if change.is_user_data]
        shown = self._tables[:1] if self.by_date else None
        return [change for change in changes if shown is None or change.name in shown]

    @property
    def _tables(self) -> list[str]:
        names = {change.name for step in self._effective_steps for change in step.changes}
        return [table for table in self.run.targets if table in names] + sorted(names - {*self.run.targets})

    def _dates(self, step: Step) -> list[PartitionReport]:
        """Return a script's dates, each with its differences summed over the tables."""
        diffs: dict[str, list[Diff]] = {}
        for diff in step.compared:
            diffs.setdefault(diff.partition, []).append(diff)
        sums = {date: _add_counts(date, parts) for date, parts in diffs.items()}
        options = self.run.options

        def is_replayed(date: str) -> bool:
            if options.partitions is not None:
                return date not in options.partitions
            return self.run.action == "run" and date > options.last

        def reason(date: str, status: str) -> str:
            is_overwritten = status == "changed" and date not in sums
            return "; ".join([REPLAYED] * is_replayed(date) + ["counted under a later date"] * is_overwritten)

        return [
            PartitionReport(
                o.partition, o.status, o.reason or reason(o.partition, o.status), sums.get(o.partition)
            )
            for o in step.outcomes
        ]

    def _limited_to(self, table: str) -> "Report":
        steps = [
            structs.replace(
                step,
                changes=[change for change in step.changes if change.name == table],
                # A shadow's groups are its tables.
                compared=[
                    structs.replace(d, group="") for d in step.compared if d.group == short_name(table)
                ],
            )
            for step in self.steps
        ]
        total = _add_counts("", Report(self.run, steps).written_partitions)
        counts = {name: getattr(total, name) for name in _COUNTS[2:]}
        return Report(structs.replace(self.run, target=table, other_targets=[], **counts), steps)


def _add_counts(partition: str, diffs: Sequence[Diff]) -> Diff:
    total = Diff(partition)
    for name in _COUNTS:
        setattr(total, name, sum(getattr(diff, name) for diff in diffs))
    return total


def with_basis(name: str, basis: str) -> str:
    return f"{name}, {basis}" if basis else name


def difference(before: Decimal | None, after: Decimal | None) -> Decimal | None:
    return None if before is None or after is None else after - before


def relative_change(before: Decimal | None, after: Decimal | None) -> str:
    amount = difference(before, after)
    return f"{amount / abs(before):+.2%}" if before and amount else ""


def format_total(total: Decimal | None, sign: str = "") -> str:
    return "–" if total is None else f"{total:{sign},f}"


def _combine(diffs: Sequence[Diff]) -> Iterator[tuple[str, TotalPair, str]]:
    """Yield each measure that has a total over these partitions, with its `Rule.basis`."""
    rules = {name: rule for diff in diffs for name, rule in diff.rules.items()}
    # A partition that has no rows on one side is not among those that a mean is taken over.
    sides = [
        [
            {name: pair[side] for name, pair in diff.totals.items()}
            for diff in diffs
            if not rules or (diff.before, diff.after)[side]
        ]
        for side in (0, 1)
    ]
    names = dict.fromkeys(name for diff in diffs for name in diff.totals)
    for name in names:
        rule = rules.get(name, SUM).limited_to(names)
        if len(diffs) == 1 or not rule.lacks_weight:
            totals = (rule.combine(name, rows) for rows in sides)
            before, after = (None if total is None else Decimal(total) for total in totals)
            yield name, (before, after), rule.basis(len(diffs))
