"""Every task's partitions in sum, and the tables laid out by layer."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlkit.api import Workspace
from sqlkit.engines import ConnectError, Engine
from sqlkit.engines.external_tables import landing_reader
from sqlkit.errors import CancelledError, Error
from sqlkit.runs.backfills.plan import BackfillPlan
from sqlkit.runs.freshness.inputs import lineage_of
from sqlkit.runs.freshness.status import PartitionStatus, WorkspaceStates, stored_states, with_running
from sqlkit.tasks import Task
from sqlkit.tasks.lineage import Lineage

# The worst first.
STATES = ("failed", "running", "stale", "missing", "waiting", "done")


@dataclass(frozen=True)
class Node:
    table: str
    layer: int
    row: float
    band: int
    """Tables that are linked, however indirectly, share one."""
    sources: list[str]
    tasks: list[str]


def all_states(
    tasks: Iterable[Task], engine: Engine, workspace: Workspace
) -> dict[str, list[PartitionStatus] | str]:
    """Each task's partitions, or why they cannot be told. On a cluster, others' partitions are not read."""
    found: dict[str, list[PartitionStatus] | str] = {}
    states: WorkspaceStates | None = None
    with engine.session():
        for task in tasks:
            try:
                states = states or WorkspaceStates(
                    task.project, engine, workspace.ledger, count_rows=engine.embedded
                )
                found[task.name] = states.of(task)
            except (ConnectError, CancelledError):
                raise
            except Error as error:
                found[task.name] = str(error)
    return found


def task_states(task: Task, engine: Engine, workspace: Workspace) -> list[PartitionStatus]:
    return stored_states(task, engine, workspace.ledger)


def with_active_runs(
    task: Task, workspace: Workspace, states: Sequence[PartitionStatus]
) -> list[PartitionStatus]:
    """Return cached states, updated with the progress of the active runs. This does not query the engine."""
    return with_running(task, workspace.ledger, states)


def planned_partitions(
    tasks: Sequence[Task], partitions: Sequence[str], engine: Engine, workspace: Workspace
) -> dict[str, list[str]]:
    """Return each task's partitions in a backfill of the first task's `partitions`, with its downstream."""
    return BackfillPlan(tasks, partitions, True, engine, workspace.ledger).remaining()


def version(tasks: Iterable[Task], workspace: Workspace) -> tuple[object, ...]:
    """Moves with all that bears on these tasks' states and can be seen without the engine."""
    asked = {task.name: task for task in tasks}
    parts: list[object] = [workspace.ledger.revision, *asked]
    for task in _with_upstream(asked):
        folders = (table for table in task.read_tables if table.external and task.project.embedded)
        parts += [
            task.name,
            task.digest,
            *(landing_reader(task.project, table).signature() for table in folders),
        ]
    return tuple(parts)


def _with_upstream(tasks: Mapping[str, Task]) -> list[Task]:
    found = list(tasks.values())
    for task in found:
        lineage = lineage_of(task.project)
        known = {each.name for each in found}
        found += [lineage.tasks[name] for name in lineage.upstream.get(task.name, ()) if name not in known]
    return found


def tally(states: Iterable[PartitionStatus]) -> dict[str, int]:
    counts = Counter[str](each.state for each in states)
    return {state: counts[state] for state in STATES if counts[state]}


def laid_out(lineage: Lineage) -> list[Node]:
    """A table stands one layer after its last source, and one that no task writes just before its reader."""
    sources: dict[str, list[str]] = {}
    writers: dict[str, list[str]] = {}
    layers: dict[str, int] = {}
    for task in lineage.ordered():
        name, read = task.target.name, sorted(task.source_names - {task.target.name})
        sources.setdefault(name, []).extend(read)
        writers.setdefault(name, []).append(task.name)
        layers[name] = max([layers.get(name, 0), *(layers.get(source, 0) + 1 for source in read)])
    for name in sorted({source for read in sources.values() for source in read} - layers.keys()):
        layers[name] = min(layers[reader] for reader, read in sources.items() if name in read) - 1
    nodes, top = [], 0.0
    for band, tables in enumerate(sorted(_linked(layers, sources), key=lambda each: (-len(each), min(each)))):
        height = max(Counter(layers[name] for name in tables).values())
        rows: dict[str, float] = {}
        for layer in sorted({layers[name] for name in tables}):
            # Beside their sources, so that few links cross.
            placed = sorted((_mean(rows, sources.get(n, ())), n) for n in tables if layers[n] == layer)
            rows |= {name: top + (height - len(placed)) / 2 + place for place, (_, name) in enumerate(placed)}
        nodes += [
            Node(n, layers[n], row, band, sources.get(n, []), writers.get(n, [])) for n, row in rows.items()
        ]
        top += height
    return nodes


def _mean(rows: Mapping[str, float], sources: Sequence[str]) -> float:
    known = [rows[source] for source in sources if source in rows]
    return sum(known) / len(known) if known else float("inf")


def _linked(tables: Iterable[str], sources: Mapping[str, list[str]]) -> list[set[str]]:
    groups: list[set[str]] = []
    for name in tables:
        group = {name, *sources.get(name, ())}
        groups = [*(g for g in groups if g.isdisjoint(group)), group.union(*(g for g in groups if g & group))]
    return groups
