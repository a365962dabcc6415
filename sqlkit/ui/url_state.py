"""The source of truth for a browser tab's choices. The URL and the widgets are both set from it.

With each request, the browser sends its URL and all widget values. On a busy server these can be seconds
old. So only the changes in them count:

- The URL is read only when the tab navigates: to another page, back or forward, or to a URL that is new.
- The app never sets the value of a widget. If a choice changes in another way, a widget with a new key
  replaces the old one. So if a widget reports another value than last time, the user has changed it.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Params = dict[str, list[str]]
_MAX_REPLACED_WIDGETS = 200
# This parameter makes a link to the open page differ from every URL that the tab has had.
_UNIQUE_PARAM = "visit"


@dataclass
class BoundWidget:
    """A widget that `bind` has made a key for."""

    key: str
    options: object
    value: object
    """The value that the browser shows in it."""
    read: Callable[[Any], object]
    apply: Callable[[Any], None]


@dataclass
class UrlState:
    """A tab's query parameters and widgets, kept in the session state.

    Changing it makes no Streamlit call, because at any such call Streamlit may stop the script.
    """

    page: str | None = None
    params: Params = field(default_factory=dict)
    seen_urls: set[str] = field(default_factory=set)
    """Every set of parameters that the browser has been sent, or has opened."""
    widgets: dict[str, BoundWidget] = field(default_factory=dict)
    replaced_widgets: deque[BoundWidget] = field(default_factory=lambda: deque(maxlen=_MAX_REPLACED_WIDGETS))
    """The browser may still show these, so the user's edits in them still count."""
    shown_widgets: dict[str, BoundWidget] = field(default_factory=dict)
    """The widgets that this rerun has shown so far."""
    edit_count: int = 0
    key_numbers: "count[int]" = field(default_factory=count)

    def update(self, values: Mapping[str, object]) -> None:
        params = dict(self.params)
        for name, value in values.items():
            params[name] = value if isinstance(value, list) else [] if value is None else [str(value)]
        if (params := {name: texts for name, texts in params.items() if texts}) != self.params:
            params.pop(_UNIQUE_PARAM, None)
            self.params = params


def current() -> UrlState:
    state: UrlState = st.session_state.setdefault("url_state", UrlState())
    return state


def begin(page: str) -> None:
    """Apply what the user has done since the last rerun. The shell calls this before each page."""
    state, context = current(), get_script_run_ctx()
    params = {name: st.query_params.get_all(name) for name in st.query_params}
    went_back = bool(context and context.is_history_navigation)
    if page != state.page or went_back or _url_key(params) not in state.seen_urls:
        state.page, state.params, state.widgets = page, params, {}
        state.replaced_widgets.clear()
        state.edit_count += 1
    apply_edits()
    state.shown_widgets = {}
    # The URL is sent even if it is unchanged, because Streamlit drops the unsent messages of a stopped rerun.
    write_url()


def apply_edits() -> bool:
    """Apply the user's changes in widgets, and return whether there were any."""
    state = current()
    count_before = state.edit_count
    for widget in [*state.replaced_widgets, *state.widgets.values()]:
        if widget.key not in st.session_state:
            continue
        if (value := widget.read(st.session_state[widget.key])) != widget.value:
            widget.apply(value)
            widget.value = value
            state.edit_count += 1
    return state.edit_count != count_before


def write_url() -> None:
    state = current()
    state.seen_urls.add(_url_key(state.params))
    st.query_params.from_dict(state.params)


def bind(
    name: str,
    value: object,
    apply: Callable[[Any], None],
    options: object = None,
    read: Callable[[Any], object] = lambda widget_state: widget_state,
) -> str:
    """Return the key for a widget whose default is `value`. `apply` receives the user's new value.

    `read` gets the value from the widget's session state. The browser reports a label or an index, so a
    change of `options` needs a new key too.
    """
    state = current()
    widget = state.widgets.get(name)
    if not widget or (widget.value, widget.options) != (value, options):
        if widget:
            state.replaced_widgets.append(widget)
        widget = BoundWidget(f"{name}_{next(state.key_numbers)}", options, value, read, apply)
    widget.apply = apply
    state.widgets[name] = state.shown_widgets[name] = widget
    return widget.key


def link_params(page: str, params: Mapping[str, str]) -> dict[str, str]:
    """Return the parameters for a link, such that `begin` does not mistake it for an out-of-date URL."""
    state = current()
    if page == state.page and _url_key({name: [text] for name, text in params.items()}) in state.seen_urls:
        return {**params, _UNIQUE_PARAM: str(len(state.seen_urls))}
    return dict(params)


def _url_key(params: Params) -> str:
    return repr(sorted(params.items()))
