"""Keep the embedded engine's work tables as Parquet files.

In the warehouse file even one row takes a block of 256 kB, and each table slows down every later opening.
"""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path

import duckdb
from duckdb.sqltypes import DuckDBPyType
from sqlglot import exp

from sqlkit.errors import EngineError
from sqlkit.sql import build

_SUFFIX = ".parquet"
# The types that a Parquet file gives back unchanged. They include all of Hive's.
_EXACT_TYPES = re.compile(
    r"boolean|(tiny|small|big|ubig)int|integer|float|double|decimal|varchar|blob|date|timestamp"
)


class WorkFiles:
    """The files of one warehouse's work database. `DuckDB` uses them only while it has a session."""

    def __init__(self, folder: Path, database: str) -> None:
        self._folder, self._database = folder, database

    def __contains__(self, name: str) -> bool:
        return (path := self._path(name)) is not None and path.exists()

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            files = os.listdir(self._folder)  # noqa: PTH208  A Path for each of thousands is slow.
            return [f"{self._database}.{f.removesuffix(_SUFFIX)}" for f in files if f.endswith(_SUFFIX)]
        return []

    def write(self, name: str, rows: duckdb.DuckDBPyRelation) -> bool:
        """Store the rows durably, unless a file cannot hold them exactly. Return whether it did."""
        if not (path := self._path(name)) or not all(map(_is_exact, rows.types)):
            return False
        self._folder.mkdir(exist_ok=True)
        try:
            rows.write_parquet(str(path), use_tmp_file=False)
            # An undo needs these rows after a power cut, so they reach the disk before the write commits.
            _sync(path, os.O_RDWR)
            if os.name == "posix":
                _sync(self._folder, os.O_RDONLY)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return True

    def remove(self, name: str) -> None:
        try:
            if path := self._path(name):
                path.unlink(missing_ok=True)
        except OSError as error:
            # Callers leave a work table that the engine cannot drop for the next sweep.
            raise EngineError(f"The work table {name} cannot be dropped: {error.strerror}.") from error

    def reader(self, name: str) -> exp.Expr:
        """Return the table function that reads a work table."""
        # The workspace's path may have a bracket, or a folder named like a partition.
        pattern = build.literal(glob.escape(str(self._path(name))))
        plain = exp.EQ(this=exp.Var(this="hive_partitioning"), expression=exp.false())
        return build.call("read_parquet", pattern, plain)

    def _path(self, name: str) -> Path | None:
        database, _, table = name.partition(".")
        is_ours = database == self._database and re.fullmatch(r"[a-z0-9_]{1,200}", table)
        return self._folder / f"{table}{_SUFFIX}" if is_ours else None


def _is_exact(kind: DuckDBPyType) -> bool:
    if kind.id in ("list", "map", "struct"):
        return all(name and _is_exact(part) for name, part in kind.children)  # type: ignore[arg-type]
    return bool(_EXACT_TYPES.fullmatch(kind.id))


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
