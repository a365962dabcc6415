"""The data of the Overview page: the states of all tasks, and the layout of the lineage graph."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlkit.api import Workspace
from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import CancelledError, Error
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


@dataclass(frozen=True)
class TableNode:
    """A table in the lineage graph. `layer` is its column, and `tasks` are the tasks that write it."""

    table: str
    layer: int
    row: float
    group: int
    """Tables that are connected, even indirectly, have the same group."""
    sources: list[str]
    tasks: list[str]


def all_states(tasks: Iterable[Task], engine: Engine, workspace: Workspace) -> dict[str, StatesOrError]:
    """Return the states of each task's partitions.

    Where queries are slow, the rows of partitions that other programs built are not counted.
    """
    by_task: dict[str, StatesOrError] = {}
    states: WorkspaceStates | None = None
    with engine.session():
        for task in tasks:
            try:
                states = states or WorkspaceStates(
                    task.project, engine, workspace.ledger, count_rows=engine.capabilities.cheap_queries
                )
                by_task[task.name] = states.of(task)
            except (ConnectError, CancelledError):
                raise
            except Error as error:
                by_task[task.name] = str(error)
    return by_task


def summarize(
    lineage: Lineage, stored: Mapping[str, StatesOrError], workspace: Workspace
) -> WorkspaceSummary:
    """Combine a cached result of `all_states` with the progress of the active runs."""
    states = {
        name: with_active_runs(lineage.tasks[name], workspace, result)
        for name, result in stored.items()
        if not isinstance(result, str)
    }
    errors = {name: str(error) for name, error in {**lineage.errors, **stored}.items() if name not in states}
    return WorkspaceSummary(states, {name: count_states(states[name]) for name in states}, errors)


def lay_out_graph(lineage: Lineage) -> list[TableNode]:
    """Give each table a position.

    A table comes one layer after its last source. A table that no task writes comes just before its first
    reader. Groups of connected tables are stacked, with the largest on top.
    """
    sources: dict[str, list[str]] = {}
    writers: dict[str, list[str]] = {}
    layers: dict[str, int] = {}
    for task in lineage.ordered():
        name, inputs = task.target.name, sorted(task.source_names - {task.target.name})
        sources.setdefault(name, []).extend(inputs)
        writers.setdefault(name, []).append(task.name)
        layers[name] = max([layers.get(name, 0), *(layers.get(source, 0) + 1 for source in inputs)])
    for name in sorted({source for inputs in sources.values() for source in inputs} - layers.keys()):
        layers[name] = min(layers[reader] for reader, inputs in sources.items() if name in inputs) - 1
    groups = sorted(_connected_groups(layers, sources), key=lambda tables: (-len(tables), min(tables)))
    nodes, top = [], 0.0
    for group, tables in enumerate(groups):
        height = max(Counter(layers[name] for name in tables).values())
        rows: dict[str, float] = {}
        for layer in sorted({layers[name] for name in tables}):
            # Put tables next to their sources, so that few edges cross.
            column = sorted((_mean_row(rows, sources.get(n, ())), n) for n in tables if layers[n] == layer)
            rows |= {name: top + (height - len(column)) / 2 + index for index, (_, name) in enumerate(column)}
        nodes += [
            TableNode(name, layers[name], row, group, sources.get(name, []), writers.get(name, []))
            for name, row in rows.items()
        ]
        top += height
    return nodes


def _mean_row(rows: Mapping[str, float], sources: Sequence[str]) -> float:
    known = [rows[source] for source in sources if source in rows]
    return sum(known) / len(known) if known else float("inf")


def _connected_groups(tables: Iterable[str], sources: Mapping[str, list[str]]) -> list[set[str]]:
    groups: list[set[str]] = []
    for name in tables:
        group = {name, *sources.get(name, ())}
        groups = [*(g for g in groups if g.isdisjoint(group)), group.union(*(g for g in groups if g & group))]
    return groups
