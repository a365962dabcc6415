"""The Diff page: compare two tables, two partitions, or the rows before and after a run."""

import streamlit as st

from sqlkit.ui import layout, url_widgets
from sqlkit.ui.diff import form, result

with st.container(horizontal=True, vertical_alignment="center"):
    with st.container(width="content"):
        layout.header("Diff")
    mode = url_widgets.segments("Compare", "mode", form.MODES, form.default_mode(), form.SIDE_PARAMS)
# The default mode depends on the chosen table, so it is fixed in the URL before a table is chosen.
url_widgets.set_params(mode=mode)
if request := form.show(mode):
    result.show(request)
