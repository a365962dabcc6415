"""A warehouse's databases by layer, and a search of its tables, columns and comments."""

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
from sqlkit.tasks import Task, read_tasks

MOST_DATABASES = 200
MOST_DESCRIBED = 300
OTHER_LAYER = "Other"
# The words by which warehouses name their layers, from the source on.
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
class CatalogEntry:
    name: str
    """As tables/ calls it, or else as it is stored."""
    table: Table | None
    """None while only its name is known."""
    stored: bool = True
    made_for: str = ""
    """What a task says of a view that it makes, or of a table that it keeps for itself."""

    @property
    def comment(self) -> str:
        return (self.table.comment if self.table else "") or self.made_for

    @property
    def database(self) -> str:
        return self.name.partition(".")[0]


@dataclass(frozen=True)
class CatalogListing:
    databases: list[str]
    entries: list[CatalogEntry]
    notes: list[str]

    def by_layer(self) -> dict[str, list[str]]:
        layers = {
            name: [d for d in self.databases if layer_of(d) == name] for name in (*_LAYERS, OTHER_LAYER)
        }
        return {name: databases for name, databases in layers.items() if databases}

    def in_database(self, database: str) -> list[CatalogEntry]:
        return [entry for entry in self.entries if entry.database == database]


@dataclass(frozen=True)
class ColumnPath:
    """A column, or a field somewhere inside one."""

    path: str
    spelling: str
    column: Column
    depth: int = 0

    @property
    def comment(self) -> str:
        return "" if self.depth else self.column.comment

    def has(self, word: str) -> bool:
        return word in f"{self.path} {self.comment}".casefold()


@dataclass(frozen=True)
class SearchHit:
    entry: CatalogEntry
    parts: list[ColumnPath]


def layer_of(database: str) -> str:
    words = re.findall("[a-z]+", database)
    return next(
        (name for word in reversed(words) for name, known in _LAYERS.items() if word in known), OTHER_LAYER
    )


def list_tables(project: Project, engine: Engine) -> CatalogListing:
    """On a cluster this takes one statement a database, and describes no table."""
    ours = {project.stored_name(name): name for name in project.tables}
    databases, notes, stored = engine.databases(), list[str](), set[str]()
    needed = {name.partition(".")[0] for name in ours}
    listed = sorted(databases, key=lambda name: name not in needed)[:MOST_DATABASES]
    if len(listed) < len(databases):
        notes.append(f"The tables of {len(listed):,} of {len(databases):,} databases are listed.")
    for database in listed:
        with _noting(notes, f"{database} cannot be listed"):
            stored.update(engine.tables_in(database))
    tasks = [task for task in read_tasks(project).values() if isinstance(task, Task)]
    purposes = {kept.name: f"Kept by {task.name}" for task in tasks for kept in task.written_tables}
    purposes |= {task.target.name: task.spec.label for task in tasks}
    entries = {
        name: CatalogEntry(name, None, made_for=purposes.get(name, "")) for name in stored - ours.keys()
    }
    entries |= {
        name: CatalogEntry(name, project.tables[name], there in stored) for there, name in ours.items()
    }
    named = {entry.database for entry in entries.values()}
    found = CatalogListing(sorted({*listed, *named}), [entries[name] for name in sorted(entries)], notes)
    return with_columns(found, project, engine) if engine.embedded else found


def with_columns(listing: CatalogListing, project: Project, engine: Engine) -> CatalogListing:
    """With the tables described that tables/ lacks, as many as can be in a short while."""
    unknown, notes = [entry.name for entry in listing.entries if not entry.table], list(listing.notes)
    tables = {}
    for name in unknown[:MOST_DESCRIBED]:
        with _noting(notes, f"{short_name(name)} cannot be described"):
            tables[name] = describe_table(project, engine, name)
    if left := len(unknown[MOST_DESCRIBED:]):
        notes.append(f"{left:,} tables are searched by name only. Open a database to search its columns.")
    entries = [replace(entry, table=entry.table or tables.get(entry.name)) for entry in listing.entries]
    return CatalogListing(listing.databases, entries, notes)


def search(entries: Iterable[CatalogEntry], text: str) -> list[SearchHit]:
    """The tables that have every word: first those with all in their name, or else in one column."""
    words, ranked = text.casefold().split(), []
    for entry in entries:
        heading = f"{entry.name} {entry.comment}".casefold()
        rest = [word for word in words if word not in heading]
        parts = (
            [part for part in column_paths(entry.table) if any(map(part.has, words))] if entry.table else []
        )
        if all(any(part.has(word) for part in parts) for word in rest):
            best = [part for part in parts if all(map(part.has, rest or words))]
            rank = (not all(word in entry.name for word in words), bool(rest), not best)
            ranked.append((rank, SearchHit(entry, best if best or not rest else parts)))
    return [hit for _, hit in sorted(ranked, key=lambda pair: pair[0])]


def column_paths(table: Table) -> Iterator[ColumnPath]:
    for column in table.columns:
        yield ColumnPath(column.name, column.formatted_type, column)
        if pa.types.is_nested(column.type):
            yield from _fields(column.name, column.hive_type, column, 1)


def _fields(path: str, kind: exp.DataType, column: Column, depth: int) -> Iterator[ColumnPath]:
    """Paths are as a query spells them: `visits[].place`."""
    if kind.this == exp.DType.STRUCT:
        inside = {f"{path}.{field.name}": field.kind for field in kind.expressions}
        for inner, part in inside.items():
            yield ColumnPath(inner, format_type(part), column, depth)
            yield from _fields(inner, part, column, depth + 1)
    elif kind.this in (exp.DType.ARRAY, exp.DType.MAP):
        yield from _fields(f"{path}[]", kind.expressions[-1], column, depth)


@contextmanager
def _noting(notes: list[str], what: str) -> Iterator[None]:
    """One database that we may not see, or one broken view, must not hide the others."""
    try:
        yield
    except ConnectError:
        raise
    except EngineError as error:
        notes.append(f"{what}: {error}")
