"""A SQLite file as a source."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlkit.errors import CancelledError, EngineError
from sqlkit.project.redaction import redact_message
from sqlkit.project.settings import SourceSettings
from sqlkit.readers.databases.base import AbsentSourceError, SourceDatabase

_STEPS_BETWEEN_CANCEL_CHECKS = 100_000


@contextmanager
def connect(
    name: str, source: SourceSettings, root: Path, cancelled: Callable[[], bool]
) -> Iterator[SourceDatabase]:
    path = root / Path(str(source.path)).expanduser()
    if not path.is_file():
        raise AbsentSourceError(
            f"The source {name} is the file {source.path}, which is not there. "
            f"Point [sources.{name}] of sqlkit.toml at your database."
        )
    try:
        address = f"{path.as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout=source.connect_timeout, uri=True)) as connection:
            connection.set_progress_handler(cancelled, _STEPS_BETWEEN_CANCEL_CHECKS)
            connection.execute("begin")
            # Only a read shows whether the file is a database.
            connection.execute("pragma schema_version")
            yield SourceDatabase(connection.cursor(), "sqlite", {})
    except sqlite3.Error as error:
        if cancelled():
            raise CancelledError("Cancelled.") from error
        # Only the error about undecodable text quotes a value.
        message = redact_message(str(error)) if "with text" in str(error) else error
        raise EngineError(f"The source {name} ({source.path}) cannot be read: {message}.") from error
