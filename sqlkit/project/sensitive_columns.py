"""A record of the columns into which a write has put sensitive values.

Rows outlive the SQL and the DDL that produced them, so the current files alone do not show what to mask.
"""

from collections.abc import Mapping, Set
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from sqlkit.project.project import Project
from sqlkit.project.stores import read_json_file
from sqlkit.sql.tables import sensitive_columns

COPIED_FORMAT = 1
FOLDER = "sensitive"
SourceColumn = tuple[str, str]
"""The names of a table and of one of its sensitive columns."""


class _CopiedColumns(Struct):
    format: int
    columns: dict[str, set[SourceColumn]]


def has_sensitive_columns(project: Project) -> bool:
    """Return whether any table of this connection is marked as sensitive, or is recorded here."""
    return any(map(sensitive_columns, project.tables.values())) or any(_folder(project).glob("*.json"))


def read_copied_columns(project: Project, table: str) -> dict[str, set[SourceColumn]]:
    """Return the recorded columns of a stored table, each with the columns that its values came from."""
    return read_copied_file(_path(project, table))


def read_copied_file(path: Path) -> dict[str, set[SourceColumn]]:
    record = read_json_file(path, _CopiedColumns, COPIED_FORMAT, "a list of sensitive columns")
    return record.columns if record else {}


def record_copied_columns(project: Project, table: str, columns: Mapping[str, Set[SourceColumn]]) -> None:
    """Add columns to the record. Call it before the write, while holding the table's lock."""
    known = read_copied_columns(project, table)
    merged = known | {name: known.get(name, set()) | sources for name, sources in columns.items()}
    if merged != known:
        path = _path(project, table)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(_CopiedColumns(COPIED_FORMAT, merged), order="sorted"))
        draft.replace(path)


def forget_copied_columns(project: Project, table: str) -> None:
    _path(project, table).unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    return project.state_folder / FOLDER / project.connection_name


def _path(project: Project, table: str) -> Path:
    return _folder(project) / f"{quote(table, safe='')}.json"
