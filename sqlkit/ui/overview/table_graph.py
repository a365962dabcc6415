"""The lineage as a graph of tables with their states, and the choice of a readable part of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from sqlkit.project import Project
from sqlkit.tasks import targets_of_broken_task
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui.backfill.data import STATES

# The worst comes first. Beside the states of partitions: the table's task has an error, it has no partitions
# yet, or no task writes it.
_TABLE_STATES = ("error", *STATES, "empty", "source")
_NEED_ATTENTION = ("error", "failed", "running", "stale", "missing")


@dataclass
class TableNode:
    sources: set[str] = field(default_factory=set)
    readers: set[str] = field(default_factory=set)
    tasks: list[str] = field(default_factory=list)
    """The tasks that write the table."""
    state: str = "source"
    count: int = 0
    """The number of partitions in that state."""


class TableGraph:
    """The tables that tasks read or write, by full name. Each has the worst state of its partitions.

    `counts` is `WorkspaceSummary.counts`. A task that is not in it has an error.
    """

    def __init__(self, project: Project, lineage: Lineage, counts: Mapping[str, Mapping[str, int]]) -> None:
        self.lineage = lineage
        sources = {name: task.source_names - task.written_names for name, task in lineage.tasks.items()}
        # A task's other tables, such as its `copy_to`, appear only if another task reads them.
        tables = {t.name for task in lineage.tasks.values() for t in task.targets}.union(*sources.values())
        self.nodes = {
            table: TableNode(tasks=list(lineage.writers.get(table, ()))) for table in sorted(tables)
        }
        for table, node in self.nodes.items():
            node.sources.update(*(sources[task] for task in node.tasks))
            for source in node.sources:
                self.nodes[source].readers.add(table)
        for task, table in _targets_of_broken_tasks(project, lineage):
            self.nodes.setdefault(table, TableNode()).tasks.append(task)
        for node in self.nodes.values():
            node.state, node.count = _worst_state(node.tasks, counts)

    def links(self, tables: Collection[str]) -> list[tuple[str, str]]:
        """Return each source and reader that are both among `tables`."""
        return sorted((source, t) for t in tables for source in self.nodes[t].sources if source in tables)

    def needing_attention(self) -> list[str]:
        """Return the tables where trouble starts, the worst first. Those that only wait are left out."""
        return self._worst_first([t for t, node in self.nodes.items() if node.state in _NEED_ATTENTION])

    def busiest(self) -> str:
        """Return the table through which most sources reach most readers."""
        return max(self.nodes, key=lambda t: len(self.nodes[t].sources) * len(self.nodes[t].readers))

    def around(self, tables: Sequence[str], depth: int, max_per_step: int | None = None) -> set[str]:
        """Return `tables`, and those up to `depth` steps upstream or downstream of them.

        If a step has more than `max_per_step` tables, it keeps those in the worst states.
        """
        upstream = {table: node.sources for table, node in self.nodes.items()}
        downstream = {table: node.readers for table, node in self.nodes.items()}
        return set().union(*(self._walk(tables, way, depth, max_per_step) for way in (upstream, downstream)))

    def _walk(
        self, start: Sequence[str], neighbours: Mapping[str, set[str]], depth: int, max_per_step: int | None
    ) -> set[str]:
        reached, step = set(start), list(start)
        while step and depth:
            choices = (self._worst_first(neighbours[table] - reached) for table in step)
            # The tables take turns, so that one with many neighbours leaves room for those of the others.
            in_turns = dict.fromkeys(table for turn in zip_longest(*choices) for table in turn if table)
            step, depth = list(in_turns)[:max_per_step], depth - 1
            reached.update(step)
        return reached

    def _worst_first(self, tables: Collection[str]) -> list[str]:
        return sorted(tables, key=lambda table: (_TABLE_STATES.index(self.nodes[table].state), table))


def _targets_of_broken_tasks(project: Project, lineage: Lineage) -> Iterator[tuple[str, str]]:
    """Yield each unreadable task that still names its table. Otherwise that would look like a source."""
    folders = project.task_folders if lineage.errors else {}
    for name in sorted(lineage.errors.keys() & folders.keys()):
        yield from ((name, table) for table in sorted(targets_of_broken_task(project, name)))


def _worst_state(tasks: Sequence[str], counts: Mapping[str, Mapping[str, int]]) -> tuple[str, int]:
    if any(task not in counts for task in tasks):
        return "error", 0
    for state in STATES:
        if count := sum(counts[task].get(state, 0) for task in tasks):
            return state, count
    return "empty" if tasks else "source", 0
