"""A warehouse's databases and tables by layer, and a search of their names, columns and comments."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa
from sqlglot import exp

from sqlkit.engines import ConnectError, Engine
from sqlkit.errors import EngineError
from sqlkit.project import Project
from sqlkit.sql.tables import Column, Table, short_name
from sqlkit.sql.types import format_type
from sqlkit.table_range import describe_table
from sqlkit.ui.queries import valid_tasks

OTHER_LAYER = "Other"
_MAX_DATABASES = 200
_MAX_DESCRIBED_TABLES = 300
# The words that warehouses use in the names of their databases, from the source layer to the reports.
_LAYERS = {
    "Source": ("ods", "raw", "src", "stg", "staging", "landing", "bronze"),
    "Dimension": ("dim",),
    "Detail": ("dwd", "silver"),
    "Wide": ("dwb", "dwm"),
    "Summary": ("dws", "dwt", "gold"),
    "Mart": ("dm", "mart", "marts"),
    "Report": ("rpt", "ads", "app", "report", "reports"),
}


@dataclass(frozen=True)
class ListedTable:
    name: str
    """Its name in tables/, or else its stored name."""
    table: Table | None
    """None if it has not been described yet."""
    stored: bool = True
    task_note: str = ""
    """For a task's view or side table, a note to show if the table has no comment."""

    @property
    def comment(self) -> str:
        return (self.table.comment if self.table else "") or self.task_note

    @property
    def database(self) -> str:
        return self.name.partition(".")[0]


@dataclass(frozen=True)
class CatalogListing:
    databases: list[str]
    entries: list[ListedTable]
    notes: list[str]
    """Messages about what could not be listed."""

    def by_layer(self) -> dict[str, list[str]]:
        layers = {
            name: [d for d in self.databases if layer_of(d) == name] for name in (*_LAYERS, OTHER_LAYER)
        }
        return {name: databases for name, databases in layers.items() if databases}

    def in_database(self, database: str) -> list[ListedTable]:
        return [entry for entry in self.entries if entry.database == database]


@dataclass(frozen=True)
class ColumnPath:
    """A column, or a field at some depth inside a column."""

    path: str
    formatted_type: str
    column: Column
    depth: int = 0

    @property
    def comment(self) -> str:
        return "" if self.depth else self.column.comment

    def matches(self, word: str) -> bool:
        return word in f"{self.path} {self.comment}".casefold()


@dataclass(frozen=True)
class SearchHit:
    entry: ListedTable
    columns: list[ColumnPath]


def layer_of(database: str) -> str:
    """Return the layer that a database's name suggests. Its last word counts most."""
    words = reversed(re.findall("[a-z]+", database))
    return next((layer for word in words for layer, known in _LAYERS.items() if word in known), OTHER_LAYER)


def list_tables(project: Project, engine: Engine) -> CatalogListing:
    """List the tables. On a cluster this sends one statement for each database, and describes no table."""
    defined_by_stored_name = {project.stored_name(name): name for name in project.tables}
    all_databases, notes, stored = engine.databases(), list[str](), set[str]()
    in_use = {name.partition(".")[0] for name in defined_by_stored_name}
    databases = sorted(all_databases, key=lambda name: name not in in_use)[:_MAX_DATABASES]
    if len(databases) < len(all_databases):
        notes.append(f"The tables of {len(databases):,} of {len(all_databases):,} databases are listed.")
    for database in databases:
        with _errors_as_notes(notes, f"{database} cannot be listed"):
            stored.update(engine.tables_in(database))
    tasks = valid_tasks(project)
    task_notes = {table.name: f"Kept by {task.name}" for task in tasks for table in task.written_tables}
    task_notes |= {table.name: task.spec.label for task in tasks for table in task.targets}
    entries = {
        name: ListedTable(name, None, task_note=task_notes.get(name, ""))
        for name in stored - defined_by_stored_name.keys()
    }
    for stored_name, name in defined_by_stored_name.items():
        entries[name] = ListedTable(name, project.tables[name], stored_name in stored)
    databases = sorted({*databases, *(entry.database for entry in entries.values())})
    listing = CatalogListing(databases, [entries[name] for name in sorted(entries)], notes)
    return with_columns(listing, project, engine) if engine.capabilities.cheap_queries else listing


def with_columns(listing: CatalogListing, project: Project, engine: Engine) -> CatalogListing:
    """Return the listing with descriptions of the tables that tables/ does not define, up to a limit."""
    undescribed, notes = [entry.name for entry in listing.entries if not entry.table], list(listing.notes)
    tables = {}
    for name in undescribed[:_MAX_DESCRIBED_TABLES]:
        with _errors_as_notes(notes, f"{short_name(name)} cannot be described"):
            tables[name] = describe_table(project, engine, name)
    if skipped := len(undescribed[_MAX_DESCRIBED_TABLES:]):
        notes.append(f"{skipped:,} tables are searched by name only. Open a database to search its columns.")
    entries = [replace(entry, table=entry.table or tables.get(entry.name)) for entry in listing.entries]
    return CatalogListing(listing.databases, entries, notes)


def search(entries: Iterable[ListedTable], text: str) -> list[SearchHit]:
    """Return the tables that contain every word. Those with all words in the name or one column are first."""
    words, ranked = text.casefold().split(), []
    for entry in entries:
        heading = f"{entry.name} {entry.comment}".casefold()
        remaining = [word for word in words if word not in heading]
        columns = [c for c in column_paths(entry.table) if any(map(c.matches, words))] if entry.table else []
        if all(any(column.matches(word) for column in columns) for word in remaining):
            best = [column for column in columns if all(map(column.matches, remaining or words))]
            rank = (not all(word in entry.name for word in words), bool(remaining), not best)
            ranked.append((rank, SearchHit(entry, best if best or not remaining else columns)))
    return [hit for _, hit in sorted(ranked, key=lambda pair: pair[0])]


def column_paths(table: Table) -> Iterator[ColumnPath]:
    """Yield each column, followed by the fields inside it."""
    for column in table.columns:
        yield ColumnPath(column.name, column.formatted_type, column)
        if pa.types.is_nested(column.type):
            yield from _field_paths(column.name, column.hive_type, column, 1)


def _field_paths(path: str, data_type: exp.DataType, column: Column, depth: int) -> Iterator[ColumnPath]:
    """Yield the fields of a nested type, with paths as in a query: `visits[].place`."""
    if data_type.this == exp.DType.STRUCT:
        for field in data_type.expressions:
            yield ColumnPath(field_path := f"{path}.{field.name}", format_type(field.kind), column, depth)
            yield from _field_paths(field_path, field.kind, column, depth + 1)
    elif data_type.this in (exp.DType.ARRAY, exp.DType.MAP):
        yield from _field_paths(f"{path}[]", data_type.expressions[-1], column, depth)


@contextmanager
def _errors_as_notes(notes: list[str], prefix: str) -> Iterator[None]:
    """Record an error and continue. One forbidden database or broken view must not hide the others."""
    try:
        yield
    except ConnectError:
        raise
    except EngineError as error:
        notes.append(f"{prefix}: {error}")
