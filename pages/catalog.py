"""The Catalog page: browse or search the connection's tables, and see the details of one."""

from pathlib import Path

import streamlit as st

from sqlkit.ui import catalog, layout, url_widgets
from sqlkit.ui.catalog import index, table

TABLE_PARAMS = "table view find partition column columns filter count"

st.html(Path(catalog.__file__).with_name("style.css"))
name = url_widgets.params().get("table", "").strip()
with st.container(horizontal=True, vertical_alignment="center"):
    heading = st.container(width="content")
    search_text = url_widgets.text(
        "Search",
        "q",
        resets=TABLE_PARAMS,
        placeholder="Search tables, columns and comments",
        label_visibility="collapsed",
        width=360,
        icon=":material/search:",
    )
    if name:
        layout.page_link("catalog", "All tables", icon=":material/arrow_back:")
with heading:
    layout.header("Catalog")
if name:
    table.show(name)
else:
    index.show(search_text)
