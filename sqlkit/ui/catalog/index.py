"""The databases by layer, and what a search finds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.project.config_files import unknown_name
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.databases import (
    OTHER_LAYER,
    CatalogEntry,
    CatalogListing,
    SearchHit,
    search,
    with_columns,
)

STYLE = Path(__file__).with_name("style.css")
_ACROSS = 3
_MOST_IN_A_BOX = 8
_MOST_LINKS = 150
_MOST_HITS = 40
_MOST_PARTS = 6


def show(listing: CatalogListing, text: str) -> None:
    if database := url_widgets.params().get("database"):
        if database not in listing.databases:
            raise unknown_name("database", database, listing.databases)
        listing = replace(listing, entries=listing.in_database(database))
        with st.container(horizontal=True, vertical_alignment="center"):
            layout.page_link("catalog", "All databases", {"q": text}, icon=":material/arrow_back:")
            layout.header(database, pluralize(len(listing.entries), "table"), 2)
    if text.strip():
        listing = page_context.cached_metadata(
            ("columns", database), lambda p, engine: with_columns(listing, p, engine)
        )
        _show_hits(search(listing.entries, text), text)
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
    room = min(_MOST_IN_A_BOX, _MOST_LINKS // len(boxes))
    for start in range(0, len(boxes), _ACROSS):
        for place, (layer, database) in zip(
            st.columns(_ACROSS), boxes[start : start + _ACROSS], strict=False
        ):
            entries = listing.in_database(database)
            with place.container(border=True, gap="xsmall", height="stretch"):
                count = pluralize(len(entries), "table")
                layout.header(database, count, 3, f"{layer} layer" if layer != OTHER_LAYER else "")
                for entry in entries[:room]:
                    _link(entry, entry.name.partition(".")[2])
                if len(entries) > room:
                    layout.page_link(
                        "catalog", f"All {count}", {"database": database}, icon=":material/list:"
                    )


def _show_database(entries: Sequence[CatalogEntry]) -> None:
    if not entries:
        layout.empty_state("No tables", "This database is empty.")
    shown = entries[:_MOST_LINKS]
    height = -(-len(shown) // _ACROSS)
    for number, place in enumerate(st.columns(_ACROSS)):
        with place.container(gap="xsmall"):
            for entry in shown[number * height : (number + 1) * height]:
                _link(entry, entry.name.partition(".")[2])
    if len(entries) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(entries):,}. Search for the others.")


def _show_hits(hits: Sequence[SearchHit], text: str) -> None:
    if not hits:
        layout.empty_state(
            f"Nothing has '{text.strip()}'", "Names of tables and columns, and comments, were searched."
        )
        return
    cut = f"The first {_MOST_HITS}." if len(hits) > _MOST_HITS else ""
    layout.section(pluralize(len(hits), "table"), cut)
    for hit in hits[:_MOST_HITS]:
        with st.container(gap=None):
            _link(hit.entry, short_name(hit.entry.name), text if hit.parts else "")
            if hit.parts:
                parts = [f"{p.path} ({p.comment})" if p.comment else p.path for p in hit.parts[:_MOST_PARTS]]
                more = f" and {len(hit.parts) - len(parts):,} more" if len(hit.parts) > len(parts) else ""
                st.caption(formatting.escape(f"Columns: {', '.join(parts)}{more}"))


def _link(entry: CatalogEntry, name: str, found_by: str = "") -> None:
    note = entry.comment if entry.stored else "not created"
    label = f"**{formatting.escape(name)}**" + (
        f" :gray[{formatting.escape(' '.join(note.split()))}]" if note else ""
    )
    layout.page_link("catalog", label, {"table": short_name(entry.name), "find": found_by})
