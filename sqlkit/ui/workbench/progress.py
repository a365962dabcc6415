"""A clock and a Cancel button for work that goes on in a thread."""

from collections.abc import Callable

import streamlit as st

from sqlkit.ui import formatting
from sqlkit.ui.workbench.data.job import Work

_POLL_SECONDS = 0.5


@st.fragment(run_every=_POLL_SECONDS)
def show(work: Work, doing: Callable[[], str]) -> None:
    if work.wait():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        text = "Cancelling" if work.cancelling else formatting.escape(doing())
        st.markdown(f":material/hourglass_top: {text}: {work.seconds:,.0f} s", width="stretch")
        st.button("Cancel", "cancel_script", on_click=work.cancel, icon=":material/stop:")
