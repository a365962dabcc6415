"""The last firings, with links to their runs."""

from contextlib import suppress
from typing import Literal

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.scheduler import Firing, firings
from sqlkit.ui import formatting, layout, page_context

_SHOWN = 20
_WATCH_SECONDS = 3
_WIDTHS = (3.2, 4.4, 1.4, 5, 1.8)
_COLOURS: dict[str, Literal["green", "red", "orange"]] = {
    "done": "green",
    "failed": "red",
    "missed": "orange",
    "cancelled": "orange",
}


@st.fragment(run_every=_WATCH_SECONDS)
def show() -> None:
    workspace = page_context.workspace()
    found = firings(workspace.project(), _SHOWN)
    layout.section("Last firings", "The newest first." if found else "")
    if not found:
        layout.empty_state("Nothing has fired yet", "Unpause a schedule, and its firings appear here.")
    for firing in found:
        due, what, state, message, link = st.columns(_WIDTHS)
        due.markdown(formatting.timestamp(firing.due))
        what.markdown(f"**{formatting.escape(firing.task)}** {formatting.escape(firing.partition)}")
        if undo := _undone_by(firing):
            state.badge("Undone", color="gray")
            message.caption(f"Run {undo} undid what it wrote.")
        else:
            state.badge(firing.state.capitalize(), color=_COLOURS.get(firing.state, "primary"))
            message.caption(formatting.escape(formatting.page_message(_outcome(firing))))
        if firing.run:
            choices = {"run": str(firing.run), "connection": workspace.connection}
            link.page_link(
                "pages/runs.py",
                label=f"Run {firing.run}",
                icon=":material/arrow_forward:",
                query_params=choices,
            )


def _undone_by(firing: Firing) -> int | None:
    with suppress(InputError):
        return page_context.workspace().ledger.get(firing.run).undone_by if firing.run else None
    return None


def _outcome(firing: Firing) -> str:
    merged = f"Catches up on {firing.times:,} firings." if firing.times > 1 else ""
    return " ".join(filter(None, [merged, firing.message, firing.webhook and f"Webhook: {firing.webhook}."]))
