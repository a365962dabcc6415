"""The Workbench page's data: forms, jobs, history, saved queries and chart series. No Streamlit here."""
