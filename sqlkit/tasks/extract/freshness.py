"""Find the rows of an extract that were made with other settings than it has now.

Derived columns can be computed again from the target's own rows. Any other edit needs the source.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import EngineError, InputError
from sqlkit.sql import build
from sqlkit.sql.parsing.user_sql import as_user_sql
from sqlkit.sql.rewriting import conversions
from sqlkit.sql.types import Fetch
from sqlkit.staging.fingerprint import NO_ROWS
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.extract.state import StateTable, StoredStates
from sqlkit.tasks.hooks import Fingerprints, FreshnessRules, PartitionStatus

_PARTITION = "sqlkit_partition"
_UNKNOWN = "-"
_REREAD = "Its rows were read with other settings. Run it with --rebuild."
_RECOMPUTE = "Its derived columns were computed by another formula."


class ExtractFreshness(FreshnessRules):
    """An extract's source is not read for `sqlkit status`, so only an edit of its settings makes it stale."""

    def __init__(self, task: ExtractConfig, tables: Fingerprints) -> None:
        self._task, self._tables = task, tables

    def known_status(self, partition: str, rows: int, built: Collection[str]) -> PartitionStatus | None:
        if rows or NO_ROWS in built:
            return None
        latest = max(self._tables.partition_values(self._task.stored_target), default="")
        return PartitionStatus(partition, "done", "No rows came for it.") if partition < latest else None

    def stale_reasons(self, done: Sequence[str]) -> dict[str, str]:
        task, engine = self._task, self._tables.engine

        def fetch(query: exp.Query) -> pa.Table:
            return engine.query(task.project.resolve(query))

        edits = SettingsEdits(task, StateTable(task).read(fetch))
        try:
            reasons = dict.fromkeys(edits.miscomputed_partitions(engine, fetch), _RECOMPUTE)
        except ConnectError:
            raise
        except (EngineError, InputError):
            # A run reports what is wrong with the formula.
            reasons = dict.fromkeys(edits.partitions, _RECOMPUTE)
        return reasons | dict.fromkeys(
            edits.partitions_to_reread if edits.same_rule else edits.partitions, _REREAD
        )


class SettingsEdits:
    """Compares a task's settings with those of its last write."""

    def __init__(self, task: ExtractConfig, recorded: StoredStates) -> None:
        self._task, self._stored_states = task, recorded
        state = self._state = recorded.state
        self.same_rule = (state.rule or task.rule).lower() == task.rule.lower()
        self.partitions = sorted(state.filled) if task.period else [""] * bool(state.rule)

    @cached_property
    def siblings(self) -> list[ExtractConfig]:
        return self._task.siblings(self._stored_states.others)

    @cached_property
    def retired(self) -> list[str]:
        """The extracts that no longer exist, and that brought rows from another source table."""
        existing = [self._task, *self.siblings]
        names, rules = {task.name for task in existing}, {task.rule.lower() for task in existing}
        others = self._stored_states.others.items()
        return [
            name for name, state in others if name not in names and (state.rule or "").lower() not in rules
        ]

    @cached_property
    def can_recompute(self) -> bool:
        """Whether the target has all the formula's columns, and no rows made by another formula."""
        task = self._task
        used = {column.name for value in task.derived.values() for column in value.find_all(exp.Column)}
        formulas = {other.formula for other in self.siblings}
        formulas |= {self._stored_states.others[name].formula or _UNKNOWN for name in self.retired}
        return used <= {column.name for column in task.present} and formulas <= {task.formula}

    @cached_property
    def partitions_to_reread(self) -> dict[str, str]:
        """The partitions that must be read from the source again, each with the selection that read it."""
        task, state = self._task, self._state
        now_copied = state.derived.intersection(column.name.lower() for column in task.copied)
        if now_copied or (state.formula not in (None, task.formula) and not self.can_recompute):
            return dict.fromkeys(self.partitions, _UNKNOWN)
        read_under = {p: state.earlier.get(p, state.selection or task.selection) for p in self.partitions}
        return {p: selection for p, selection in read_under.items() if selection != task.selection}

    def miscomputed_partitions(self, engine: Engine, fetch: Fetch) -> list[str]:
        """Return the partitions with rows that the formula would change. An unchanged formula reads none."""
        task = self._task
        derived = [column for column in task.present if column.name in task.derived]
        if not (derived and self.partitions and self._state.formula != task.formula and self.can_recompute):
            return []
        stored = [replace(column, name=f"sqlkit_{number}") for number, column in enumerate(derived)]
        label = build.text(task.period_columns.label)
        outputs = [
            build.named(label, _PARTITION),
            *(
                build.named(build.column(c.name), alias.name)
                for c, alias in zip(derived, stored, strict=True)
            ),
            *(build.named(task.derived[column.name].copy(), column.name) for column in derived),
        ]
        rows = as_user_sql(build.select(outputs, task.target.name), task.file.origin)
        types = fetch(build.select([exp.Star()], rows).limit(0)).schema
        rows = conversions.convert_rows(rows, types, task.target, task.file.origin)
        typed = [build.typed(build.column(column.name), column) for column in (*derived, *stored)]
        rows = build.select([build.column(_PARTITION), *typed], rows)
        differs = engine.row_hash(derived).neq(engine.row_hash(stored))
        return list(fetch(build.select([build.column(_PARTITION)], rows, differs).distinct())[0].to_pylist())
