"""The files of earlier/, which keep a task's former versions in force for the dates before an edit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from sqlkit.project import Project
from sqlkit.project.project import EARLIER
from sqlkit.project.task_versions import TaskVersion, read_task_folder
from sqlkit.tasks import Task

SETTINGS = "task.toml"


@dataclass(frozen=True)
class EarlierVersion:
    number: str
    files: Mapping[str, str]
    before: str


def stored_versions(project: Project, folder: Path, task: Task | None = None) -> list[EarlierVersion]:
    """Return the versions in a task's earlier/, the oldest first. With `task`, dates are in its format."""
    versions = []
    for path in folder.glob(f"{EARLIER}/*/{SETTINGS}"):
        before = str(project.task_file(path.parent).data.get("before", ""))
        before = task.period.between(before, before)[0] if task and task.period else before
        versions.append(EarlierVersion(path.parent.name, read_task_folder(project, path.parent), before))
    return sorted(versions, key=lambda version: version.before)


def up_to(versions: Sequence[EarlierVersion], previous: TaskVersion, start: str) -> list[EarlierVersion]:
    """Return the versions that build the dates before `start`. `previous` takes those that none has."""
    kept: list[EarlierVersion] = []
    for version in versions:
        if version.before >= start or version.number == str(previous.number):
            return [*kept, EarlierVersion(version.number, version.files, start)]
        kept.append(version)
    return [*kept, EarlierVersion(str(previous.number), previous.files, start)]


def earlier_changes(
    place: str, old: Sequence[EarlierVersion], new: Sequence[EarlierVersion], null_columns: Sequence[str]
) -> dict[str, str | None]:
    """Return the changes that turn `old` into `new`. A version counts only while it has its task.toml."""
    before = {f"{place}/{EARLIER}/{v.number}/{path}": text for v in old for path, text in v.files.items()}
    after: dict[str, str] = {}
    for version in new:
        settings = tomlkit.parse(leaving_null(version.files[SETTINGS], null_columns))
        if str(settings.get("before")) != version.before:
            settings["before"] = version.before
        others = {path: text for path, text in version.files.items() if path != SETTINGS}
        files = {**others, SETTINGS: tomlkit.dumps(settings)}
        after |= {f"{place}/{EARLIER}/{version.number}/{path}": text for path, text in files.items()}
    removed: dict[str, str | None] = dict.fromkeys(path for path in before if path not in after)
    return removed | {path: text for path, text in after.items() if before.get(path) != text}


def leaving_null(settings: str, columns: Sequence[str]) -> str:
    """Return the text of a task.toml with these columns among its `null_columns`."""
    if not columns:
        return settings
    document = tomlkit.parse(settings)
    listed = list(document.get("null_columns", ()))
    if new := [name for name in columns if name.lower() not in map(str.lower, listed)]:
        document["null_columns"] = [*listed, *new]
    return tomlkit.dumps(document)
