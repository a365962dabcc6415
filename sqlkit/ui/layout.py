"""The building blocks of a page: headings, cards, messages, links and download buttons.

Headings and cards are HTML, because Markdown can turn even escaped text into links or emoji.
"""

import mimetypes
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from threading import Timer
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit import runtime

from sqlkit.ui import colours, formatting, url_state, url_widgets

_KEEP_DOWNLOAD_SECONDS = 120
_DEFAULT_MIME_TYPE = "application/octet-stream"


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    note: str = ""
    highlight: str = ""
    """Bold text before the note."""
    link: str = ""
    """A URL that the value links to."""


def header(title: str, note: str = "", level: int = 1, tag: str = "", colour: str = colours.NEUTRAL) -> None:
    badge = f'<span class="sk-tag" style="--tone: {colour}">{escape(tag)}</span>' if tag else ""
    heading = f"<h{level}>{escape(title)}</h{level}>"
    st.html(f'<div class="sk-head">{heading}{badge}<span class="sk-muted">{escape(note)}</span></div>')


def section(title: str, note: str = "") -> None:
    header(title, note, level=3)


def cards(items: Iterable[Card], small: bool = False) -> None:
    def value(card: Card) -> str:
        return f'<a href="{escape(card.link)}">{escape(card.value)}</a>' if card.link else escape(card.value)

    html = "".join(
        f'<div class="sk-card"><dt>{escape(card.label)}</dt><dd>{value(card)} '
        f"<small><b>{escape(card.highlight)}</b> {escape(card.note)}</small></dd></div>"
        for card in items
    )
    st.html(f'<dl class="sk-cards{" sk-small" if small else ""}">{html}</dl>')


def empty_state(title: str, next_step: str, command: str = "") -> None:
    code = f"<br><code>{escape(command)}</code>" if command else ""
    text = f'<strong>{escape(title)}</strong><span class="sk-muted">{escape(next_step)}</span>'
    st.html(f'<div class="sk-empty">{text}{code}</div>')


def error(text: str) -> None:
    """Show an error. `text` is plain text, not Markdown."""
    st.error(formatting.escape(text), icon=":material/error:")


def warning(text: str) -> None:
    """Show a warning. `text` is plain text, not Markdown."""
    st.warning(formatting.escape(text), icon=":material/warning:")


def scroll_to_top(event_id: int) -> None:
    """Scroll to the top of the page once for each `event_id`, however often the page reruns."""
    script = f"""if (window.sqlkitScrolled !== {event_id:d}) {{
        window.sqlkitScrolled = {event_id:d};
        document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
    }}"""
    st.html(f"<span data-script></span><script>{script}</script>", unsafe_allow_javascript=True)


def page_link(page: str, label: str, params: dict[str, object] | None = None, **options: Any) -> None:
    """Link to pages/PAGE.py on the same connection. `label` is Markdown."""
    params = {**(params or {}), "connection": url_widgets.params().get("connection")}
    query = {name: str(value) for name, value in params.items() if value}
    st.page_link(f"pages/{page}.py", label=label, query_params=url_state.link_params(page, query), **options)


def task_link(name: str, prefix: str = "") -> None:
    """Link to a task on the Tasks page."""
    label = f":gray[{prefix}]" * bool(prefix) + f" **{formatting.escape(name)}**"
    page_link("tasks", label, {"task": name}, icon=":material/account_tree:")


def import_link(table: str = "") -> None:
    """Link to the Import page, from a page that has no rows to show."""
    label = formatting.escape(f"Import a file into {table}" if table else "Import a file")
    page_link("import_file", label, {"table": table}, icon=":material/upload_file:")


def download_button(label: str, make_file: Callable[[], bytes], file_name: str, **options: Any) -> None:
    """Show a download button. `make_file` runs only at the click, in another thread."""
    mime_type = mimetypes.guess_type(file_name)[0] or _DEFAULT_MIME_TYPE

    def make_and_keep() -> bytes:
        # Streamlit deletes such a file once any two scripts have ended. On a busy server, that is before the
        # browser requests it. Streamlit names files by their content, so our own reference keeps this one.
        content, files, reference = make_file(), runtime.get_instance().media_file_mgr, uuid4().hex
        files.add(content, mime_type, reference, file_name, is_for_static_download=True)
        release = Timer(_KEEP_DOWNLOAD_SECONDS, files.add, (b"", _DEFAULT_MIME_TYPE, reference))
        release.daemon = True
        release.start()
        return content

    st.download_button(
        label, make_and_keep, file_name, mime_type, icon=":material/download:", on_click="ignore", **options
    )
