"""What an extract remembers between runs. It is a table, published and undone with the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from sqlkit.engines import MissingError
from sqlkit.project.stores import require_known_format
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.staging.changes import Change
from sqlkit.staging.stage import Staging
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.hooks import Fetch

EXTRACT_FORMAT = 2
_SINGLE_FACTS = ("watermark", "rule", "start", "full_extract", "selection", "formula")

_Rows = Sequence[dict[str, str]]


@dataclass(frozen=True)
class ExtractState:
    watermark: str | None = None
    """The greatest mark that has been published."""
    rule: str | None = None
    """The settings that give the watermark its meaning."""
    start: str | None = None
    """The first mark that was asked for, if earlier ones were not."""
    full_extract: str | None = None
    filled: frozenset[str] = frozenset()
    """The partitions that have had rows."""
    selection: str | None = None
    formula: str | None = None
    """The task's digests of these names at its last write. Format 1 has neither."""
    derived: frozenset[str] = frozenset()
    """The columns that the formula gave."""
    earlier: Mapping[str, str] = field(default_factory=dict)
    """The partitions that were read under another selection, each with that one."""


@dataclass(frozen=True)
class Recorded:
    """The state table, as one task sees it."""

    name: str
    """Under which the task's state is stored. It is its former one, if the task was renamed."""
    state: ExtractState
    others: Mapping[str, ExtractState]


class StateTable:
    """Several extracts may fill one target, so each row names its task."""

    def __init__(self, task: ExtractConfig) -> None:
        self._task, self.table = task, task.state_table

    def read(self, fetch: Fetch) -> Recorded:
        return self._recorded(self._rows(fetch))

    def stage(self, staging: Staging, state: ExtractState, forgotten: Sequence[str] = ()) -> Change:
        facts = [("format", str(EXTRACT_FORMAT)), *((name, getattr(state, name)) for name in _SINGLE_FACTS)]
        facts += [("filled", partition) for partition in sorted(state.filled)]
        facts += [("derived", name) for name in sorted(state.derived)]
        facts += [("earlier", f"{digest} {partition}") for partition, digest in sorted(state.earlier.items())]
        with staging.phase("plan"):
            rows = list(self._rows(staging.fetch))
        former = self._recorded(rows).name
        others = (row for row in rows if row["task"] != former)
        # Another task's state may stand under the name that this one has now.
        rows = [{**row, "task": former} if row["task"] == self._task.name else row for row in others]
        rows = [row for row in rows if row["task"] not in forgotten]
        rows += [{"task": self._task.name, "fact": fact, "value": value} for fact, value in facts if value]
        new = staging.upload("state", pa.Table.from_pylist(rows))
        return staging.prepare_change(self.table, Slice(), new, bookkeeping=True)

    def _recorded(self, rows: _Rows) -> Recorded:
        states = {
            name: self._state([(row["fact"], row["value"]) for row in rows if row["task"] == name])
            for name in sorted({row["task"] for row in rows})
        }
        name = self._stored_name(states)
        own = states.pop(name, ExtractState())
        others = {name if each == self._task.name else each: state for each, state in states.items()}
        return Recorded(name, own, others)

    def _stored_name(self, states: Mapping[str, ExtractState]) -> str:
        """A renamed task is known by its settings. So are two that have swapped their names."""
        task = self._task
        if set(states) <= {task.name}:
            return task.name
        living = {other.name: other for other in task.siblings(states)}
        free = [name for name in states if name not in living or not _fits(living[name], states[name], True)]
        for exactly in (True, False):
            fitting = [name for name in free if _fits(task, states[name], exactly)]
            if task.name in fitting:
                return task.name
            fitting = [name for name in fitting if exactly or name not in living]
            if fitting:
                # Of several, the one that is least far passes over no rows.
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
        digests = {partition: digest for digest, _, partition in (each.partition(" ") for each in earlier)}
        single = {name: facts.get(name) for name in _SINGLE_FACTS}
        return ExtractState(**single, filled=filled, derived=derived, earlier=digests)

    def _rows(self, fetch: Fetch) -> _Rows:
        try:
            return list(fetch(build.select(build.columns(self.table.names), self.table.name)).to_pylist())
        except MissingError:
            return []


def _fits(task: ExtractConfig, state: ExtractState, exactly: bool) -> bool:
    same_rule = (state.rule or "").lower() == task.rule.lower()
    return same_rule and (not exactly or state.selection in (None, task.selection))
