"""The embedded warehouse's metastore: the databases, tables and views that scripts have made."""

import os
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from sqlkit.errors import InputError
from sqlkit.project.stores import require_known_format
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table

MADE_FORMAT = 1
_FILE = "made.json"
_parse_tables = lru_cache(maxsize=1024)(parse_tables)


class AddedPartition(Struct, frozen=True):
    values: Partition
    location: str


class TableEntry(Struct, omit_defaults=True):
    ddl: str
    outlives: bool = False
    """It is external, but has no folder: its rows are in the warehouse, and a DROP leaves them there."""
    partitions: list[AddedPartition] = []
    """Those of an external table that has a folder."""
    named: list[str] = []
    """The folders outside landing/ that someone named for it at the command line."""

    @property
    def table(self) -> Table:
        return _parse_tables(self.ddl, _FILE)[0]


class View(Struct, omit_defaults=True):
    sql: str
    """Its SELECT, which names each table in full and each of its columns."""
    columns: list[tuple[str, str, str]]
    """Names, types and comments."""
    comment: str = ""


class _Stamp(Struct):
    format: int


class LocalMetastore(Struct):
    format: int = MADE_FORMAT
    databases: dict[str, str] = {}
    """With their comments."""
    tables: dict[str, TableEntry] = {}
    views: dict[str, View] = {}
    left: dict[str, str] = {}
    """Tables whose rows have outlived a DROP, with the DDL that they were written by."""
    half_made: list[str] = []
    """Tables that a statement is creating or dropping, or was when it was cut off."""


def read_metastore(folder: Path) -> LocalMetastore:
    try:
        content = (folder / _FILE).read_bytes()
        require_known_format(
            str(folder / _FILE), msgspec.json.decode(content, type=_Stamp).format, MADE_FORMAT
        )
        return msgspec.json.decode(content, type=LocalMetastore)
    except FileNotFoundError:
        return LocalMetastore()
    except msgspec.DecodeError as error:
        raise InputError(f"{folder / _FILE}, the list of scripts' tables, is damaged: {error}.") from None


def write_metastore(folder: Path, made: LocalMetastore) -> None:
    draft = folder / f"{_FILE}.new"
    with draft.open("wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(made)))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / _FILE)
