"""Task files, and one module per kind. A task stages rows; it never publishes them."""

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import unknown_name
from sqlkit.sql.tables import Table
from sqlkit.tasks.base import Task
from sqlkit.tasks.extract import ExtractTask
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.view.task import ViewTask
from sqlkit.tasks.zipper import ZipperTask

__all__ = [
    "ExtractTask",
    "PartitionTask",
    "RollupTask",
    "Task",
    "ViewTask",
    "ZipperTask",
    "defined_tables",
    "read_task",
    "read_tasks",
    "read_zipper",
]

_KINDS: dict[str, type[Task]] = {
    kind.kind: kind for kind in (PartitionTask, RollupTask, ZipperTask, ViewTask, ExtractTask)
}


def read_task(project: Project, name: str) -> Task:
    if (cache := project.task_cache) is None:
        return _read_task(project, name)
    if (project, name) not in cache:
        cache[project, name] = _read_task(project, name)
    return cache[project, name]


def _read_task(project: Project, name: str) -> Task:
    folders = project.task_folders()
    if name.lower() not in folders:
        raise unknown_name("task", name, folders)
    folder = folders[name.lower()]
    file = project.task_file(folder)
    kind = str(file.data.get("kind", "")).lower()
    if kind not in _KINDS:
        raise file.error("kind", f"kind must be one of {', '.join(_KINDS)}.")
    task = _KINDS[kind](project, folder, file)
    task.cutover  # noqa: B018  A wrong one is a fault of the file.
    return task


def read_zipper(project: Project, name: str) -> ZipperTask:
    if not isinstance(task := read_task(project, name), ZipperTask):
        raise InputError(f"{task.name} is no zipper. To mend its partitions, run them again.")
    return task


def read_tasks(project: Project) -> dict[str, Task | InputError]:
    """Every task, or what is wrong with it: one bad file does not hide the others."""
    tasks: dict[str, Task | InputError] = {}
    for name in project.task_folders():
        try:
            tasks[name] = read_task(project, name)
        except InputError as error:
            tasks[name] = error
    return tasks


def defined_tables(project: Project) -> list[Table]:
    """The tables of tables/, and those that tasks keep beside their targets."""
    tasks = (task for task in read_tasks(project).values() if isinstance(task, Task))
    kept = {table.name: table for task in tasks for table in task.written_tables}
    return list({**kept, **project.tables}.values())
