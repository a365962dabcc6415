"""Name the work tables that hold a script's temporary tables, and drop them, also after a crash."""

import re
import secrets
from pathlib import Path
from urllib.parse import quote

from sqlkit.engines.base import Engine
from sqlkit.project import Project
from sqlkit.project.locks import file_lock, script_lock_name, try_lock
from sqlkit.project.sensitive_columns import forget_copied_columns

_OWNER = re.compile(r"\.t([0-9a-f]{16})_")


class TemporaryStorage:
    """One script's share of the work database.

    The script holds a lock while it runs. An empty file records that the tables are this workspace's,
    since others may use the same work database.
    """

    def __init__(self, project: Project, script_id: str) -> None:
        self._project, self._id, self._count = project, script_id, 0
        self._lock = file_lock(project.state_folder, script_lock_name(script_id))
        self._marker = _folder(project) / script_id

    @classmethod
    def open(cls, project: Project) -> "TemporaryStorage":
        storage = cls(project, secrets.token_hex(8))
        storage._lock.acquire()
        storage._marker.parent.parent.mkdir(mode=0o700, exist_ok=True)
        storage._marker.parent.mkdir(exist_ok=True)
        storage._marker.touch()
        return storage

    def new_name(self, engine: Engine) -> str:
        self._count += 1
        return f"{engine.work_database}.t{self._id}_{self._count}_"

    def close(self, engine: Engine) -> None:
        """Drop the tables, unless another script is using them. After an error they are left for later."""
        if not (self._lock.is_locked or try_lock(self._lock)):
            return
        try:
            with engine.session():
                names = [name for name in engine.work_tables() if self._id in _OWNER.findall(name)]
                engine.drop(names)
            for name in names:
                forget_copied_columns(self._project, name)
            self._marker.unlink(missing_ok=True)
            Path(self._lock.lock_file).unlink(missing_ok=True)
        finally:
            self._lock.release()


def recorded_scripts(project: Project) -> set[str]:
    """Return the ids of the scripts that have temporary tables, or had when they crashed."""
    return {path.name for path in _folder(project).glob("*")}


def drop_abandoned(project: Project, engine: Engine, work_tables: list[str]) -> None:
    """Drop the temporary tables of the scripts that have crashed."""
    scripts = recorded_scripts(project)
    if not engine.capabilities.remote:
        # A backup has the tables of a script that was running, but not its file.
        scripts.update(_OWNER.findall(" ".join(work_tables)))
    for script_id in scripts:
        TemporaryStorage(project, script_id).close(engine)


def _folder(project: Project) -> Path:
    return project.state_folder / "sessions" / f"temporary.{quote(project.connection_name, safe='')}"
