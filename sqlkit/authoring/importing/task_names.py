"""Name the imported tasks. A job keeps its name from one import to the next."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, count

from sqlkit.authoring.importing.jobs import Job
from sqlkit.authoring.importing.record import ImportRecord
from sqlkit.project import Project
from sqlkit.tasks import Task


class TaskNames:
    def __init__(
        self, project: Project, tasks: Mapping[str, Task], record: ImportRecord, jobs: Iterable[Job]
    ) -> None:
        self._folders, self._tasks, self._record = project.task_folders, tasks, record
        self._titles = {job.title for job in jobs}
        self.chosen: set[str] = set()

    def choose(self, wanted: str, job: Job, target: str, writes: Collection[str]) -> str:
        """Return the job's earlier name, or else `wanted` or a free name like it."""
        earlier = {name: task.file for name, task in self._record.tasks.items() if task.target in writes}
        own = [name for name, title in earlier.items() if title == job.title]
        # Its file may have been renamed.
        own += [name for name, title in earlier.items() if title not in self._titles and len(earlier) == 1]
        stem, branch = _as_name(wanted) or _as_name(target.partition(".")[2]) or "job", _as_name(job.label)
        similar = [f"{stem}_{branch}"[:80]] * (branch not in ("", "all", stem)) + [_as_name(target) or stem]

        def is_available(name: str) -> bool:
            # Without a record, a task of that name and target is taken to be this job's.
            is_same = name not in earlier and name in self._tasks and self._tasks[name].target.name == target
            return name not in self.chosen and (name in own or is_same or name not in self._folders)

        name = next(filter(is_available, chain(own, [stem], similar, (f"{stem}_{n}" for n in count(2)))))
        self.chosen.add(name)
        return name


def _as_name(text: str) -> str:
    return re.sub(r"^[^a-z]+|_+$", "", re.sub(r"[^a-z0-9_]+", "_", text.lower()))[:70]
