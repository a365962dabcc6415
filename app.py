"""The app: `streamlit run app.py`, or `sqlkit ui`."""

import streamlit as st

from sqlkit.ui import auth, shell, task_pages


def main() -> None:
    shell.show(
        {
            "": [
                st.Page("pages/overview.py", title="Overview", icon=":material/home:", default=True),
                st.Page("pages/tasks.py", title="Tasks", icon=":material/account_tree:"),
                task_pages.navigation_entry(task_pages.BACKFILL),
                st.Page("pages/runs.py", title="Runs", icon=":material/history:"),
                st.Page("pages/schedules.py", title="Schedules", icon=":material/schedule:"),
            ],
            "Subjects": task_pages.subject_pages(),
            "Tables": [
                st.Page("pages/catalog.py", title="Catalog", icon=":material/database:"),
                st.Page("pages/qa.py", title="Table QA", icon=":material/fact_check:"),
                st.Page("pages/explain.py", title="Explain", icon=":material/troubleshoot:"),
                st.Page("pages/diff.py", title="Diff", icon=":material/difference:"),
                st.Page("pages/workbench.py", title="Workbench", icon=":material/code:"),
                st.Page(
                    "pages/import_file.py", title="Import", icon=":material/upload_file:", url_path="import"
                ),
                st.Page(
                    "pages/import_project.py", title="Import jobs", icon=":material/drive_folder_upload:"
                ),
                task_pages.navigation_entry(task_pages.TAKE_OVER),
                st.Page(
                    "pages/connections.py", title="Connections", icon=":material/cable:", visibility="hidden"
                ),
            ],
        }
    )


# With a callable, no page can be reached except through `main`.
app = st.App(main, lifespan=shell.lifespan, middleware=auth.middleware())
