"""The scripts that were run on the page, with their values and how they ended. No rows are kept."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from sqlkit.project import Project
from sqlkit.project.stores import SqliteFile
from sqlkit.sql.files.sql_file import named_statements

HISTORY_FORMAT = 1
KEPT_ENTRIES = 2_000
_SQL = named_statements(Path(__file__).with_name("history.sql"))


class HistoryEntry(msgspec.Struct):
    text: str
    started: datetime
    values: dict[str, str] = {}
    query: str = ""
    """The saved query that it was opened from."""
    state: Literal["running", "done", "failed", "cancelled", "replaced", "not run"] = "running"
    """`replaced` is a saved query's text from before it was saved again."""
    message: str = ""
    seconds: float = 0.0
    runs: list[int] = []
    user: str = ""
    id: int = 0


class ScriptHistory:
    """One user's."""

    def __init__(self, project: Project) -> None:
        self._path, self._connection = project.state_folder / "history.sqlite", project.connection_name
        # Where nobody signs in, visitors must not be taken for the server's own user.
        self._user = "" if project.visitor and not project.visitor.name else project.user

    def save(self, entry: HistoryEntry) -> None:
        entry.user = self._user
        record = msgspec.json.encode(entry).decode()
        if entry.id:
            self._rows("update", id=entry.id, record=record)
        else:
            [(entry.id,)] = self._rows("add", record=record)
            self._rows("prune", kept=KEPT_ENTRIES)

    def get(self, entry_id: int) -> HistoryEntry | None:
        """Of any connection, so that a script can be tried on one and then on another."""
        return next(iter(self._entries("entry", id=entry_id)), None)

    def newest(self, limit: int, word: str = "") -> list[HistoryEntry]:
        return self._entries("newest", limit=limit, word=word)

    def _entries(self, name: str, **values: object) -> list[HistoryEntry]:
        rows = self._rows(name, **values) if self._path.exists() else []
        return [
            msgspec.structs.replace(msgspec.json.decode(record, type=HistoryEntry), id=n)
            for n, record in rows
        ]

    def _rows(self, name: str, **values: object) -> list[Any]:
        self._path.parent.mkdir(exist_ok=True)
        file = SqliteFile("The workbench's history", self._path, HISTORY_FORMAT, {1: _SQL["create"]})
        with file.reporting_errors(), closing(file.connect()) as database:
            scope = {"connection": self._connection, "user": self._user}
            return database.execute(_SQL[name], {**scope, **values}).fetchall()
