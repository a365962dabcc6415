"""The one owner of a browser tab's choices. The URL and the widgets are drawn from it.

Every request repeats the browser's URL and widget values, which on a busy server are seconds old. So neither
is believed for what it says, only for what is new in it:

- The URL is read when the tab goes somewhere: to another page, back or forward, or to a URL it never had.
- A widget is never given another value. Where a choice changes by other means, a new widget takes its place,
  so a widget that reports something else than last time was changed by the user.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Query = dict[str, list[str]]
_KEPT_WIDGETS = 200
# Makes a link to the open page differ from every URL that the tab has had.
_VISIT = "visit"


@dataclass
class Widget:
    key: str
    options: object
    value: object
    """What the browser shows in it."""
    read: Callable[[Any], object]
    apply: Callable[[Any], None]


@dataclass
class UrlState:
    """Changing it calls nothing of Streamlit's, which may stop a script at any call for a newer request."""

    page: str | None = None
    query: Query = field(default_factory=dict)
    known: set[str] = field(default_factory=set)
    """Every query that the browser was sent, or has come with."""
    widgets: dict[str, Widget] = field(default_factory=dict)
    replaced: deque[Widget] = field(default_factory=lambda: deque(maxlen=_KEPT_WIDGETS))
    """The browser may still show these, and what the user does with them counts."""
    drawn: dict[str, Widget] = field(default_factory=dict)
    """Those of this drawing, so far."""
    edits: int = 0
    numbers: "count[int]" = field(default_factory=count)

    def change(self, values: Mapping[str, object]) -> None:
        query = dict(self.query)
        for name, value in values.items():
            query[name] = value if isinstance(value, list) else [] if value is None else [str(value)]
        if (query := {name: texts for name, texts in query.items() if texts}) != self.query:
            query.pop(_VISIT, None)
            self.query = query


def current() -> UrlState:
    found: UrlState = st.session_state.setdefault("address", UrlState())
    return found


def begin(page: str) -> None:
    """Before each drawing: take in what the user has done since the last one."""
    address, context = current(), get_script_run_ctx()
    query = {name: st.query_params.get_all(name) for name in st.query_params}
    went_back = bool(context and context.is_history_navigation)
    if page != address.page or went_back or _spelt(query) not in address.known:
        address.page, address.query, address.widgets = page, query, {}
        address.replaced.clear()
        address.edits += 1
    apply_edits()
    address.drawn = {}
    # Every time, since Streamlit drops the unsent messages of a drawing that was cut short.
    write_url()


def apply_edits() -> bool:
    """Apply what the user has changed in widgets. Says whether there was anything."""
    address = current()
    before = address.edits
    for widget in [*address.replaced, *address.widgets.values()]:
        if widget.key not in st.session_state:
            continue
        if (value := widget.read(st.session_state[widget.key])) != widget.value:
            widget.apply(value)
            widget.value = value
            address.edits += 1
    return address.edits != before


def write_url() -> None:
    address = current()
    address.known.add(_spelt(address.query))
    st.query_params.from_dict(address.query)


def bind(
    name: str,
    value: object,
    apply: Callable[[Any], None],
    options: object = None,
    read: Callable[[Any], object] = lambda state: state,
) -> str:
    """The key for a widget that is drawn with `value` as its default. `apply` gets what the user makes of it.

    The browser reports labels and places, so other `options` need another widget too.
    """
    address = current()
    widget = address.widgets.get(name)
    if not widget or (widget.value, widget.options) != (value, options):
        address.replaced.extend([widget] if widget else [])
        widget = Widget(f"{name}_{next(address.numbers)}", options, value, read, apply)
    widget.apply = apply
    address.widgets[name] = address.drawn[name] = widget
    return widget.key


def link_params(page: str, choices: Mapping[str, str]) -> dict[str, str]:
    """The parameters of a link, such that following it is not taken for an old URL."""
    address = current()
    if page == address.page and _spelt({name: [text] for name, text in choices.items()}) in address.known:
        return {**choices, _VISIT: str(len(address.known))}
    return dict(choices)


def _spelt(query: Query) -> str:
    return repr(sorted(query.items()))
