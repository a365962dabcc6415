"""What the navigation and the choice of a task need to know of every task. It is read once after an edit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.tasks import Task, read_tasks
from sqlkit.tasks.zipper.in_scripts import find_histories


@dataclass(frozen=True)
class TaskEntry:
    name: str
    settings: Mapping[str, Any] | None
    """Its task.toml, or None if that cannot be parsed."""
    error: str | None = None
    histories: Sequence[str] = ()
    """The SCD2 tables among a script's targets."""

    @property
    def kind(self) -> str:
        return str((self.settings or {}).get("kind")).lower()

    @property
    def label(self) -> str:
        return str((self.settings or {}).get("label", ""))

    def has(self, setting: str) -> bool:
        return setting in (self.settings or {})


def read_index(project: Project) -> list[TaskEntry]:
    """Return an entry for each task. One with an error keeps its settings, so that its page can report it."""
    return [
        TaskEntry(name, task.file.data, histories=_histories(task))
        if isinstance(task, Task)
        else TaskEntry(name, _settings(project, name), str(task))
        for name, task in read_tasks(project).items()
    ]


def _histories(task: Task) -> list[str]:
    try:
        return [task.project.stored(history.table).short_name for history in find_histories(task)]
    except InputError:
        # The page reports the wrong setting.
        return [task.stored_target.short_name]


def _settings(project: Project, name: str) -> Mapping[str, Any] | None:
    try:
        return project.task_file(project.task_folders[name]).data
    except InputError:
        return None
