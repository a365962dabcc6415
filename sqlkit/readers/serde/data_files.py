"""Which files of a folder are a table's, and what reading them gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sqlkit.errors import InputError
from sqlkit.sql.tables import Table


@dataclass(frozen=True)
class HiveRows:
    rows: pa.Table
    """With the `file_columns` of `table`."""
    notes: list[str]
    table: Table
    """The table that was asked for, with room for nanoseconds if the files have any."""
    bad_values: int
    counts: Mapping[Path, int]
    """How many rows each file gave, in their order."""


def data_files(folder: Path) -> list[Path]:
    """In order of name, but for those that Hive takes for hidden. A folder that is not there has none."""
    try:
        found = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read: {error.strerror}.") from None
    for path in found:
        if path.is_dir():
            raise InputError(f"{folder.name} holds the folder {path.name}, but Hive reads only files there.")
        if path.is_symlink() and folder.resolve() not in path.resolve().parents:
            raise InputError(f"{path.name} is a link that leads out of {folder.name}. Copy the file there.")
    return found
