"""What an extract remembers between runs. It is a table, published and undone with the rows."""

from dataclasses import dataclass

import pyarrow as pa

from sqlkit.engines import MissingError
from sqlkit.project.reading import refuse_newer
from sqlkit.sql import build
from sqlkit.sql.slices import Slice
from sqlkit.sql.tables import Column, Table
from sqlkit.tasks.changes import Change
from sqlkit.tasks.staging import Staging

EXTRACT_FORMAT = 1
_SINGLE_FACTS = ("watermark", "rule", "start", "full_extract")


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


class StateTable:
    """Several extracts may fill one target, so each row names its task."""

    def __init__(self, target: Table, task: str) -> None:
        columns = tuple(Column(name, pa.string()) for name in ("task", "fact", "value"))
        comment = f"How far {target.short_name} has been extracted"
        self.table = Table(f"{target.name}_watermark", columns, comment=comment, kept_for=target.name)
        self._task = task

    def read(self, staging: Staging) -> ExtractState:
        pairs = [(row["fact"], row["value"]) for row in self._rows(staging) if row["task"] == self._task]
        facts = dict(pairs)
        refuse_newer(self.table.short_name, int(facts.get("format", 0)), EXTRACT_FORMAT)
        filled = frozenset(value for fact, value in pairs if fact == "filled")
        single = {name: facts.get(name) for name in _SINGLE_FACTS}
        return ExtractState(**single, filled=filled)

    def stage(self, staging: Staging, state: ExtractState) -> Change:
        facts = [("format", str(EXTRACT_FORMAT)), *((name, getattr(state, name)) for name in _SINGLE_FACTS)]
        facts += [("filled", partition) for partition in sorted(state.filled)]
        rows = [row for row in self._rows(staging) if row["task"] != self._task]
        rows += [{"task": self._task, "fact": fact, "value": value} for fact, value in facts if value]
        new = staging.upload("state", pa.Table.from_pylist(rows))
        return staging.change(self.table, Slice(), new, bookkeeping=True)

    def _rows(self, staging: Staging) -> list[dict[str, str]]:
        try:
            with staging.phase("plan"):
                return list(
                    staging.ask(build.select(build.columns(self.table.names), self.table.name)).to_pylist()
                )
        except MissingError:
            return []
