"""What the Catalog and Diff pages ask of a warehouse's metadata."""

from sqlkit.ui import page_context
from sqlkit.ui.catalog.data.databases import CatalogListing, list_tables
from sqlkit.ui.catalog.data.table_details import TableDetails, table_details


def listing() -> CatalogListing:
    return page_context.cached_metadata("listing", list_tables)


def listing_on(connection: str) -> CatalogListing:
    project = page_context.workspace_on(connection).project()
    return page_context.cached_on(
        connection, ("listing", page_context.metadata_version()), lambda e: list_tables(project, e)
    )


def details(name: str) -> TableDetails:
    return page_context.cached_metadata(
        ("details", name), lambda project, engine: table_details(project, engine, name)
    )
