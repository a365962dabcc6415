"""What an extract remembers between runs. It is a table, published and undone with the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from sqlkit.engines import MissingError
from sqlkit.project.stores import require_known_format
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.sql.types import Fetch
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import Staging
from sqlkit.tasks.extract.config import ExtractConfig

EXTRACT_FORMAT = 2
_SINGLE_FACTS = ("watermark", "rule", "start", "full_extract", "selection", "formula")

_Rows = Sequence[dict[str, str]]


@dataclass(frozen=True)
class ExtractState:
    watermark: str | None = None
    """The greatest watermark value that has been published."""
    rule: str | None = None
    """The settings that give the watermark its meaning."""
    start: str | None = None
    """The first value that was requested, if earlier ones never were."""
    full_extract: str | None = None
    filled: frozenset[str] = frozenset()
    """The partitions that have had rows."""
    selection: str | None = None
    formula: str | None = None
    """`selection` and `formula` are the task's digests at its last write. Format 1 has neither."""
    derived: frozenset[str] = frozenset()
    """The columns that the formula computed."""
    earlier: Mapping[str, str] = field(default_factory=dict)
    """The partitions that were read with another selection, each with that selection."""


@dataclass(frozen=True)
class StoredStates:
    """One task's state, and the states of the other extracts into its target."""

    name: str
    """The name that the task's state is stored under. It is the old name, if the task was renamed."""
    state: ExtractState
    others: Mapping[str, ExtractState]


class StateTable:
    """Reads and stages the state table. Several extracts may fill one target, so each row names its task."""

    def __init__(self, task: ExtractConfig) -> None:
        self._task, self.table = task, task.state_table

    def read(self, fetch: Fetch) -> StoredStates:
        return self._parse_states(self._rows(fetch))

    def stage(self, staging: Staging, state: ExtractState, forgotten: Sequence[str] = ()) -> Change:
        facts = [("format", str(EXTRACT_FORMAT)), *((name, getattr(state, name)) for name in _SINGLE_FACTS)]
        facts += [("filled", partition) for partition in sorted(state.filled)]
        facts += [("derived", name) for name in sorted(state.derived)]
        facts += [("earlier", f"{digest} {partition}") for partition, digest in sorted(state.earlier.items())]
        with staging.phase("plan"):
            rows = list(self._rows(staging.fetch))
        former = self._parse_states(rows).name
        others = (row for row in rows if row["task"] != former)
        # Another task's state may be stored under the name that this one has now.
        rows = [{**row, "task": former} if row["task"] == self._task.name else row for row in others]
        rows = [row for row in rows if row["task"] not in forgotten]
        rows += [{"task": self._task.name, "fact": fact, "value": value} for fact, value in facts if value]
        new = staging.upload("state", pa.Table.from_pylist(rows))
        return staging.prepare_change(self.table, Slice(), new, bookkeeping=True)

    def _parse_states(self, rows: _Rows) -> StoredStates:
        states = {
            name: self._state([(row["fact"], row["value"]) for row in rows if row["task"] == name])
            for name in sorted({row["task"] for row in rows})
        }
        name = self._stored_name(states)
        own_state = states.pop(name, ExtractState())
        others = {name if other == self._task.name else other: state for other, state in states.items()}
        return StoredStates(name, own_state, others)

    def _stored_name(self, states: Mapping[str, ExtractState]) -> str:
        """Find the task's stored name by its settings, since tasks may be renamed or swap their names."""
        task = self._task
        if set(states) <= {task.name}:
            return task.name
        existing = {other.name: other for other in task.siblings(states)}
        free = [
            name
            for name in states
            if name not in existing or not _matches_settings(existing[name], states[name], True)
        ]
        for exactly in (True, False):
            fitting = [name for name in free if _matches_settings(task, states[name], exactly)]
            if task.name in fitting:
                return task.name
            fitting = [name for name in fitting if exactly or name not in existing]
            if fitting:
                # Of several, the one with the lowest watermark skips no rows.
                marks = {name: task.scale.parse(mark) for name in fitting if (mark := states[name].watermark)}
                return min(marks, key=marks.__getitem__, default=fitting[0])
        return task.name

    def _state(self, pairs: Sequence[tuple[str, str]]) -> ExtractState:
        facts = dict(pairs)
        require_known_format(self.table.short_name, int(facts.get("format", 0)), EXTRACT_FORMAT)
        filled, derived, earlier = (
            frozenset(value for fact, value in pairs if fact == name)
            for name in ("filled", "derived", "earlier")
        )
        digests = {partition: digest for digest, _, partition in (text.partition(" ") for text in earlier)}
        single = {name: facts.get(name) for name in _SINGLE_FACTS}
        return ExtractState(**single, filled=filled, derived=derived, earlier=digests)

    def _rows(self, fetch: Fetch) -> _Rows:
        try:
            return list(fetch(build.select(build.columns(self.table.names), self.table.name)).to_pylist())
        except MissingError:
            return []


def _matches_settings(task: ExtractConfig, state: ExtractState, exactly: bool) -> bool:
    same_rule = (state.rule or "").lower() == task.rule.lower()
    return same_rule and (not exactly or state.selection in (None, task.selection))
