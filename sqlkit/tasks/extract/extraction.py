"""The steps that every extract takes, whether its target has partitions or not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlglot import exp

from sqlkit.checks.check import Check
from sqlkit.errors import RefusedError
from sqlkit.output.text import join_names
from sqlkit.readers.databases import open_database
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.parsing.user_sql import as_user_sql
from sqlkit.sql.tables import Column
from sqlkit.staging.changes import Change
from sqlkit.staging.spool import Spool
from sqlkit.staging.stage import Staging, built_in_check, built_in_query
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.extract.freshness import SettingsEdits
from sqlkit.tasks.extract.source_table import MARK, SourceTable, winning_order
from sqlkit.tasks.extract.state import ExtractState, StateTable, StoredStates
from sqlkit.tasks.extract.watermarks import Mark


class Extraction:
    """One run of an extract. `ExtractTask.stage` uses one of its subclasses, in by_key.py or by_period.py.

    The source is read into a spool file first, and only then is the warehouse locked for staging.
    """

    def __init__(self, task: ExtractConfig, staging: Staging, rebuild: bool) -> None:
        self._task, self._staging, self._rebuild = task, staging, rebuild
        if not staging.engine.capabilities.exclusive_sessions:
            # This session blocks nobody, so begin now: a missing table is found before the source is read.
            staging.begin()
        recorded = self._stored_states()
        self._state, self._edits = recorded.state, SettingsEdits(task, recorded)
        state, same_rule = self._state, self._edits.same_rule
        if not same_rule and not rebuild:
            raise RefusedError(
                f"The watermark of {task.name} was set with other settings ({state.rule}). Put them back "
                f"in {task.file.origin}, or read the whole source again with --rebuild."
            )
        self._watermark: Mark = task.scale.parse(state.watermark) if state.watermark and same_rule else None

    def _stored_states(self) -> StoredStates:
        with self._staging.phase("plan"):
            return StateTable(self._task).read(self._staging.fetch)

    @contextmanager
    def _open_source(self) -> Iterator[SourceTable]:
        """Open the source table. After the block, the warehouse session is open and stays so."""
        task, staging = self._task, self._staging
        with (
            staging.phase("extract"),
            open_database(task.project, task.spec.source, lambda: staging.engine.cancelled) as database,
        ):
            source = SourceTable(task, database)
            if source.unread:
                staging.notes.append(f"Not copied: {join_names(source.unread)} of {source.name}.")
            staging.findings.append(source.check_missing_watermarks())
            yield source
        staging.begin()
        if self._stored_states().state != self._state:
            raise RefusedError(f"Someone else moved the watermark of {task.name} meanwhile. Run it again.")

    def _deduplicate(self, inputs: str, identity: Sequence[str]) -> exp.Query:
        """Return the target's columns for the latest row of each value of the `identity` columns."""
        task, staging = self._task, self._staging
        values = {
            "key": build.columns(identity),
            "latest": build.column(MARK),
            "row_hash": staging.engine.row_hash(task.copied),
            "preference": winning_order(task.copied),
            "shown": build.columns(dict.fromkeys([*task.key, *task.watermark])),
            "no_key": exp.or_(*(column.is_(exp.null()) for column in build.columns(task.key))),
        }
        checks = [
            Check.read(packaged_query(__file__, "extract_missing_key")),
            built_in_check("key_conflicts"),
        ]
        _, repeats = staging.check(checks, values, {"input_rows": inputs}, None, None)
        rows: build.Source = inputs
        if repeats.count:
            rows = built_in_query("latest_rows").bind(values, {"input_rows": inputs})
        return self._with_derived_columns(rows)

    def _with_derived_columns(self, rows: build.Source) -> exp.Query:
        """Return the target's columns, from rows that have the copied ones."""
        task, staging = self._task, self._staging
        outputs = [
            build.named(task.derived.get(name, build.column(name)), name) for name in task.target.names
        ]
        query: exp.Query = build.select(outputs, rows)
        if task.derived:
            staging.check_casts(as_user_sql(query, task.file.origin), task.target, None, [""])
            query = staging.convert(query, task.target, task.file.origin)
        return build.select([build.typed(build.column(c.name), c) for c in task.target.columns], query)

    def _empty_inputs(self) -> exp.Query:
        """Return a query with no rows, and with the columns of the rows that are read."""
        task = self._task
        mark = build.typed(exp.null(), Column(MARK, task.scale.type))
        names = [*(column.name for column in task.copied), *task.period_columns.names]
        return build.select([*build.columns(names), mark], task.target.name).limit(0)

    def _read_keys(self, source: SourceTable, spool: Spool) -> bool:
        """Spool the keys of every source that fills the target. Return False if they cannot be compared."""
        task, staging, siblings = self._task, self._staging, self._edits.siblings
        if other_keyed := [other.name for other in siblings if set(other.key) != set(task.key)]:
            staging.notes.append(
                f"No row is removed, since {join_names(other_keyed)} fills the table by another key."
            )
            return False
        for rows in source.key_batches():
            spool.add(rows)
        for other in siblings:
            with open_database(task.project, other.spec.source, lambda: staging.engine.cancelled) as database:
                for rows in SourceTable(other, database).key_batches():
                    spool.add(rows)
        return True

    def _stage_source_keys(self, spool: Spool) -> str:
        rows: build.Source = spool.upload() if spool.count else self._empty_inputs()
        return self._staging.stage("living", build.select(build.columns(self._task.key), rows).distinct())

    def _without_deleted(
        self, rows: exp.Query, source_keys: str, scope: exp.Expr | None = None
    ) -> exp.Select:
        """Return the target's `rows`, without those in `scope` whose keys are not among `source_keys`."""
        names, key = self._task.target.names, self._task.key
        in_scope = build.when(scope or exp.true(), build.literal(1), build.literal(0))
        marked = build.select([*build.columns(names), build.named(in_scope, "sqlkit_judged")], rows)
        stays = build.column(key[0], "k").is_(exp.null()).not_().or_(build.column("sqlkit_judged", "t").eq(0))
        query = build.select(build.columns(names, "t"), marked, stays)
        return query.join(
            build.relation(source_keys, "k"), on=build.all_equal(key, "k", "t"), join_type="left"
        )

    def _stage_state(
        self, state: ExtractState, greatest: Mark, writes: bool, forgotten: Sequence[str] = ()
    ) -> list[Change]:
        """Stage `state` and the task's settings, with a watermark of at least `greatest`.

        If the step `writes` no rows, a new formula that the rows agree with causes no write of its own.
        """
        task, before = self._task, self._state
        mark = max((value for value in (self._watermark, greatest) if value is not None), default=None)
        state = replace(
            state,
            watermark=None if mark is None else str(mark),
            rule=task.rule,
            selection=task.selection,
            formula=task.formula,
            derived=frozenset(map(str.lower, task.derived)),
        )
        if not (writes or self._edits.partitions_to_reread):
            selection = before.selection or state.selection
            before = replace(before, selection=selection, formula=state.formula, derived=state.derived)
        if mark != self._watermark:
            self._staging.notes.append(f"Once these rows are published, the watermark is {mark}.")
        is_blank = not (before.rule or state.watermark)
        if (state == before or is_blank) and not forgotten:
            return []
        return [StateTable(task).stage(self._staging, state, forgotten)]
