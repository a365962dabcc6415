"""Write a new task's files. None is ever overwritten, and a refusal leaves none behind."""

import re
import sqlite3
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.project import Project
from sqlkit.project.config_files import read_text, unknown_name
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.tables import full_name
from sqlkit.tasks import Task, read_task, read_tasks

KINDS = ("partition", "rollup", "zipper", "view", "extract")
_TASKS = Path(__file__).parents[1] / "tasks"
_PLACEHOLDER = "NEW_TASK"


@dataclass(frozen=True)
class NewTask:
    task: str
    files: Sequence[str]
    """From the workspace's folder."""
    notes: Sequence[str] = ()


def new_task(project: Project, name: str, kind: str = "partition") -> NewTask:
    """A small task that runs as it is, with its own tables."""
    name, kind = require_free_name(project, name), kind.lower()
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    template = _TASKS / kind / "template"
    texts = {
        path.relative_to(template).as_posix(): path.read_text("utf-8").replace(_PLACEHOLDER, name)
        for path in sorted(template.rglob("*.*"))
    }
    tables = texts.pop("tables.sql")
    targets = {task.target.name for task in read_tasks(project).values() if isinstance(task, Task)}
    for table in (full_name(name), *(table.name for table in parse_tables(tables, "The template"))):
        if table in project.tables or table in targets:
            raise RefusedError(f"There is a table {table} already. Choose another name for the task.")
    if kind == "extract":
        return _with_source(project, name, texts.pop("source.sql"), texts.pop("source.toml"), texts, tables)
    first = f"Its first rows come with: sqlkit load {name}_source FILE"
    return NewTask(name, write_task(project, name, texts, tables), [first])


def require_free_name(project: Project, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,79}", name):
        raise InputError(f"'{name}' cannot name a task: use a letter, then up to 79 letters, digits or _.")
    if folder := project.task_folders().get(name.lower()):
        raise RefusedError(f"{project.origin(folder)} is there already. Choose another name.")
    return name.lower()


def write_task(
    project: Project,
    name: str,
    own: Mapping[str, str],
    tables: str,
    others: Mapping[str, bytes] | None = None,
) -> list[str]:
    """`own` are the files of the task's folder."""
    project.require_operator()
    texts = {f"tasks/{name}/{path}": text for path, text in own.items()}
    texts |= {f"tables/{name}.sql": tables} if tables else {}
    files = {**{origin: text.encode() for origin, text in texts.items()}, **(others or {})}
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
            except FileExistsError:
                raise RefusedError(f"{origin} is there already. Choose another name.") from None
        if not others:
            read_task(Project(project.root, project.connection_name), name)
        undo.pop_all()
    return list(files)


def _with_source(
    project: Project, name: str, ddl: str, section: str, own: Mapping[str, str], tables: str
) -> NewTask:
    """An extract runs only with a source, so it gets an empty SQLite file, at the end of sqlkit.toml."""
    path = project.root / "sqlkit.toml"
    try:
        tomllib.loads(f"{read_text(path, path.name)}\n{section}")
    except tomllib.TOMLDecodeError:
        raise RefusedError(f"sqlkit.toml cannot take a new [sources.{name}]. Choose another name.") from None
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript(ddl)
        files = write_task(project, name, own, tables, {f"sources/{name}.sqlite": source.serialize()})
    with path.open("a", encoding="utf-8") as settings:
        settings.write(f"\n{section}")
    return NewTask(name, files, [f"Added [sources.{name}] to sqlkit.toml. Point it at your database."])
