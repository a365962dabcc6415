"""The app: `streamlit run app.py`, or `sqlkit ui`."""

import streamlit as st

from sqlkit.ui import auth, shell
from sqlkit.ui.task_pages import subject_page, task_settings


def main() -> None:
    tasks = task_settings()
    shell.show(
        {
            "": [
                st.Page("pages/overview.py", title="Overview", icon=":material/home:", default=True),
                st.Page("pages/backfill.py", title="Backfill", icon=":material/calendar_month:"),
                st.Page("pages/runs.py", title="Runs", icon=":material/history:"),
                st.Page("pages/schedules.py", title="Schedules", icon=":material/schedule:"),
            ],
            "Subjects": [
                subject_page("history", "Employee history", "badge", tasks, "zipper"),
                subject_page("stocks", "Stock reload", "candlestick_chart", tasks, "partition", "candles"),
                subject_page("sales", "Sales metrics", "monitoring", tasks, "rollup"),
                subject_page("night_exits", "Night exits", "bedtime", tasks, "view", "page"),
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
