"""The Workbench's history: each script that was run, its values, and how it ended. No rows are kept."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from sqlkit.project import Project
from sqlkit.project.stores import SqliteFile
from sqlkit.sql.files.sql_file import named_statements

HISTORY_FORMAT = 1
MAX_ENTRIES = 2_000
_SQL = named_statements(Path(__file__).with_name("history.sql"))


class HistoryEntry(msgspec.Struct):
    text: str
    started: datetime
    values: dict[str, str] = {}
    query: str = ""
    """The name of the saved query that the script was opened from."""
    state: Literal["running", "done", "failed", "cancelled", "replaced", "not run"] = "running"
    """A "replaced" entry holds the text that a saved query had before it was saved again."""
    message: str = ""
    seconds: float = 0.0
    runs: list[int] = []
    user: str = ""
    id: int = 0


class ScriptHistory:
    """One user's history, in .sqlkit/history.sqlite. `ScriptJob` writes it, and the sidebar lists it."""

    def __init__(self, project: Project) -> None:
        self._path, self._connection = project.state_folder / "history.sqlite", project.connection_name
        # In a shared app with no sign-in, users must not see the history of the server's own account.
        self._user = "" if project.visitor and not project.visitor.name else project.user

    def save(self, entry: HistoryEntry) -> None:
        entry.user = self._user
        record = msgspec.json.encode(entry).decode()
        if entry.id:
            self._execute("update", id=entry.id, record=record)
        else:
            [(entry.id,)] = self._execute("add", record=record)
            self._execute("prune", kept=MAX_ENTRIES)

    def get(self, entry_id: int) -> HistoryEntry | None:
        """Return an entry of any connection, so that a script can be run on one and then on another."""
        return next(iter(self._entries("entry", id=entry_id)), None)

    def newest(self, limit: int, search: str = "") -> list[HistoryEntry]:
        return self._entries("newest", limit=limit, word=search)

    def _entries(self, name: str, **values: object) -> list[HistoryEntry]:
        rows = self._execute(name, **values) if self._path.exists() else []
        return [
            msgspec.structs.replace(msgspec.json.decode(record, type=HistoryEntry), id=n)
            for n, record in rows
        ]

    def _execute(self, name: str, **values: object) -> list[Any]:
        self._path.parent.mkdir(exist_ok=True)
        file = SqliteFile("The workbench's history", self._path, HISTORY_FORMAT, {1: _SQL["create"]})
        with file.reporting_errors(), closing(file.connect()) as database:
            scope = {"connection": self._connection, "user": self._user}
            return database.execute(_SQL[name], {**scope, **values}).fetchall()
