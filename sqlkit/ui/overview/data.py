"""The data of the Overview page: the states of all tasks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlkit.api import Workspace
from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import CancelledError, Error
from sqlkit.runs.freshness.fingerprints import TableFingerprints
from sqlkit.runs.freshness.status import PartitionStatus, WorkspaceStates
from sqlkit.tasks import Task
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui.backfill.data import count_states, with_active_runs

StatesOrError = list[PartitionStatus] | str
"""The states of a task's partitions, or the message of the error that prevented reading them."""


@dataclass(frozen=True)
class WorkspaceSummary:
    """The state of a workspace's tasks. Each field is keyed by task name."""

    states: dict[str, list[PartitionStatus]]
    counts: dict[str, dict[str, int]]
    """The number of partitions in each state, the worst state first."""
    errors: dict[str, str]
    """The tasks whose states could not be read. They are in neither of the other fields."""


@dataclass
class EarlierReads:
    """The fingerprints that `all_states` last read, so that after a write it reads only the written tables.

    The embedded engine has no stamps of its own. Like a page's rows, these miss another program's write.
    """

    _last: tuple[TableFingerprints, dict[str, int]] | None = None

    def lend(self, tables: TableFingerprints, writes: Mapping[str, int]) -> None:
        if last := self._last:
            earlier, project = last[1], tables.project
            stored = (project.stored_name(name) for name, t in project.defined.items() if not t.external)
            tables.reuse(last[0], {name for name in stored if writes.get(name) == earlier.get(name)})

    def keep(self, tables: TableFingerprints, writes: dict[str, int]) -> None:
        self._last = tables, writes


def all_states(
    tasks: Iterable[Task], engine: Engine, workspace: Workspace, reads: EarlierReads | None = None
) -> dict[str, StatesOrError]:
    """Return the states of each task's partitions.

    Where queries are slow, the rows of partitions that other programs built are not counted.
    """
    by_task: dict[str, StatesOrError] = {}
    states: WorkspaceStates | None = None
    # Taken first, so that a write during the reading makes the next call read its table again.
    writes = workspace.ledger.last_writes(workspace.connection)
    with engine.session():
        for task in tasks:
            try:
                if not states:
                    count_rows = engine.capabilities.cheap_queries
                    states = WorkspaceStates(task.project, engine, workspace.ledger, count_rows)
                    if reads:
                        reads.lend(states.tables, writes)
                by_task[task.name] = states.of(task)
            except (ConnectError, CancelledError):
                raise
            except Error as error:
                by_task[task.name] = str(error)
    if reads and states:
        reads.keep(states.tables, writes)
    return by_task


def summarize(
    lineage: Lineage, stored: Mapping[str, StatesOrError], workspace: Workspace
) -> WorkspaceSummary:
    """Combine a cached result of `all_states` with the progress of the active runs."""
    any_active = bool(workspace.active_runs())
    states = {
        name: with_active_runs(lineage.tasks[name], workspace, result) if any_active else result
        for name, result in stored.items()
        if not isinstance(result, str)
    }
    errors = {name: str(error) for name, error in {**lineage.errors, **stored}.items() if name not in states}
    return WorkspaceSummary(states, {name: count_states(states[name]) for name in states}, errors)
