"""Beside the editor: saved queries, the history, and the tables."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, page_context, url_widgets
from sqlkit.ui.workbench.data.saved import saved_queries
from sqlkit.ui.workbench.state import WorkbenchState, history

_SHELVES = {"saved": "Saved", "history": "History", "tables": "Tables"}
_MOST_ITEMS = 30
_PIXELS = 176
_ICONS = {"done": "check", "failed": "close", "cancelled": "block", "replaced": "save", "not run": "edit"}
_Item = tuple[str, str, str, Callable[[], None]]
"""A title, a note, an icon, and what a click does."""


def show(desk: WorkbenchState) -> None:
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(key="shelf", gap="xsmall"):
        shelf = url_widgets.segments("Shelf", "shelf", _SHELVES, resets="search")
        word = url_widgets.text(
            "Search",
            "search",
            placeholder="Search",
            icon=":material/search:",
            label_visibility="collapsed",
        ).strip()
        items = {"saved": _saved, "history": _history, "tables": _tables}[shelf](desk, word.lower())
        with st.container(height=_PIXELS + 14, border=False, gap=None, key="shelf_items"):
            for number, (title, note, icon, act) in enumerate(items[:_MOST_ITEMS]):
                label = f"**{formatting.escape(title[:60])}**  \n{formatting.escape(note[:80])}"
                st.button(
                    label,
                    f"shelf_{shelf}_{number}_{title[:60]}",
                    on_click=act,
                    type="tertiary",
                    icon=f":material/{icon}:",
                    width="stretch",
                )
            if len(items) > _MOST_ITEMS:
                st.caption(f"The first {_MOST_ITEMS}. Search for the others.")
            elif not items:
                st.caption("Nothing matches." if word else "Nothing here yet.")


def _saved(desk: WorkbenchState, word: str) -> list[_Item]:
    return [
        (
            each.name,
            each.fault or each.description,
            "error" if each.fault else "bookmark",
            partial(desk.open_query, each.name),
        )
        for each in saved_queries(page_context.project())
        if word in f"{each.name} {each.text}".lower()
    ]


def _history(desk: WorkbenchState, word: str) -> list[_Item]:
    items: list[_Item] = []
    for entry in history().newest(_MOST_ITEMS + 1, word):
        start = " ".join(re.sub(r"(?m)^\s*--.*", "", entry.text[:2000]).split()) or "(only comments)"
        state = (
            formatting.duration(entry.seconds)
            if entry.state == "done"
            else entry.state.replace("running", "started")
        )
        facts = [
            f"{formatting.local_time(entry.started):%m-%d %H:%M}",
            state,
            *[pluralize(len(entry.runs), "write")] * bool(entry.runs),
            *entry.values.values(),
        ]
        items.append(
            (
                entry.query or start,
                " · ".join(facts),
                _ICONS.get(entry.state, "hourglass_top"),
                partial(desk.open_entry, entry.id),
            )
        )
    return items


def _tables(desk: WorkbenchState, word: str) -> list[_Item]:
    project = page_context.project()
    others: list[_Item] = [
        (short_name(name), "", "table", partial(desk.open_table, name))
        for name in page_context.undefined_tables()
        if word in name
    ]
    known: list[_Item] = [
        (
            table.short_name,
            table.comment or ", ".join(table.names),
            "table",
            partial(desk.open_table, table.name),
        )
        for table in map(project.stored, project.tables.values())
        if word in " ".join([table.short_name, table.comment, *table.names]).lower()
    ]
    return sorted([*known, *others], key=lambda item: item[0])
