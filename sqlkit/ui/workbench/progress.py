"""A clock and a Cancel button for work that goes on in a thread."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from sqlkit.ui import formatting
from sqlkit.ui.jobs import Job

_POLL_SECONDS = 0.5


@st.fragment(run_every=_POLL_SECONDS)
def show(work: Job[Any], doing: Callable[[], str]) -> None:
    if work.wait():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        text = "Cancelling" if work.cancelled else formatting.escape(doing())
        st.markdown(f":material/hourglass_top: {text}: {work.seconds:,.0f} s", width="stretch")
        st.button("Cancel", "cancel_script", on_click=work.cancel, icon=":material/stop:")
