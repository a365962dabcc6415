"""The columns into which a write has put sensitive values.

The rows outlive the SQL and the DDL that made them, so today's files alone cannot tell what to mask.
"""

from collections.abc import Mapping, Set
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from sqlkit.errors import InputError
from sqlkit.project.project import Project
from sqlkit.project.stores import require_known_format

COPIED_FORMAT = 1
FOLDER = "sensitive"
SourceColumn = tuple[str, str]
"""A table, and a sensitive column of it."""


class _Stamp(Struct):
    format: int


class _Copied(_Stamp):
    columns: dict[str, set[SourceColumn]]


def read_copied_columns(project: Project, table: str) -> dict[str, set[SourceColumn]]:
    """Of a stored table: such columns, each with where its values came from."""
    return read_copied_file(_path(project, table))


def read_copied_file(path: Path) -> dict[str, set[SourceColumn]]:
    try:
        content = path.read_bytes()
        require_known_format(str(path), msgspec.json.decode(content, type=_Stamp).format, COPIED_FORMAT)
        return msgspec.json.decode(content, type=_Copied).columns
    except FileNotFoundError:
        return {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path}, a list of sensitive columns, is damaged: {error}.") from None


def record_copied_columns(project: Project, table: str, columns: Mapping[str, Set[SourceColumn]]) -> None:
    """Call it before the write, in the table's turn."""
    known = read_copied_columns(project, table)
    both = known | {name: known.get(name, set()) | origins for name, origins in columns.items()}
    if both != known:
        path = _path(project, table)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(_Copied(COPIED_FORMAT, both), order="sorted"))
        draft.replace(path)


def forget_copied_columns(project: Project, table: str) -> None:
    _path(project, table).unlink(missing_ok=True)


def _path(project: Project, table: str) -> Path:
    return project.state_folder / FOLDER / project.connection_name / f"{quote(table, safe='')}.json"
