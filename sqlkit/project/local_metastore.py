"""The embedded warehouse's metastore: the databases, tables, views and partitions that scripts created."""

import os
import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from sqlkit.project.stores import read_json_file
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table

METASTORE_FORMAT = 1
_FILE = "made.json"
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")
_parse_tables = lru_cache(maxsize=1024)(parse_tables)


class AddedPartition(Struct, frozen=True):
    values: Partition
    location: str


class TableEntry(Struct, omit_defaults=True):
    ddl: str
    outlives: bool = False
    """The table is external but has no folder. Its rows are in the warehouse, and survive a DROP."""
    partitions: list[AddedPartition] = []
    """The partitions that were added to an external table that has a folder."""
    named: list[str] = []
    """The folders outside landing/ that it may read, because a user named them at the command line."""

    @property
    def table(self) -> Table:
        return _parse_tables(self.ddl, _FILE)[0]


class ViewEntry(Struct, omit_defaults=True):
    sql: str
    """The SELECT, with full table names and with no *."""
    columns: list[tuple[str, str, str]]
    """The name, type and comment of each column."""
    comment: str = ""


class LocalMetastore(Struct):
    """The content of made.json. The interpreter changes it, and `Project` reads tables and views from it."""

    format: int = METASTORE_FORMAT
    databases: dict[str, str] = {}
    """The comment of each database."""
    tables: dict[str, TableEntry] = {}
    views: dict[str, ViewEntry] = {}
    left: dict[str, str] = {}
    """The dropped external tables whose rows are still stored, each with its last DDL."""
    half_made: list[str] = []
    """The tables that a statement is creating or dropping, or was when its process died."""
    altering: dict[str, TableEntry] = {}
    """Likewise, the tables that are being altered, each with the entry that it will then have."""


def read_metastore(folder: Path) -> LocalMetastore:
    stored = read_json_file(folder / _FILE, LocalMetastore, METASTORE_FORMAT, "the list of scripts' tables")
    return stored or LocalMetastore()


def write_metastore(folder: Path, metastore: LocalMetastore) -> None:
    """Replace made.json atomically."""
    draft = folder / f"{_FILE}.new"
    with draft.open("wb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(metastore)))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / _FILE)


def partition_path(table: Table, partition: Partition) -> str:
    """Return a partition's folder as Hive names it: dt=2019-07-25/city=bj."""
    values = (_ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", value) for value in partition)
    return "/".join(f"{name.lower()}={value}" for name, value in zip(table.partition_by, values, strict=True))


def find_partition_folders(folder: Path, table: Table) -> dict[Partition, Path]:
    """Return the partitions that have a folder under `folder`, each with that folder."""
    folders: dict[Partition, Path] = {(): folder}
    for column in table.partition_by:
        folders = {
            (*values, unquote(path.name.partition("=")[2])): path
            for values, parent in folders.items()
            for path in sorted(parent.glob("*=?*"))
            if path.name.lower().startswith(f"{column.lower()}=") and path.is_dir() and not path.is_symlink()
        }
    return folders
