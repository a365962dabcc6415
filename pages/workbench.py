"""Write a script or open a saved query, fill in its form, and run it."""

import streamlit as st

from sqlkit.ui.workbench import composing, results, shelf
from sqlkit.ui.workbench.desk import open_desk

desk = open_desk()
composing.heading(desk)
left, right = st.columns([5, 2])
with left:
    composing.show(desk)
with right:
    shelf.show(desk)
results.show(desk)
