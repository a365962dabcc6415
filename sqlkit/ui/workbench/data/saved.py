"""The files of queries/. Saving one never loses another, nor an edit that was made elsewhere."""

import re
from dataclasses import dataclass
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter import read_script
from sqlkit.project import Project
from sqlkit.project.config_files import read_text, unknown_name
from sqlkit.project.locks import SAVED_QUERIES_LOCK, file_lock
from sqlkit.runs.records import now
from sqlkit.ui.workbench.data.history import HistoryEntry, ScriptHistory

_LONGEST_NAME = 60
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class SavedQuery:
    name: str
    text: str
    description: str = ""
    fault: str = ""


def saved_queries(project: Project) -> list[SavedQuery]:
    """One that cannot be read is listed too, with its fault."""
    return [_read(project, name, path) for name, path in project.query_paths().items()]


def saved_query(project: Project, name: str) -> SavedQuery:
    paths = project.query_paths()
    if name.lower() not in paths:
        raise unknown_name("saved query", name, paths)
    return _read(project, name.lower(), paths[name.lower()])


def save_query(project: Project, title: str, text: str, opened: SavedQuery | None = None) -> SavedQuery:
    """`opened` is the only query that may be replaced, if unchanged. Its old text goes to the history."""
    project.require_operator()
    name = opened.name if opened and title.strip().lower() == opened.name else _file_name(title)
    if not re.sub(r"--.*|[\s;]", "", text):
        raise InputError("There is no SQL to save.")
    read_script(text, "The SQL")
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
        draft = path.with_name(f".{name}.new")
        draft.write_text(f"{text.rstrip()}\n", encoding="utf-8")
        draft.replace(path)
        return _read(project, name, path)


def _file_name(title: str) -> str:
    name = "_".join(title.lower().removesuffix(".sql").split())
    if not re.fullmatch(r"\w[\w-]*", name) or len(name) > _LONGEST_NAME or _DEVICES.fullmatch(name):
        raise InputError(
            f"'{title[:100]}' cannot name a query. "
            f"Use up to {_LONGEST_NAME} letters, digits, spaces, _ and -."
        )
    return name


def _read(project: Project, name: str, path: Path) -> SavedQuery:
    text = ""
    try:
        text = read_text(path, project.origin(path))
        return SavedQuery(name, text, read_script(text, project.origin(path)).description)
    except InputError as error:
        return SavedQuery(name, text, fault=str(error))
