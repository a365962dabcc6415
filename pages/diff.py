"""Two tables, two partitions, or a run's before and after, compared by key."""

import streamlit as st

from sqlkit.ui import layout, url_widgets
from sqlkit.ui.diff import form, result

with st.container(horizontal=True, vertical_alignment="center"):
    with st.container(width="content"):
        layout.header("Diff")
    mode = url_widgets.segments("Compare", "mode", form.MODES, form.usual_mode(), form.OF_THE_SIDES)
# Choosing a table must not change what the usual mode is.
url_widgets.set_params(mode=mode)
if request := form.choose(mode):
    result.show(request)
