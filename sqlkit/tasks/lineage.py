"""The lineage of tasks: which tasks read what other tasks write."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.tasks import Task, read_tasks


class Lineage:
    """The dependency graph of a workspace's tasks, from their `source_names`.

    Backfills, the scheduler and `sqlkit validate` use it. `errors` has the tasks that cannot be read.
    """

    def __init__(self, project: Project) -> None:
        tasks = read_tasks(project)
        self.tasks = {name: task for name, task in tasks.items() if isinstance(task, Task)}
        self.errors = {name: error for name, error in tasks.items() if isinstance(error, InputError)}
        self.writers: dict[str, list[str]] = {}
        """The names of the tasks that write each table."""
        for name, task in self.tasks.items():
            for table in task.written_names:
                self.writers.setdefault(table, []).append(name)
        places = {name: place for place, name in enumerate(self.tasks)}
        self.upstream: dict[str, list[str]] = {}
        for name, task in self.tasks.items():
            feeders = {writer for table in task.source_names for writer in self.writers.get(table, ())}
            # A task may read its own earlier partitions; that is not a cycle.
            self.upstream[name] = sorted(feeders - {name}, key=places.__getitem__)

    def cycle(self) -> list[str]:
        """Return tasks that each feed the next, with the first again at the end; [] if there is no cycle."""
        try:
            TopologicalSorter(self.upstream).prepare()
        except CycleError as error:
            return list(error.args[1])
        return []

    def require_no_cycle(self) -> None:
        if cycle := self.cycle():
            raise InputError(f"These tasks feed each other in a cycle: {' -> '.join(cycle)}.")

    def ordered(self) -> list[Task]:
        """Return the tasks in dependency order: each after those that it reads."""
        self.require_no_cycle()
        return [self.tasks[name] for name in TopologicalSorter(self.upstream).static_order()]

    def downstream(self, names: Iterable[str]) -> list[Task]:
        """Return these tasks and all that depend on them, in dependency order."""
        reached = set(names)
        for task in self.ordered():
            if reached.intersection(self.upstream[task.name]):
                reached.add(task.name)
        return [task for task in self.ordered() if task.name in reached]
