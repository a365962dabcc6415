"""The Import page: upload a file, preview it, and load it into an existing table or a new one."""

import streamlit as st

from sqlkit.ui import layout
from sqlkit.ui.import_file import existing_table, new_table, read_options
from sqlkit.ui.import_file.upload import show_run, show_uploader

NEW, EXISTING = "A new table", "An existing table"

layout.header("Import", "CSV and other delimited text, xlsx, JSON or Parquet, gzipped or not.")
upload = show_uploader()
if show_run(upload):
    st.stop()
if not upload:
    layout.empty_state("No file yet", "Drop one above. You see it parsed before anything is written.")
elif parsed := read_options.show(upload):
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.section("Where it goes")
        suggested = existing_table.suggest_table(parsed)
        destination = st.segmented_control(
            "Where it goes",
            [NEW, EXISTING],
            default=EXISTING if suggested else NEW,
            required=True,
            key=f"destination_{upload.key}_{bool(suggested)}",
            label_visibility="collapsed",
        )
    if destination == NEW:
        new_table.show(upload, parsed)
    else:
        existing_table.show(upload, parsed, suggested)
