"""Write a new task's files. None is ever overwritten, and a refusal leaves none behind."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Project
from sqlkit.project.config_files import read_text, unknown_name
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.tables import full_name
from sqlkit.tasks import Task, kinds_by_name, read_task, read_tasks


@dataclass(frozen=True)
class NewTask:
    task: str
    files: Sequence[str]
    """The paths of the written files, relative to the workspace."""
    notes: Sequence[str] = ()


def new_task(project: Project, name: str, kind: str = "partition") -> NewTask:
    """Write a small example task from its kind's template. It has its own tables, and runs as it is."""
    name, kind, kinds = require_free_name(project, name), kind.lower(), kinds_by_name()
    if kind not in kinds:
        raise unknown_name("kind", kind, kinds)
    template = kinds[kind].template(name)
    targets = {task.target.name for task in read_tasks(project).values() if isinstance(task, Task)}
    for table in (full_name(name), *(table.name for table in parse_tables(template.tables, "The template"))):
        if table in project.tables or table in targets:
            raise RefusedError(f"There is a table {table} already. Choose another name for the task.")
    settings_path, section = project.root / "sqlkit.toml", template.settings
    if section:
        try:
            tomllib.loads(f"{read_text(settings_path, settings_path.name)}\n{section}")
        except tomllib.TOMLDecodeError as error:
            heading = section.splitlines()[0]
            raise RefusedError(f"sqlkit.toml cannot take a new {heading}. Choose another name.") from error
    files = write_task(project, name, template.task_files, template.tables, template.other_files)
    if section:
        with settings_path.open("a", encoding="utf-8") as settings:
            settings.write(f"\n{section}")
    return NewTask(name, files, template.notes)


def require_free_name(project: Project, name: str) -> str:
    """Return the name in lower case, unless it is invalid or a task already has it."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,79}", name):
        raise InputError(f"'{name}' cannot name a task: use a letter, then up to 79 letters, digits or _.")
    if folder := project.task_folders.get(name.lower()):
        raise RefusedError(f"{project.origin(folder)} already exists. Choose another name.")
    return name.lower()


def write_task(
    project: Project,
    name: str,
    task_files: Mapping[str, str],
    tables: str,
    other_files: Mapping[str, bytes] | None = None,
) -> list[str]:
    """Write a task's files, check that it can be read, and return their paths."""
    project.require_operator()
    texts = {f"tasks/{name}/{path}": text for path, text in task_files.items()}
    texts |= {f"tables/{name}.sql": tables} if tables else {}
    files = {**{origin: text.encode() for origin, text in texts.items()}, **(other_files or {})}
    with ExitStack() as undo:
        for origin, content in files.items():
            path = project.root / origin
            for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            try:
                with path.open("xb") as file:
                    undo.callback(path.unlink)
                    file.write(content)
            except FileExistsError as error:
                raise RefusedError(f"{origin} already exists. Choose another name.") from error
        # A task that comes with other files can be read only once its section is in sqlkit.toml.
        if not other_files:
            read_task(Project(project.root, project.connection_name), name)
        undo.pop_all()
    return list(files)
