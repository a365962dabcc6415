"""What the Catalog and Diff pages ask of a warehouse's metadata."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from sqlkit.engines import Engine
from sqlkit.project import Project
from sqlkit.ui import page_context
from sqlkit.ui.catalog.data.databases import CatalogListing, list_tables
from sqlkit.ui.catalog.data.table_details import TableDetails, table_details

T = TypeVar("T")


def version() -> Hashable:
    """Moves with sqlkit's own writes, and with an edit of the workspace's tables or tasks."""
    workspace = page_context.workspace()
    files = (
        path for pattern in ("sqlkit.toml", "tables/*", "tasks/*/*") for path in workspace.root.glob(pattern)
    )
    found = ((path, path.stat()) for path in sorted(files))
    return workspace.ledger.writes, hash(tuple((path, f.st_mtime_ns, f.st_ctime_ns) for path, f in found))


def found_out(key: Hashable, work: Callable[[Project, Engine], T]) -> T:
    project = page_context.workspace().project()
    return page_context.cached((key, version()), lambda engine: work(project, engine))


def listing() -> CatalogListing:
    return found_out("listing", list_tables)


def listing_on(connection: str) -> CatalogListing:
    project = page_context.workspace_on(connection).project()
    return page_context.cached_on(connection, ("listing", version()), lambda e: list_tables(project, e))


def details(name: str) -> TableDetails:
    return found_out(("details", name), lambda project, engine: table_details(project, engine, name))
