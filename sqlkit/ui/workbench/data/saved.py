"""Saved queries, which are the files of queries/. Saving never overwrites another query or another edit."""

import re
from dataclasses import dataclass
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import read_script
from sqlkit.project import Project
from sqlkit.project.config_files import read_text, unknown_name
from sqlkit.project.locks import SAVED_QUERIES_LOCK, file_lock
from sqlkit.runs.records import now
from sqlkit.ui.workbench.data.form import SCRIPT_NAME
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory

_MAX_NAME_LENGTH = 60
# Windows does not allow files with these names.
_RESERVED_NAMES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class SavedQuery:
    name: str
    text: str
    description: str = ""
    error: str = ""


def saved_queries(project: Project) -> list[SavedQuery]:
    """Return all saved queries. One that cannot be read has an `error`."""
    return [_read(project, name, path) for name, path in project.query_paths().items()]


def saved_query(project: Project, name: str) -> SavedQuery:
    paths = project.query_paths()
    if name.lower() not in paths:
        raise unknown_name("saved query", name, paths)
    return _read(project, name.lower(), paths[name.lower()])


def save_query(project: Project, title: str, text: str, opened: SavedQuery | None = None) -> SavedQuery:
    """Write a query's file, and return the query.

    Only `opened` may be replaced, and only if its file is unchanged. The old text goes to the history.
    """
    project.require_operator()
    name = opened.name if opened and title.strip().lower() == opened.name else _file_name(title)
    if not re.sub(r"--.*|[\s;]", "", text):
        raise InputError("There is no SQL to save.")
    read_script(text, SCRIPT_NAME)
    with file_lock(project.state_folder, SAVED_QUERIES_LOCK):
        path = project.query_paths().get(name)
        if path and not (opened and opened.name == name):
            raise RefusedError(f"There is a saved query {name} already. Choose another name.")
        if path and opened:
            if _read(project, name, path).text != opened.text:
                raise RefusedError(f"{name} has changed since you opened it. Save yours under another name.")
            ScriptHistory(project).save(HistoryEntry(opened.text, now(), query=name, state="replaced"))
        path = path or project.root / "queries" / f"{name}.sql"
        path.parent.mkdir(exist_ok=True)
        temporary = path.with_name(f".{name}.new")
        temporary.write_text(f"{text.rstrip()}\n", encoding="utf-8")
        temporary.replace(path)
        return _read(project, name, path)


def _file_name(title: str) -> str:
    name = "_".join(title.lower().removesuffix(".sql").split())
    if not re.fullmatch(r"\w[\w-]*", name) or len(name) > _MAX_NAME_LENGTH or _RESERVED_NAMES.fullmatch(name):
        raise InputError(
            f"'{title[:100]}' cannot name a query. "
            f"Use up to {_MAX_NAME_LENGTH} letters, digits, spaces, _ and -."
        )
    return name


def _read(project: Project, name: str, path: Path) -> SavedQuery:
    text = ""
    try:
        text = read_text(path, project.origin(path))
        return SavedQuery(name, text, read_script(text, project.origin(path)).description)
    except InputError as error:
        return SavedQuery(name, text, error=str(error))
