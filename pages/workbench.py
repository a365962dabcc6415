"""Write a script or open a saved query, fill in its form, and run it."""

import streamlit as st

from sqlkit.ui.workbench import editor_panel, results, sidebar
from sqlkit.ui.workbench.state import open_desk

desk = open_desk()
editor_panel.show_heading(desk)
left, right = st.columns([5, 2])
with left:
    editor_panel.show(desk)
with right:
    sidebar.show(desk)
results.show(desk)
