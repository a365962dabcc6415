"""The parts of the app's pages. This is the only package that imports Streamlit.

app.py calls `shell.show`, which runs one script of pages/. Each page has a folder here, with its queries in
`data`. A page reads through `page_context`, keeps its choices in the URL with `url_widgets`, and writes
through `write_buttons` or `runs.panel`.
"""
