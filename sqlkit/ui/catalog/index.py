"""The Catalog's first view: the databases by layer, one database's tables, or the results of a search."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.project.config_files import unknown_name
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.databases import (
    OTHER_LAYER,
    CatalogListing,
    ListedTable,
    SearchHit,
    list_tables,
    search,
    with_columns,
)

_PAGE_COLUMNS = 3
_MAX_TABLES_PER_BOX = 8
_MAX_LINKS = 150
_MAX_HITS = 40
_MAX_COLUMNS_PER_HIT = 6


def load_listing(connection: str | None = None) -> CatalogListing:
    """Return the cached list of tables on `connection`, which by default is this tab's."""
    if connection is None or connection == page_context.snapshot().connection:
        return page_context.cached_metadata("listing", list_tables)
    project, key = (
        page_context.workspace_on(connection).project(),
        ("listing", page_context.metadata_version()),
    )
    return page_context.cached_on(connection, key, partial(list_tables, project))


def show(search_text: str) -> None:
    listing = load_listing()
    if database := url_widgets.params().get("database"):
        if database not in listing.databases:
            raise unknown_name("database", database, listing.databases)
        listing = replace(listing, entries=listing.in_database(database))
        with st.container(horizontal=True, vertical_alignment="center"):
            layout.page_link("catalog", "All databases", {"q": search_text}, icon=":material/arrow_back:")
            layout.header(database, pluralize(len(listing.entries), "table"), 2)
    if search_text.strip():
        listing = page_context.cached_metadata(("columns", database), partial(with_columns, listing))
        _show_hits(search(listing.entries, search_text), search_text)
    elif database:
        _show_database(listing.entries)
    elif listing.entries:
        _show_layers(listing)
    else:
        layout.empty_state("No tables yet", "Define one in the workspace's tables folder, or import a file.")
    if listing.notes:
        with st.expander("Some things are not listed", icon=":material/warning:"):
            st.markdown(formatting.escape("\n".join(listing.notes)))


def _show_layers(listing: CatalogListing) -> None:
    boxes = [(layer, database) for layer, databases in listing.by_layer().items() for database in databases]
    links_per_box = min(_MAX_TABLES_PER_BOX, _MAX_LINKS // len(boxes))
    for start in range(0, len(boxes), _PAGE_COLUMNS):
        row = boxes[start : start + _PAGE_COLUMNS]
        for column, (layer, database) in zip(st.columns(_PAGE_COLUMNS), row, strict=False):
            entries = listing.in_database(database)
            with column.container(border=True, gap="xsmall", height="stretch"):
                count = pluralize(len(entries), "table")
                layout.header(database, count, 3, f"{layer} layer" if layer != OTHER_LAYER else "")
                for entry in entries[:links_per_box]:
                    _table_link(entry, entry.name.partition(".")[2])
                if len(entries) > links_per_box:
                    layout.page_link(
                        "catalog", f"All {count}", {"database": database}, icon=":material/list:"
                    )


def _show_database(entries: Sequence[ListedTable]) -> None:
    if not entries:
        layout.empty_state("No tables", "This database is empty.")
    shown = entries[:_MAX_LINKS]
    height = math.ceil(len(shown) / _PAGE_COLUMNS)
    for index, column in enumerate(st.columns(_PAGE_COLUMNS)):
        with column.container(gap="xsmall"):
            for entry in shown[index * height : (index + 1) * height]:
                _table_link(entry, entry.name.partition(".")[2])
    if len(entries) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(entries):,}. Search for the others.")


def _show_hits(hits: Sequence[SearchHit], search_text: str) -> None:
    if not hits:
        hint = "Names of tables and columns, and comments, were searched."
        layout.empty_state(f"Nothing has '{search_text.strip()}'", hint)
        return
    layout.section(pluralize(len(hits), "table"), f"The first {_MAX_HITS}." if len(hits) > _MAX_HITS else "")
    for hit in hits[:_MAX_HITS]:
        with st.container(gap=None):
            _table_link(hit.entry, short_name(hit.entry.name), search_text if hit.columns else "")
            if names := [f"{c.path} ({c.comment})" if c.comment else c.path for c in hit.columns]:
                shown, rest = names[:_MAX_COLUMNS_PER_HIT], len(names[_MAX_COLUMNS_PER_HIT:])
                more = f" and {rest:,} more" if rest else ""
                st.caption(formatting.escape(f"Columns: {', '.join(shown)}{more}"))


def _table_link(entry: ListedTable, name: str, column_search: str = "") -> None:
    label = f"**{formatting.escape(name)}**"
    if note := entry.comment if entry.stored else "not created":
        label += f" :gray[{formatting.escape(' '.join(note.split()))}]"
    layout.page_link("catalog", label, {"table": short_name(entry.name), "find": column_search})
