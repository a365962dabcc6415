"""The embedded warehouse's metastore: the databases, tables and views that scripts have made."""

import os
import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from sqlkit.errors import InputError
from sqlkit.project.stores import require_known_format
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table

METASTORE_FORMAT = 1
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


class ViewEntry(Struct, omit_defaults=True):
    sql: str
    """Its SELECT, which names each table in full and each of its columns."""
    columns: list[tuple[str, str, str]]
    """Names, types and comments."""
    comment: str = ""


class _Stamp(Struct):
    format: int


class LocalMetastore(Struct):
    format: int = METASTORE_FORMAT
    databases: dict[str, str] = {}
    """With their comments."""
    tables: dict[str, TableEntry] = {}
    views: dict[str, ViewEntry] = {}
    left: dict[str, str] = {}
    """Tables whose rows have outlived a DROP, with the DDL that they were written by."""
    half_made: list[str] = []
    """Tables that a statement is creating or dropping, or was when it was cut off."""


def read_metastore(folder: Path) -> LocalMetastore:
    try:
        content = (folder / _FILE).read_bytes()
        require_known_format(
            str(folder / _FILE), msgspec.json.decode(content, type=_Stamp).format, METASTORE_FORMAT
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


_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def partition_path(table: Table, partition: Partition) -> str:
    values = (_ESCAPED.sub(lambda found: f"%{ord(found[0]):02X}", value) for value in partition)
    return "/".join(f"{name.lower()}={value}" for name, value in zip(table.partition_by, values, strict=True))


def find_partition_folders(folder: Path, table: Table) -> dict[Partition, Path]:
    found: dict[Partition, Path] = {(): folder}
    for column in table.partition_by:
        found = {
            (*values, unquote(path.name.partition("=")[2])): path
            for values, parent in found.items()
            for path in sorted(parent.glob("*=?*"))
            if path.name.lower().startswith(f"{column.lower()}=") and path.is_dir() and not path.is_symlink()
        }
    return found
