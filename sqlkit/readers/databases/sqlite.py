"""A SQLite file as a source."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlkit.errors import CancelledError, EngineError
from sqlkit.project.redaction import redact_message
from sqlkit.project.settings import SourceSettings
from sqlkit.readers.databases.base import AbsentSourceError, SourceDatabase

_STEPS_BETWEEN_LOOKS = 100_000


@contextmanager
def opened(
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
        with closing(sqlite3.connect(address, timeout=source.connect_timeout, uri=True)) as link:
            link.set_progress_handler(cancelled, _STEPS_BETWEEN_LOOKS)
            link.execute("begin")
            # Only a read shows whether the file is a database.
            link.execute("pragma schema_version")
            yield SourceDatabase(link.cursor(), "sqlite", {})
    except sqlite3.Error as error:
        if cancelled():
            raise CancelledError("Cancelled.") from None
        # Only this one quotes a row.
        said = redact_message(str(error)) if "with text" in str(error) else error
        raise EngineError(f"The source {name} ({source.path}) cannot be read: {said}.") from None
