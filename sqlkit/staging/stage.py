"""The tools with which a task or a load stages one step."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlkit.checks.check import Check, CheckResult
from sqlkit.checks.evaluation import evaluate
from sqlkit.engines import Engine, Replacement
from sqlkit.engines.external_tables import landing_reader
from sqlkit.errors import EngineError, located
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.analysis.sources import partition_filter, table_names, table_references
from sqlkit.sql.files.sql_file import SqlFile, packaged_query
from sqlkit.sql.parsing.user_sql import as_user_sql, parse_user_expression, parse_user_query
from sqlkit.sql.rewriting import conversions
from sqlkit.sql.rewriting.mapping import TableMapping
from sqlkit.sql.slices import Partition, Slice, partition_label
from sqlkit.sql.tables import Table, full_name
from sqlkit.staging.changes import Change, Outcome, TrackedSource, ViewChange
from sqlkit.staging.column_limits import overlong_rows, require_same_parts
from sqlkit.staging.diff import Diff, compare, noise_only
from sqlkit.staging.fingerprint import fingerprints
from sqlkit.staging.mapped_writes import MappedWriter

_VIEW = "view:"


@dataclass
class StagingResult:
    partitions: Sequence[str]
    changes: list[Change] = field(default_factory=list)
    divisible: bool = False
    """Partitions that pass may be published without those that do not."""
    known_outcomes: list[Outcome] = field(default_factory=list)
    """Partitions that the task left out of `changes`, and why."""
    compared: list[Diff] = field(default_factory=list)
    """What a shadow or an adoption found, which no write follows."""
    views: list[ViewChange] = field(default_factory=list)


class Staging:
    """Its callers speak of tables as tables/ defines them. The changes that it gives are of stored tables."""

    def __init__(
        self,
        engine: Engine,
        project: Project,
        prefix: str,
        phase: Callable[[str], AbstractContextManager[None]],
        begin: Callable[[], None],
        watching: bool,
        allow_shrink: bool = False,
    ) -> None:
        self.engine, self.project, self.phase = engine, project, phase
        self.begin = begin
        """Keeps the engine until the step ends. Call it after slow local work, so nobody waits for that."""
        self.allow_shrink = allow_shrink
        self._prefix = prefix
        self._watching = watching
        self.created: list[str] = []
        self.findings: list[CheckResult] = []
        self.offenders: dict[str, list[exp.Query]] = {}
        """By the name of a check: its queries, which tell what its rows' columns are made of."""
        self.notes: list[str] = []
        self.sources: dict[tuple[str, str | None], TrackedSource] = {}
        self.reruns: Callable[[Change], set[str]] = lambda change: set()
        """The partitions of a change whose SQL, sources and stored rows are as an earlier run left them."""

    def fetch(self, query: exp.Query) -> pa.Table:
        return self.engine.query(self.project.resolve(query))

    def partitions(self, table: Table) -> list[Partition]:
        """The partitions of a source that exist, in order."""
        return source_partitions(self.engine, self.project, self.project.stored(table))

    def stage(self, label: str, query: exp.Query, origin: str = "", scratch: bool = False) -> str:
        """Store a query's rows in a work table, and give its name. No change may keep a `scratch` one."""
        name = self._name(label)
        with self.phase("stage"), located(origin, only=EngineError):
            self._watch_sources(query)
            (self.engine.stage_scratch if scratch else self.engine.stage)(name, self.project.resolve(query))
        return name

    def upload(self, label: str, rows: pa.Table) -> str:
        name = self._name(label)
        with self.phase("stage"):
            self.engine.upload(name, rows)
        return name

    def check(
        self,
        checks: Iterable[Check],
        values: Mapping[str, object],
        tables: Mapping[str, build.Source],
        partition_column: str | None,
        partitions: Sequence[str] | None,
    ) -> list[CheckResult]:
        found = []
        for check in checks:
            offenders = check.file.bind(values, tables)
            self.offenders.setdefault(check.name, []).append(offenders)
            with self.phase("check"), located(check.file.origin, only=EngineError):
                self._watch_sources(offenders)
                found.append(evaluate(check, offenders, self.fetch, partition_column, partitions))
        self.findings += found
        return found

    def prepare_change(
        self,
        table: Table,
        slice: Slice,
        new: str,
        key: Sequence[str] = (),
        measures: Mapping[str, exp.Expr] | None = None,
        append: bool = False,
        **marks: Any,
    ) -> Change:
        """Keep the slice's present rows, and compare them with those in the work table `new`."""
        mapping = self.project.mapping(table)
        storing = MappedWriter(self.engine, mapping, key)
        table, slice, key = storing.table, self._stored_slice(mapping, slice), mapping.stored_names(key)
        old = self._name(f"old{len(self.created)}")
        with self.phase("keep"):
            self.engine.stage(old, slice.rows(table))
        if append or mapping.reshapes or mapping.extra:
            rows = storing.rows(new, None if append else old)
            rows = build.union_all([slice.rows(table, old), rows]) if append else rows
            new = self.stage(f"stored{len(self.created)}", rows)
            self._tell_losses(mapping, storing, old, new)
        change = Change.of(table, slice, old, new, key, our_names=mapping.our_names, **marks)
        measures = {name: mapping.translate(value) for name, value in (measures or {}).items()}
        by = () if slice.partitions is None else slice.columns
        with self.phase("diff"):
            sides = slice.rows(table, old), slice.rows(table, new)
            change.diffs = compare(self.engine, table, *sides, by, key, measures)
            filled = {diff.partition for diff in change.diffs if diff.before}
            if unfilled := [p for p in slice.partitions or () if partition_label(p) not in filled]:
                existing = set(self.engine.partitions(table))
                change.absent_before = [p for p in unfilled if p not in existing]
        if change.differs:
            self._discount_noise(change)
        if change.differs and not self.engine.embedded:
            self._look_at_target(change)
        return change

    def old_rows(self, table: Table, change: Change) -> build.Source:
        mapping = self.project.mapping(table)
        return mapping.view(change.old) if mapping.reshapes else change.old

    def new_rows(self, table: Table, change: Change) -> build.Source:
        return self.old_rows(table, change.reversed())

    def shadow_change(
        self,
        table: Table,
        slice: Slice,
        production: str,
        shadow: str,
        key: Sequence[str],
        measures: Mapping[str, exp.Expr],
    ) -> Change:
        """Compare two work tables in our own terms, in the columns that production has."""
        mapping = self.project.mapping(table)
        table = replace(table, name=mapping.stored.name, columns=tuple(mapping.present))
        change = Change.of(table, slice, production, shadow, list(filter(table.find, key)))
        change.diffs = self.compare(change, measures)
        self.notes.append(f"Production's rows are in {production}, and the shadow's in {shadow}.")
        return change

    def compare(
        self, change: Change, measures: Mapping[str, exp.Expr], group: exp.Expr | None = None
    ) -> list[Diff]:
        table, slice = change.table, change.slice
        known = {name: value for name, value in measures.items() if table.find(name)}
        sides = slice.rows(table, change.old), slice.rows(table, change.new)
        with self.phase("diff"):
            return compare(self.engine, table, *sides, slice.columns, change.key, known, group)

    def check_casts(
        self, rows: exp.Query, table: Table, partition_column: str | None, partitions: Sequence[str]
    ) -> None:
        """Block the values of `rows` that an engine would quietly lose on their way into `table`."""
        check = built_in_check("unfit_values")
        given, quiet = self._schema(rows), self.engine.casts_quietly
        require_same_parts(given, table)
        if unfit := conversions.lossy_rows(rows, given, table, quiet, check.file.origin):
            self.check([check], {}, {"unfit_rows": unfit}, partition_column, partitions)
        if long := overlong_rows(rows, given, table):
            self.check(
                [built_in_check("overlong_text")], {}, {"long_rows": long}, partition_column, partitions
            )

    def convert(self, rows: exp.Query, table: Table, origin: str) -> exp.Query:
        """`rows`, ready for an engine's own cast to the types of `table`. `check_casts` must come first."""
        return conversions.convert_rows(rows, self._schema(rows), table, origin)

    def track_source(self, table: Table, condition: exp.Expr | None) -> None:
        """In a preview, note what these rows are now, so that a later change is seen."""
        if not self._watching:
            return
        mapping = self.project.mapping(table)
        table = source_table(self.engine, self.project, mapping.stored.name)
        condition = condition and mapping.translate(condition)
        text = condition.sql("hive", identify=True) if condition else None
        if (table.name, text) not in self.sources and (table.name, None) not in self.sources:
            found = source_fingerprint(self.engine, self.project, table, condition)
            self.sources[table.name, text] = TrackedSource(table.name, text, found)

    def _schema(self, rows: exp.Query) -> pa.Schema:
        with self.phase("check"):
            return self.fetch(build.select([exp.Star()], rows).limit(0)).schema

    def _stored_slice(self, mapping: TableMapping, slice: Slice) -> Slice:
        names, keys = tuple(mapping.stored_names(slice.columns)), slice.keys
        if keys and names != slice.columns:
            outputs = map(build.named, build.columns(slice.columns), names)
            keys = self.stage(f"keys{len(self.created)}", build.select(outputs, keys))
        return Slice(names, slice.partitions, keys)

    def _tell_losses(self, mapping: TableMapping, storing: MappedWriter, old: str, new: str) -> None:
        name = storing.table.short_name
        if mapping.spec.absent:
            self.notes.append(f"Not written, since {name} lacks them: {', '.join(mapping.spec.absent)}.")
        if storing.kept:
            kept = ", ".join(column.name for column in storing.kept)
            self.notes.append(f"In {name}, rows that stay keep their {kept}; new rows have NULL there.")
            sides = {"old_values": storing.with_kept_values(old), "new_values": storing.with_kept_values(new)}
            values = {"shown": build.columns(storing.telling_columns, "o")}
            self.check([built_in_check("lost_kept_values")], values, sides, None, None)

    def _discount_noise(self, change: Change) -> None:
        """Where a rerun differs only in the last digits of its numbers, the stored rows are the new ones."""
        table, slice = change.table, change.slice
        with self.phase("diff"):
            sides = slice.rows(table, change.old), slice.rows(table, change.new)
            reruns = self.reruns(change)
            steady = reruns and noise_only(self.engine, table, *sides, slice.columns, change.key, reruns)
        if not steady:
            return
        change.diffs = [
            Diff(d.partition, d.before, d.before, totals={n: (t[0], t[0]) for n, t in d.totals.items()})
            if d.partition in steady
            else d
            for d in change.diffs
        ]
        if not change.differs:
            change.new = change.old
            return
        kept = [partition for partition in slice.partitions or () if partition_label(partition) in steady]
        others = [partition for partition in slice.partitions or () if partition not in kept]
        parts = slice.only(kept).rows(table, change.old), slice.only(others).rows(table, change.new)
        change.new = self.stage(f"steady{len(self.created)}", build.union_all(parts))

    def _look_at_target(self, change: Change) -> None:
        table = change.table
        column = table.partition_by[0] if len(table.partition_by) == 1 and change.is_user_data else None
        rows = {"new_rows": change.slice.rows(table, change.new)}
        if unstorable := self.engine.unstorable_condition(table):
            self.check([built_in_check("unstorable_text")], {"unstorable": unstorable}, rows, column, None)
        if self.engine.needs_trial(table):
            trial = replace(table, name=self._name(f"trial{len(self.created)}"))
            with self.phase("check"):
                self.engine.create_like(trial.name, table)
                slice = Slice() if change.slice.keys else change.slice
                self.engine.replace([Replacement(trial, slice, change.new)])
            values = {"row_hash": self.engine.row_hash(table.columns)}
            self.check(
                [built_in_check("changed_by_format")],
                values,
                {**rows, "trial_rows": trial.name},
                column,
                None,
            )
        if change.slice.partitions is None and (change.is_user_data or change.copy):
            why = " has no partitions, so the whole table" if change.slice.keys else ""
            self.notes.append(
                f"{table.short_name}{why} will be rewritten. {self.engine.atomicity_note(table)}"
            )

    def _watch_sources(self, query: exp.Query) -> None:
        for reference in table_references(query) if self._watching else ():
            name = full_name(reference)
            if name in self.project.overlays and self.project.overlays[name].view:
                # A view, which may not be there yet.
                self._watch_sources(self.project.overlays[name].rows)
            elif name in self.project.views:
                self._watch_view(name)
            elif not name.startswith(f"{self.engine.work_database}."):
                table = self.project.tables.get(name) or self.engine.describe(name)
                self.track_source(table, partition_filter(reference, table))

    def _watch_view(self, name: str) -> None:
        """A script's view is known by its text. Its SELECT calls tables by their stored names."""
        if (name, None) not in self.sources:
            self.sources[name, None] = TrackedSource(name, None, view_fingerprint(self.project, name))
            for under in sorted(table_names(parse_user_query(self.project.views[name].sql, name))):
                self._watch_sources(build.select([exp.Star()], under))

    def _name(self, label: str) -> str:
        # Noted before it is made, so that a half-made table is cleaned up too.
        self.created.append(f"{self._prefix}_{label}")
        return self.created[-1]


def source_table(engine: Engine, project: Project, name: str) -> Table:
    """A stored table, or else a landing folder of the embedded warehouse."""
    defined = project.tables.get(name)
    return defined if defined and defined.external and engine.embedded else engine.describe(name)


def source_fingerprint(engine: Engine, project: Project, table: Table, condition: exp.Expr | None) -> str:
    if table.external and engine.embedded:
        return landing_reader(project, table).signature()
    rows: exp.Query = build.select([exp.Star()], table.name, condition)
    rows = project.apply_overlays(as_user_sql(rows, f"A filter on {table.short_name}") if condition else rows)
    return fingerprints(engine, [(table, rows)])[0]


def view_fingerprint(project: Project, name: str) -> str:
    """Of a script's view; '' once it is dropped."""
    view = project.views.get(name)
    return _VIEW + hashlib.sha256(view.sql.encode()).hexdigest()[:16] if view else ""


def has_changed(engine: Engine, project: Project, source: TrackedSource) -> bool:
    """Whether what a preview read is different by now."""
    if source.fingerprint.startswith(_VIEW):
        return view_fingerprint(project, source.table) != source.fingerprint
    table = source_table(engine, project, source.table)
    condition = parse_user_expression(source.condition, "the ledger") if source.condition else None
    return source_fingerprint(engine, project, table, condition) != source.fingerprint


def source_partitions(engine: Engine, project: Project, stored: Table) -> list[Partition]:
    overlay = project.overlays.get(stored.name)
    return sorted({*engine.partitions(stored), *(overlay.partitions if overlay else ())})


def built_in_query(name: str) -> SqlFile:
    return packaged_query(__file__, name)


def built_in_check(name: str) -> Check:
    return Check.read(built_in_query(name))
