"""The app: `streamlit run app.py`, or `sqlkit ui`."""

import streamlit as st

from sqlkit.ui import auth, shell


def main() -> None:
    shell.show(
        {
            "": [
                st.Page("pages/overview.py", title="Overview", icon=":material/home:", default=True),
                st.Page("pages/backfill.py", title="Backfill", icon=":material/calendar_month:"),
                st.Page("pages/runs.py", title="Runs", icon=":material/history:"),
                st.Page("pages/schedules.py", title="Schedules", icon=":material/schedule:"),
            ],
            "Subjects": [
                st.Page("pages/history.py", title="Employee history", icon=":material/badge:"),
                st.Page("pages/stocks.py", title="Stock reload", icon=":material/candlestick_chart:"),
                st.Page("pages/sales.py", title="Sales metrics", icon=":material/monitoring:"),
                st.Page("pages/night_exits.py", title="Night exits", icon=":material/bedtime:"),
            ],
            "Tables": [
                st.Page("pages/catalog.py", title="Catalog", icon=":material/database:"),
                st.Page("pages/qa.py", title="Table QA", icon=":material/fact_check:"),
                st.Page("pages/diff.py", title="Diff", icon=":material/difference:"),
                st.Page("pages/workbench.py", title="Workbench", icon=":material/code:"),
                st.Page(
                    "pages/import_file.py", title="Import", icon=":material/upload_file:", url_path="import"
                ),
                st.Page("pages/take_over.py", title="Take over", icon=":material/move_up:"),
            ],
        }
    )


# With a callable, no page can be reached except through `main`.
app = st.App(main, lifespan=shell.lifespan, middleware=auth.middleware())
