"""The data of the Backfill page: the states of a task's partitions, and the plan of a backfill."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta

from sqlkit.api import Workspace
from sqlkit.engines import Engine
from sqlkit.engines.external_tables import landing_reader
from sqlkit.runs.backfills.plan import BackfillPlan
from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.runs.backfills.selection import PartitionSelector
from sqlkit.runs.freshness.inputs import lineage_of
from sqlkit.runs.freshness.status import PartitionStatus, stored_states, with_running
from sqlkit.tasks import Task

# The worst state comes first.
STATES = ("failed", "running", "stale", "missing", "waiting", "done")
_MAX_RANGES = 5


def task_states(task: Task, engine: Engine, workspace: Workspace) -> list[PartitionStatus]:
    return stored_states(task, engine, workspace.ledger)


def with_active_runs(
    task: Task, workspace: Workspace, states: Sequence[PartitionStatus]
) -> list[PartitionStatus]:
    """Return cached states, updated with the progress of the active runs. This does not query the engine."""
    return with_running(task, workspace.ledger, states)


def count_states(states: Iterable[PartitionStatus]) -> dict[str, int]:
    """Return the number of partitions in each state that occurs, the worst state first."""
    counts = Counter[str](status.state for status in states)
    return {state: counts[state] for state in STATES if counts[state]}


def states_version(tasks: Sequence[Task], workspace: Workspace) -> tuple[object, ...]:
    """Return a cache key for the states of these tasks, without querying the engine.

    It changes with the ledger, and with the definitions and landing files of these tasks and their upstream.
    """
    parts: list[object] = [workspace.ledger.revision, *(task.name for task in tasks)]
    for task in _with_upstream(tasks):
        folder_tables = filter(task.project.is_folder_table, task.read_tables)
        parts += [task.name, task.digest]
        parts += [landing_reader(task.project, table).signature() for table in folder_tables]
    return tuple(parts)


def planned_partitions(
    scope: BackfillScope, engine: Engine, workspace: Workspace
) -> tuple[dict[str, list[str]], list[str]]:
    """Return each task's partitions in a backfill, and the notes on what it leaves out."""
    with engine.session():
        selections = PartitionSelector(scope, engine, workspace.ledger).select()
        plan = BackfillPlan(scope.tasks, selections, engine, workspace.ledger)
        return plan.remaining(), plan.notes


def last_day(tasks: Iterable[Task], states: Mapping[str, Sequence[PartitionStatus]]) -> date:
    """Return the last day that any daily or hourly task has or expects, but none after yesterday."""
    yesterday = date.today() - timedelta(1)
    days = [
        task.period.start(status.partition)
        for task in tasks
        if task.period and task.period.unit in ("hour", "day")
        for status in states.get(task.name, [])[-2:]
        if task.period.is_dated(status.partition)
    ]
    return min(max(days, default=yesterday), yesterday)


def format_ranges(task: Task, partitions: Sequence[str]) -> str:
    """Format sorted partitions as ranges, such as "2024-01 to 2024-03, 2024-06"."""
    if not task.period:
        return "The whole table"
    dated = list(filter(task.period.is_dated, partitions))
    positions = {
        p: index for index, p in enumerate(task.period.between(dated[0], dated[-1]) if dated else ())
    }
    # Consecutive partitions have the same number of missing partitions before them.
    groups: dict[int, list[str]] = {}
    for index, partition in enumerate(partitions):
        groups.setdefault(positions.get(partition, -1) - index, []).append(partition)
    ranges = [group[0] if len(group) == 1 else f"{group[0]} to {group[-1]}" for group in groups.values()]
    return ", ".join(ranges[:_MAX_RANGES]) + (", …" if len(ranges) > _MAX_RANGES else "")


def _with_upstream(tasks: Sequence[Task]) -> list[Task]:
    result = list(tasks)
    # The loop also visits the tasks that it appends.
    for task in result:
        lineage = lineage_of(task.project)
        known = {other.name for other in result}
        result += [lineage.tasks[name] for name in lineage.upstream.get(task.name, ()) if name not in known]
    return result
