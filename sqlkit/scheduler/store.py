"""Which schedules are active, and what they have fired. It is SQLite, shared by every process."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from sqlkit.project import Project
from sqlkit.project.stores import SqliteFile
from sqlkit.sql.files.sql_file import named_statements

SCHEDULES_FORMAT = 2
_SQL = named_statements(Path(__file__).with_name("store.sql"))


class Firing(msgspec.Struct):
    """One time of a schedule, or several that were missed and share a run."""

    task: str
    due: datetime
    """On the clock of the schedule's zone."""
    first: str | None = None
    last: str | None = None
    """The range of partitions; None for a table that has none."""
    times: int = 1
    """How many times it stands for; `due` is the last of them."""
    state: Literal["waiting", "running", "done", "failed", "cancelled", "missed"] = "waiting"
    message: str = ""
    run: int | None = None
    crashes: int = 0
    webhook: str = ""
    """What came of calling it."""
    id: int = 0
    held: str = ""
    """Why some of its partitions are not run, which fails it."""

    @property
    def open(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def partition(self) -> str:
        return span(self.first, self.last)


class Identity(NamedTuple):
    """What stays the same when a task's folder is renamed."""

    target: str
    digest: str
    """Of its settings."""


def span(first: str | None, last: str | None) -> str:
    return first or "" if first == last else f"{first} to {last}"


class ScheduleStore:
    """The part that belongs to one connection."""

    def __init__(self, database: sqlite3.Connection, connection: str) -> None:
        self._db, self._connection = database, connection

    def connections(self) -> list[str]:
        """Every connection on which something may have to fire."""
        return [name for (name,) in self._rows("connections")]

    def active(self) -> dict[str, datetime]:
        """The tasks that are not paused, each with the time through which its firings are claimed."""
        return {task: datetime.fromisoformat(through) for task, through in self._rows("active")}

    def set_through(self, task: str, moment: datetime) -> None:
        self._rows("set_through", task=task, through=moment.isoformat())

    def pause(self, task: str) -> None:
        self._rows("pause", task=task)

    def identities(self) -> dict[str, Identity]:
        return {task: Identity(*rest) for task, *rest in self._rows("identities")}

    def set_identities(self, identities: dict[str, Identity]) -> None:
        if identities != self.identities():
            self._rows("forget_identities")
            for task, identity in identities.items():
                self._rows("add_identity", task=task, **identity._asdict())

    def rename(self, old: str, new: str) -> None:
        for statement in ("rename_active", "rename_firings"):
            self._rows(statement, old=old, new=new)

    def save(self, firing: Firing) -> None:
        firing.id = firing.id or self._rows("add_firing")[0][0]
        self._rows("save_firing", id=firing.id, record=msgspec.json.encode(firing).decode())

    def get(self, firing_id: int) -> Firing:
        return self._firings("firing", id=firing_id)[0]

    def open_firings(self) -> list[Firing]:
        return self._firings("open_firings")

    def failed(self, since: datetime) -> list[Firing]:
        """Those that failed, or whose run was cancelled."""
        return [firing for firing in self._firings("failed_firings") if firing.due >= since]

    def newest(self, limit: int, task: str | None = None) -> list[Firing]:
        return self._firings("newest_firings", task=task, limit=limit)

    def _firings(self, name: str, **values: object) -> list[Firing]:
        return [msgspec.json.decode(record, type=Firing) for (record,) in self._rows(name, **values)]

    def _rows(self, name: str, **values: object) -> list[Any]:
        return self._db.execute(_SQL[name], {"connection": self._connection, **values}).fetchall()


def store_path(root: Path) -> Path:
    return root / ".sqlkit" / "schedules.sqlite"


@contextmanager
def open_store(project: Project, writing: bool = False) -> Iterator[ScheduleStore]:
    """With `writing`, all that is done inside is one transaction. Reading makes no file."""
    path = store_path(project.root)
    if writing:
        path.parent.mkdir(exist_ok=True)
    file = SqliteFile("The record of schedules", path, SCHEDULES_FORMAT, {SCHEDULES_FORMAT: _SQL["create"]})
    in_memory = not (writing or path.exists())
    with file.reporting_errors(), closing(file.connect(in_memory)) as database, database:
        if writing:
            database.execute(_SQL["begin"])
        yield ScheduleStore(database, project.connection_name)
