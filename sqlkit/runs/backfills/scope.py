"""Find the tasks of a backfill, and refuse one that cannot run before it writes anything."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Project
from sqlkit.runs.freshness.inputs import lineage_of, view_tasks_read_by
from sqlkit.runs.launcher import require_runnable
from sqlkit.runs.records import RunOptions
from sqlkit.sql.periods import ISO_HOUR
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.lineage import Lineage


class BackfillScope:
    """The tasks that a backfill `starts` from, and all the `tasks` that it may build, in dependency order.

    It reads only the workspace's files. `name` is the starting task, unless `options` has several.
    """

    def __init__(self, project: Project, name: str, options: RunOptions) -> None:
        self.project, self.options = project, options
        self.is_simple = not (options.has_several_tasks or options.upstream)
        """There is one starting task, and it comes first. Any other is built only because it reads that."""
        if self.is_simple and not options.downstream:
            self.starts = self.tasks = [read_task(project, name)]
            return
        lineage = lineage_of(project)
        if options.all_tasks:
            starts = _all_task_names(lineage)
        else:
            starts = {read_task(project, each).name for each in options.tasks or [name]}
        names = with_upstream(lineage, starts) if options.upstream else starts
        if options.upstream:
            read = {table for each in names for table in lineage.tasks[each].source_names}
            self._require_valid_tasks(read, "task.toml")
        if options.downstream:
            names = {task.name for task in lineage.downstream(names)}
            written = {table for each in names for table in lineage.tasks[each].written_names}
            self._require_valid_tasks(written, "*")
        else:
            # A preview must see the staged rows through the views between two tasks.
            views = (view for each in names for view in view_tasks_read_by(lineage.tasks[each]).values())
            names = names | {view.name for view in views}
        self.tasks = [task for task in lineage.ordered() if task.name in names]
        self.starts = [task for task in self.tasks if task.name in starts]

    def requested(self, task: Task) -> list[str]:
        """Return the partitions of a starting task that the dates name. With no dates, `only` chooses."""
        if not self.options.has_several_tasks:
            return self.options.requested(task.period)
        return partitions_for_days(task, self.options.first, self.options.last)

    def rebuilds(self, task: Task) -> bool:
        return self.options.rebuild and task in self.starts

    def reached_from(self, names: Collection[str]) -> list[Task]:
        """Return the tasks that may be built if those in `names` are."""
        reached = {task.name for task in lineage_of(self.project).downstream(names)}
        return [task for task in self.tasks if task.name in reached]

    def require_runnable(self, partitions: Mapping[str, Sequence[str]]) -> None:
        """Refuse unless these partitions of each task can be built, and then all that reads them."""
        tasks = self.tasks
        if self.options.has_several_tasks:
            # A day before a cut-over is left alone, and must not stop the other tasks.
            cutovers = {task.name: task.cutover or "" for task in tasks}
            partitions = {n: [p for p in each if p >= cutovers.get(n, "")] for n, each in partitions.items()}
        if not self.is_simple:
            tasks = self.reached_from([name for name in partitions if partitions[name]])
            self._require_separate_targets(tasks)
        for task in tasks:
            chosen = partitions.get(task.name, [])
            require_runnable(task, chosen, replace(self.options, rebuild=self.rebuilds(task)))
            if chosen or not task.is_view:
                for table in task.stored_targets:
                    self.project.require_writable(self.project.connection_name, table.name)

    def _require_separate_targets(self, tasks: Iterable[Task]) -> None:
        writers: dict[str, list[Task]] = {}
        pairs = []
        for task, table, stored in (
            (t, *pair) for t in tasks for pair in zip(t.targets, t.stored_targets, strict=True)
        ):
            others = writers.setdefault(stored.name, [])
            pairs += [(other, task, stored) for other in others if task.shares_partitions(other, table)]
            others.append(task)
        for other, task, stored in pairs:
            both = f"{other.name} and {task.name} both write {stored.short_name}"
            if task.by_date or other.by_date or not (task.cumulative and other.cumulative):
                raise RefusedError(f"{both}, so one would erase the other's rows. Run only one of them.")
            # Each would compare its rows with the stored ones, which the other is about to change.
            if self.options.dry_run:
                raise RefusedError(f"{both}, so they cannot share a preview. Preview them one at a time.")

    def _require_valid_tasks(self, tables: Collection[str], files: str) -> None:
        """Raise the error of an invalid task whose `files` name one of these tables: it may belong here."""
        named = re.compile("|".join(rf"\b{re.escape(t.partition('.')[2])}\b" for t in tables).encode(), re.I)
        for invalid, error in lineage_of(self.project).errors.items() if tables else ():
            paths = filter(Path.is_file, self.project.task_folders[invalid].glob(files))
            if any(named.search(path.read_bytes()) for path in paths):
                raise error


def partitions_for_days(task: Task, first: str, last: str) -> list[str]:
    """Return the task's partitions that hold these days or hours. A table with no partitions holds all."""
    if task.period is None:
        return [""]
    if not first:
        return []
    return task.period.between(*map(ISO_HOUR.start_time, (ISO_HOUR.ends(first)[0], ISO_HOUR.ends(last)[1])))


def with_upstream(lineage: Lineage, names: Iterable[str]) -> set[str]:
    """Return these tasks' names, and those of all tasks that they depend on."""
    reached, unvisited = set[str](), list(names)
    while unvisited:
        if (name := unvisited.pop()) not in reached:
            reached.add(name)
            unvisited += lineage.upstream[name]
    return reached


def _all_task_names(lineage: Lineage) -> set[str]:
    # It is not known what an invalid task writes, so no other task is safe to run without it.
    for error in lineage.errors.values():
        raise error
    if not lineage.tasks:
        raise InputError("This workspace has no tasks. Add one with `sqlkit new NAME`.")
    return set(lineage.tasks)
