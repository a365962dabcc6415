"""Wait for a cluster's answer, with its time on show and a way to cancel it."""

from typing import Any

import streamlit as st

from sqlkit.errors import CancelledError
from sqlkit.ui import formatting
from sqlkit.ui.query_cache import Answer

_TICK_SECONDS = 0.5
_CANCELLED = "cancelled_query"


def result_of(answer: Answer, connection: str) -> Any:
    if answer.wait(0) or answer.wait(_TICK_SECONDS):
        return answer.result()
    box = st.session_state["waiting_box"].container(horizontal=True, vertical_alignment="center", border=True)
    clock = box.empty()
    box.button("Cancel", f"cancel_query_{id(answer)}", on_click=_cancel, args=(answer,))
    while not answer.wait(_TICK_SECONDS):
        # Drawing is also what lets Streamlit stop this script for a click.
        clock.markdown(
            f":material/hourglass_top: Reading from **{formatting.escape(connection)}**: {answer.seconds:.0f} s"
        )
    st.session_state["waiting_box"].empty()
    return answer.result()


def begin() -> None:
    """Keep a place for the clock. After a cancel, the page must not ask the same thing again by itself."""
    st.session_state["waiting_box"] = st.container(key="waiting").empty()
    if seconds := st.session_state.pop(_CANCELLED, None):
        raise CancelledError(f"The query was cancelled after {seconds:.0f} s.")


def _cancel(answer: Answer) -> None:
    answer.cancel()
    st.session_state[_CANCELLED] = answer.seconds
