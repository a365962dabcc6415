"""What the read models share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from unicodedata import normalize

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import Engine, MissingError
from sqlkit.sql import build
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table

Fetch = Callable[[exp.Query], pa.Table]
"""Gives a query's rows. The app passes one that caches them, and notes the SQL."""


def column_text(table: Table, name: str) -> exp.Expr:
    column = build.column(name)
    return column if pa.types.is_string(table.column(name).type) else exp.cast(column, exp.DType.TEXT)


def equals(table: Table, name: str, text: str | None) -> exp.Expr:
    column = column_text(table, name)
    return column.is_(exp.null()) if text is None else column.eq(build.literal(text))


def between(table: Table, name: str, first: str, last: str) -> exp.Expr:
    return exp.Between(this=column_text(table, name), low=build.literal(first), high=build.literal(last))


def accent_insensitive_pattern(word: str) -> str:
    """A pattern for a word in lower case, whichever accents its Latin letters have."""
    latin = [chr(code) for code in range(0xE0, 0x180) if chr(code).islower()]
    pieces = []
    for letter in word:
        bare = normalize("NFD", letter)[0]
        accented = "".join(other for other in latin if normalize("NFD", other)[0] == bare)
        pieces.append(f"[{bare}{accented}]" if accented else re.escape(letter))
    return "".join(pieces)


def count_rows(fetch: Fetch, query: exp.Select) -> int:
    unordered = query.copy()
    unordered.set("order", None)
    return int(fetch(build.select([build.count()], unordered))[0][0].as_py())


def display_value(value: object) -> str:
    """A value in a sentence or a chart, where NULL and the empty string must be seen."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return "(none)" if value is None else str(value) or "(empty)"


@dataclass(frozen=True)
class TableMetadata:
    table: Table
    partitions: list[Partition]

    @property
    def version(self) -> int:
        """Moves when anyone adds or drops a partition, or the metastore notes a write to the table."""
        return hash((self.table, *self.table.properties.items(), *self.partitions))


def read_table_metadata(engine: Engine, name: str) -> TableMetadata | None:
    try:
        table = engine.describe(name)
    except MissingError:
        return None
    return TableMetadata(table, engine.partitions(table) if table.partition_by else [])
