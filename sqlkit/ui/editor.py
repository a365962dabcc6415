"""A HiveQL editor with syntax colours, line numbers, completion, and a mark at the position of an error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from sqlkit.sql.tables import Table

_JS = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
_CSS = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")


@dataclass
class Draft:
    """An editor's text, to keep in the session state. Only a new `Draft` replaces the text in the browser."""

    text: str = ""
    revision: str = field(default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        # A browser sends the text back with these line ends.
        self.text = self.text.replace("\r\n", "\n").replace("\r", "\n")


def show(
    label: str,
    draft: Draft,
    height: int,
    placeholder: str = "",
    tables: Iterable[Table] = (),
    error_position: tuple[int, int | None] | None = None,
    on_submit: Callable[[int], None] = lambda submit_count: None,
    submit_count: int = 0,
    live: bool = False,
) -> None:
    """Show the editor. The user's edits are written to `draft` before the next rerun.

    `tables` are offered for completion, and `error_position` is a line and a column. Ctrl+Enter calls
    `on_submit` with the `submit_count` that the browser had at that moment, which may be out of date.
    With `live`, every pause in typing reruns the page.
    """
    key = f"editor_{label}"

    def receive(event: str) -> None:
        message = st.session_state[key].get(event)
        if message and message["revision"] == draft.revision:
            draft.text = str(message["text"])
            if event == "submit":
                on_submit(message.get("submitCount", submit_count))

    data: dict[str, Any] = {
        "label": label,
        "text": draft.text,
        "revision": draft.revision,
        "submitCount": submit_count,
        "live": live,
        "height": height,
        "placeholder": placeholder,
        "tables": {t.short_name: [(c.name, c.formatted_type[:24]) for c in t.columns] for t in tables},
        "error": error_position and {"line": error_position[0], "column": error_position[1]},
    }
    component = st.components.v2.component("sqlkit_editor", js=_JS, css=_CSS)
    component(
        key=key,
        data=data,
        on_draft_change=lambda: receive("draft"),
        on_submit_change=lambda: receive("submit"),
    )
