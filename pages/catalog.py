"""Every database and table of the connection, with a search, and each table in full."""

import streamlit as st

from sqlkit.ui import layout, url_widgets
from sqlkit.ui.catalog import index, metadata, table

_OF_A_TABLE = "table view find partition columns filter count"

st.html(index.STYLE)
name = url_widgets.params().get("table", "").strip()
with st.container(horizontal=True, vertical_alignment="center"):
    heading = st.container(width="content")
    text = url_widgets.text(
        "Search",
        "q",
        _OF_A_TABLE,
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
    table.show(metadata.details(name))
else:
    index.show(metadata.listing(), text)
