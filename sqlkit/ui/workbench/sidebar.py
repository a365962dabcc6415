"""The list beside the editor: saved queries, the history, or the tables."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, page_context, url_widgets
from sqlkit.ui.workbench.data.history import HistoryEntry
from sqlkit.ui.workbench.data.saved import saved_queries
from sqlkit.ui.workbench.state import WorkbenchState, history

_LISTS = {"saved": "Saved", "history": "History", "tables": "Tables"}
_MAX_ITEMS = 30
_LIST_PIXELS = 190
_ICONS = {"done": "check", "failed": "close", "cancelled": "block", "replaced": "save", "not run": "edit"}


class _ListItem(NamedTuple):
    title: str
    note: str
    icon: str
    on_click: Callable[[], None]


def show(state: WorkbenchState) -> None:
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(key="list", gap="xsmall"):
        chosen = url_widgets.segments("List", "shelf", _LISTS, resets="search")
        search = url_widgets.text(
            "Search", "search", placeholder="Search", icon=":material/search:", label_visibility="collapsed"
        ).strip()
        list_items = {"saved": _saved_items, "history": _history_items, "tables": _table_items}[chosen]
        items = list_items(state, search.lower())
        with st.container(height=_LIST_PIXELS, border=False, gap=None, key="list_items"):
            for index, item in enumerate(items[:_MAX_ITEMS]):
                st.button(
                    f"**{formatting.escape(item.title[:60])}**  \n{formatting.escape(item.note[:80])}",
                    f"item_{chosen}_{index}_{item.title[:60]}",
                    on_click=item.on_click,
                    type="tertiary",
                    icon=f":material/{item.icon}:",
                    width="stretch",
                )
            if len(items) > _MAX_ITEMS:
                st.caption(f"The first {_MAX_ITEMS}. Search for the others.")
            elif not items:
                st.caption("Nothing matches." if search else "Nothing here yet.")


def _saved_items(state: WorkbenchState, search: str) -> list[_ListItem]:
    return [
        _ListItem(
            query.name,
            query.error or query.description,
            "error" if query.error else "bookmark",
            partial(state.open_query, query.name),
        )
        for query in saved_queries(page_context.project())
        if search in f"{query.name} {query.text}".lower()
    ]


def _history_items(state: WorkbenchState, search: str) -> list[_ListItem]:
    return [
        _ListItem(
            entry.query
            or " ".join(re.sub(r"(?m)^\s*--.*", "", entry.text[:2000]).split())
            or "(only comments)",
            _history_note(entry),
            _ICONS.get(entry.state, "hourglass_top"),
            partial(state.open_entry, entry.id),
        )
        for entry in history().newest(_MAX_ITEMS + 1, search)
    ]


def _history_note(entry: HistoryEntry) -> str:
    # An entry stays "running" if the server stopped during its script.
    outcome = {"done": formatting.duration(entry.seconds), "running": "started"}.get(entry.state, entry.state)
    writes = [pluralize(len(entry.runs), "write")] if entry.runs else []
    started = f"{formatting.local_time(entry.started):%m-%d %H:%M}"
    return " · ".join([started, outcome, *writes, *entry.values.values()])


def _table_items(state: WorkbenchState, search: str) -> list[_ListItem]:
    project = page_context.project()
    notes = {
        table.name: table.comment or ", ".join(table.names)
        for table in map(project.stored, project.tables.values())
        if search in " ".join([table.short_name, table.comment, *table.names]).lower()
    }
    notes |= {name: "" for name in page_context.undefined_tables() if search in name}
    return [
        _ListItem(short_name(name), notes[name], "table", partial(state.open_table, name))
        for name in sorted(notes, key=short_name)
    ]
