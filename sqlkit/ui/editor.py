"""An editor for HiveQL: colours, line numbers, completion, and a mark on the place of an error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

import streamlit as st

from sqlkit.sql.tables import Table

_SOURCES = {
    kind: Path(__file__).with_suffix(f".{kind}").read_text(encoding="utf-8") for kind in ("js", "css")
}


@dataclass
class Draft:
    """Keep it in the session's state. A new one replaces what the browser shows."""

    text: str = ""
    revision: str = field(default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        # As a browser gives it back.
        self.text = self.text.replace("\r\n", "\n").replace("\r", "\n")


def show(
    label: str,
    draft: Draft,
    height: int,
    placeholder: str = "",
    tables: Iterable[Table] = (),
    fault: tuple[int, int | None] | None = None,
    on_submit: Callable[[int], None] = lambda turn: None,
    turn: int = 0,
) -> None:
    """Edits reach `draft` before the page is drawn. `fault` is a line and a column.

    Ctrl+Enter submits, with the `turn` of the drawing that the browser showed then.
    """
    key = f"editor_{label}"

    def take(event: str) -> None:
        sent = st.session_state[key].get(event)
        if sent and sent["revision"] == draft.revision:
            draft.text = str(sent["text"])
            if event == "submit":
                on_submit(sent.get("turn", turn))

    data: dict[str, Any] = {
        "label": label,
        "text": draft.text,
        "revision": draft.revision,
        "turn": turn,
        "height": height,
        "placeholder": placeholder,
        "tables": {t.short_name: [(c.name, c.formatted_type[:24]) for c in t.columns] for t in tables},
        "fault": fault and {"line": fault[0], "column": fault[1]},
    }
    component = st.components.v2.component("sqlkit_editor", js=_SOURCES["js"], css=_SOURCES["css"])
    component(
        key=key, data=data, on_draft_change=lambda: take("draft"), on_submit_change=lambda: take("submit")
    )
