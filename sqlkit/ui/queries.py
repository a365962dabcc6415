"""Helpers that the pages' `data` modules share. Nothing here imports Streamlit."""

import re
from dataclasses import dataclass
from unicodedata import normalize

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.project import Project
from sqlkit.sql import build
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table
from sqlkit.sql.types import Fetch
from sqlkit.tasks import Task, read_tasks


@dataclass(frozen=True)
class TableMetadata:
    """A table as a cluster's metastore describes it. Reading this starts no job on the cluster."""

    table: Table
    partitions: list[Partition]

    @property
    def is_view(self) -> bool:
        return getattr(self.table, "view", False)

    @property
    def version(self) -> int:
        """A number that changes when anyone adds or drops a partition, or the metastore records a write."""
        return hash((self.table, *self.table.properties.items(), *self.partitions))


def read_table_metadata(engine: Engine, name: str) -> TableMetadata | None:
    try:
        table = engine.describe(name)
    except MissingError:
        return None
    return TableMetadata(table, engine.partitions(table) if table.partition_by else [])


def valid_tasks(project: Project) -> list[Task]:
    """Return the tasks whose files have no error."""
    return [task for task in read_tasks(project).values() if isinstance(task, Task)]


def column_text(table: Table, name: str) -> exp.Expr:
    """Return a column as an expression of type string."""
    column = build.column(name)
    return column if pa.types.is_string(table.column(name).type) else exp.cast(column, exp.DType.TEXT)


def equals(table: Table, name: str, text: str | None) -> exp.Expr:
    column = column_text(table, name)
    return column.is_(exp.null()) if text is None else column.eq(build.literal(text))


def between(table: Table, name: str, first: str, last: str) -> exp.Expr:
    return exp.Between(this=column_text(table, name), low=build.literal(first), high=build.literal(last))


def accent_insensitive_pattern(word: str) -> str:
    """Return a regular expression that matches a lower-case word with any accents on its Latin letters."""
    accented_letters = [chr(code) for code in range(0xE0, 0x180) if chr(code).islower()]
    pieces = []
    for letter in word:
        base = normalize("NFD", letter)[0]
        variants = "".join(other for other in accented_letters if normalize("NFD", other)[0] == base)
        pieces.append(f"[{base}{variants}]" if variants else re.escape(letter))
    return "".join(pieces)


def count_rows(fetch: Fetch, query: exp.Select) -> int:
    unordered = query.copy()
    unordered.set("order", None)
    return int(fetch(build.select([build.count()], unordered))[0][0].as_py())


def display_value(value: object) -> str:
    """Format a value for a sentence or a chart, where NULL and the empty string must be visible."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return "(none)" if value is None else str(value) or "(empty)"
