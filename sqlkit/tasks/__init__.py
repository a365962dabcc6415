"""Read a workspace's tasks. A task stages new rows and checks them; `runs/` publishes them.

To add a kind, make a package here with a subclass of `Task` (see base.py) and a template/ folder, and add
the class to `KINDS`.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.project.project import EARLIER
from sqlkit.sql.files.sql_file import SqlFile
from sqlkit.sql.tables import Table
from sqlkit.tasks.base import Task
from sqlkit.tasks.definitions import Definitions
from sqlkit.tasks.extract.task import ExtractTask
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.script.task import ScriptTask
from sqlkit.tasks.view.task import ViewTask
from sqlkit.tasks.zipper.task import ZipperTask

__all__ = [
    "Task",
    "defined_tables",
    "kinds_by_name",
    "read_definitions",
    "read_task",
    "read_tasks",
    "targets_of_broken_task",
    "why_not_earlier",
]

KINDS: list[type[Task]] = [PartitionTask, RollupTask, ZipperTask, ViewTask, ExtractTask, ScriptTask]


def kinds_by_name() -> dict[str, type[Task]]:
    return {kind.kind: kind for kind in KINDS}


def read_task(project: Project, name: str) -> Task:
    """Read one task from its files. A snapshot of the workspace reads each task only once."""
    if (cache := project.task_cache) is None:
        return _read_task(project, name)
    if (project, name) not in cache:
        cache[project, name] = _read_task(project, name)
    return cache[project, name]


def _read_task(project: Project, name: str) -> Task:
    if not (folder := project.task_folders.get(name.lower())):
        raise unknown_name("task", name, project.task_folders)
    task = _read_folder(project, folder)
    earlier = [_read_folder(project, path.parent) for path in sorted(folder.glob(f"{EARLIER}/*/task.toml"))]
    for version in earlier:
        if cause := why_not_earlier(version, task):
            raise version.file.error("before", f"it cannot build the earlier dates of {task.name}: {cause}.")
        if [other.before for other in earlier].count(version.before) > 1:
            raise version.file.error("before", "another earlier version ends at the same date.")
        version.cutover = task.cutover
    task.earlier = sorted(earlier, key=lambda version: version.before or "")
    return task


def _read_folder(project: Project, folder: Path) -> Task:
    file, kinds = project.task_file(folder), kinds_by_name()
    if (kind := str(file.data.get("kind", "")).lower()) not in kinds:
        raise file.error("kind", f"kind must be one of {', '.join(kinds)}.")
    return kinds[kind](project, folder, file, read_definitions(project))


def why_not_earlier(version: Task, task: Task) -> str:
    """Return why `version` cannot build the earlier dates of `task`, or ''."""
    if (version.kind, version.targets, version.period) != (task.kind, task.targets, task.period):
        return "the versions differ in their kind, their target or its format"
    return task.why_one_version or version.why_one_version


def read_tasks(project: Project) -> dict[str, Task | InputError]:
    """Return every task, or the error in its files, so that one bad file does not hide the other tasks."""
    tasks: dict[str, Task | InputError] = {}
    for name in project.task_folders:
        try:
            tasks[name] = read_task(project, name)
        except InputError as error:
            tasks[name] = error
    return tasks


def targets_of_broken_task(project: Project, name: str) -> set[str]:
    """Return the tables that a task seems to write, if its files cannot all be read."""
    folder, targets = project.task_folders[name], set[str]()
    with suppress(InputError, OSError):
        settings = project.task_file(folder).data
        if kind := kinds_by_name().get(str(settings.get("kind")).lower()):
            names = kind.may_write(folder) or ()
            targets = {table for table in project.tables if table.partition(".")[2] in names}
        targets.add(project.table(str(settings.get("target"))).name)
    return targets


def defined_tables(project: Project) -> list[Table]:
    """Return the tables of tables/, and the bookkeeping tables that tasks keep beside their targets."""
    tasks = (task for task in read_tasks(project).values() if isinstance(task, Task))
    written = {table.name: table for task in tasks for table in task.written_tables}
    return list({**written, **project.tables}.values())


def read_definitions(project: Project) -> Definitions:
    """Return the workspace's tables and views. The tasks are read only if a query needs them."""
    return Definitions(project, partial(_task_outputs, project))


def _task_outputs(project: Project) -> dict[str, Table | SqlFile]:
    tasks = [task for task in read_tasks(project).values() if isinstance(task, Task)]
    views = {task.target.name: task.select for task in reversed(tasks) if task.is_view and task.select}
    return {**views, **{table.name: table for task in tasks for table in task.written_tables}}
