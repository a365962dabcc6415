"""Upload a file, see it parsed, and load it into a table or make one for it."""

import streamlit as st

from sqlkit.ui import layout
from sqlkit.ui.import_file import existing_table, new_table, outcome, read_options

layout.header("Import", "CSV and other delimited text, xlsx, JSON or Parquet, gzipped or not.")
upload = read_options.upload()
if outcome.show(upload):
    st.stop()
if not upload:
    layout.empty_state("No file yet", "Drop one above. You see it parsed before anything is written.")
elif parsed := read_options.show(upload):
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.section("Where it goes")
        likeliest = existing_table.likeliest_table(parsed)
        places = ["A new table", "An existing table"]
        place = st.segmented_control(
            "Where it goes",
            places,
            default=places[bool(likeliest)],
            required=True,
            key=f"place_{upload.key}_{bool(likeliest)}",
            label_visibility="collapsed",
        )
    if place == places[0]:
        new_table.show(upload, parsed)
    else:
        existing_table.show(upload, parsed, likeliest)
