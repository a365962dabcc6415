"""Choose the connection, and keep it in sight."""

from html import escape

import streamlit as st

from sqlkit.project.config_files import unknown_name
from sqlkit.ui import colours, page_context, url_state, url_widgets

_NAME = "connection"
_ENGINES = {"duckdb": "DuckDB", "hive": "Hive", "spark": "Spark", "trino": "Trino", "presto": "Presto"}


def choose() -> None:
    first = page_context.first_workspace()
    known = first.project().connections
    # Going to another page empties the URL, so the tab remembers.
    name = url_widgets.params().get(_NAME) or st.session_state.get(_NAME) or first.connection
    if len(known) > 1 or name not in known:
        key = url_state.bind(_NAME, name if name in known else None, _switch, list(known))
        st.selectbox("Connection", list(known), list(known).index(name) if name in known else None, key=key)
    if name not in known:
        # Falling back on another one could send a run to the wrong warehouse.
        raise unknown_name("connection", name, known)
    st.session_state[_NAME] = name
    if len(known) > 1:
        url_widgets.set_params(connection=name)


def show_badge() -> None:
    """In a corner of the window, where neither scrolling nor a closed sidebar hides it."""
    name, settings = page_context.workspace().connection, page_context.connection()
    facts = [_ENGINES[settings.engine], *(["read-only"] if settings.read_only else [])]
    tone = colours.NEUTRAL if settings.embedded else colours.MAIN if settings.read_only else colours.CAUTION
    place = "embedded" if settings.embedded else settings.address
    st.html(
        f'<div class="sk-connection" style="--tone: {tone}" title="{escape(place)}">'
        f"<b>{escape(name)}</b> · {' · '.join(facts)}</div>"
    )


def _switch(name: str | None) -> None:
    if name:
        # A run belongs to one connection; the other choices carry over, for comparing.
        url_widgets.set_params(connection=name, run=None, upload=None)
