"""Partitions as Hive names their folders: dt=2019-07-25/city=bj."""

import re
from pathlib import Path
from urllib.parse import unquote

from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table

_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def partition_path(table: Table, partition: Partition) -> str:
    values = (_ESCAPED.sub(lambda found: f"%{ord(found[0]):02X}", value) for value in partition)
    return "/".join(f"{name.lower()}={value}" for name, value in zip(table.partition_by, values, strict=True))


def found_partitions(folder: Path, table: Table) -> dict[Partition, Path]:
    found: dict[Partition, Path] = {(): folder}
    for column in table.partition_by:
        found = {
            (*values, unquote(path.name.partition("=")[2])): path
            for values, parent in found.items()
            for path in sorted(parent.glob("*=?*"))
            if path.name.lower().startswith(f"{column.lower()}=") and path.is_dir() and not path.is_symlink()
        }
    return found
