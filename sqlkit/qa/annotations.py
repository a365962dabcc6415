"""What users have told QA about a table: its columns' roles, and the findings that are expected."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec import Struct

from sqlkit.project import Project
from sqlkit.project.locks import annotations_lock_name, file_lock
from sqlkit.project.stores import read_json_file

FORMAT = 1
FOLDER = "qa"
Role = Literal["key", "code", "measure", "time", "text"]


class Expectation(Struct):
    """A mark that a finding is expected."""

    id: int
    check: str
    columns: list[str]
    value: str
    """The value or form whose share was unusual, if the finding is about one."""
    start: str
    end: str
    """The first and last partition, with periods as ISO hours. Both are '' if the finding has none."""
    yearly: bool
    reason: str
    user: str
    time: datetime


class Annotations(Struct):
    """The content of one table's file. The field names are a stored format."""

    format: int = FORMAT
    roles: dict[str, Role] = {}
    """By the column's name in lower case, in the order in which they were set."""
    expected: list[Expectation] = []
    last_id: int = 0


def read_annotations(project: Project, table: str) -> Annotations:
    return read_annotations_file(_path(project, table))


def read_annotations_file(path: Path) -> Annotations:
    return read_json_file(path, Annotations, FORMAT, "a table's roles and expected findings") or Annotations()


def annotations_version(project: Project) -> list[tuple[str, int]]:
    """Return a value that changes when the annotations of any table of this connection do."""
    return sorted((path.name, path.stat().st_mtime_ns) for path in _folder(project).glob("*.json"))


@contextmanager
def editing_annotations(project: Project, table: str) -> Iterator[Annotations]:
    """Yield a table's annotations, and save them afterwards. Only an operator may."""
    project.require_operator()
    path = _path(project, table)
    with file_lock(project.state_folder, annotations_lock_name(project.connection_name)):
        yield (annotations := read_annotations_file(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(annotations))
        draft.replace(path)


def _folder(project: Project) -> Path:
    return project.state_folder / FOLDER / project.connection_name


def _path(project: Project, table: str) -> Path:
    return _folder(project) / f"{quote(table, safe='')}.json"
