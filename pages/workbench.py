"""The Workbench page: write a script or open a saved query, fill in its form, and run it."""

import streamlit as st

from sqlkit.ui.workbench import editor_panel, results, sidebar
from sqlkit.ui.workbench.state import load_state

state = load_state()
editor_panel.show_heading(state)
left, right = st.columns([5, 2])
below = st.container()
with left:
    editor_panel.show(state, below)
with right:
    sidebar.show(state)
results.show(state)
