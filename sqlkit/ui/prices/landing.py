"""The files of the landing folder, and uploading more of them."""

import math

import pyarrow as pa
import streamlit as st

from sqlkit.api import Workspace
from sqlkit.engines.external_tables import landing_reader
from sqlkit.engines.landing_table import advice_on_adding_files, is_landing_table, read_landing_files
from sqlkit.output.text import pluralize
from sqlkit.readers import LandingFile
from sqlkit.runs.records import Run
from sqlkit.runs.signoff import format_range
from sqlkit.sql.tables import Table
from sqlkit.tasks import Task
from sqlkit.ui import formatting, grids, layout, page_context
from sqlkit.ui.runs import panel

# An upload clears these URL parameters, so that the page then chooses the uploaded years.
_CLEAR_PARAMS = dict.fromkeys(("from", "to", "run"))


def list_files(task: Task) -> list[LandingFile] | None:
    """Return the landing files, or None for a cluster's own table, whose files only a scan could describe."""
    if not (table := _landing_table(task)):
        return None
    if task.project.is_folder_table(table):
        with st.spinner("Reading new files"):
            return landing_reader(task.project, table).describe()
    metadata = page_context.table_metadata(table.name)
    is_readable = metadata and is_landing_table(metadata.table)
    return read_landing_files(table, page_context.fetch) if is_readable else None


def show(task: Task, files: list[LandingFile] | None, show_label: bool) -> None:
    if not (table := _landing_table(task)):
        return
    if files is None:
        metadata = page_context.table_metadata(table.name)
        missing = f"There is no {table.short_name} here; `sqlkit setup` creates it."
        layout.section("Files")
        st.info(
            formatting.escape(advice_on_adding_files(metadata.table) if metadata else missing),
            icon=":material/folder:",
        )
        return
    count, project = pluralize(len(files), "file"), task.project
    destination = table.location if project.is_folder_table(table) else project.stored(table).short_name
    layout.section("Files", f"{count} in {destination}. After an upload, reload the years in its files.")
    refusal = panel.write_refusal(table)
    # A new key empties the uploader.
    uploads = st.session_state.setdefault("uploads", [])
    key = f"upload_{len(uploads)}"
    chosen = st.file_uploader(
        "Upload JSON files",
        accept_multiple_files=True,
        key=key,
        disabled=bool(refusal),
        label_visibility="visible" if show_label else "collapsed",
    )
    if chosen:
        replaced = sum(file.name in {other.name for other in files} for file in chosen)
        label = f"Check and add {pluralize(len(chosen), 'file')} to {destination}"

        def start(workspace: Workspace) -> Run:
            run = workspace.upload(table.name, [(file.name, file) for file in chosen], wait=False)
            uploads.append(run.id)
            return run

        label = formatting.escape(f"{label}, replacing {replaced}" if replaced else label)
        panel.start_button(
            label, start, refusal, None, [file.file_id for file in chosen], "upload", _CLEAR_PARAMS
        )
    if years := uploaded_years(task, files):
        first, last = years
        panel.start_button(
            f"Preview reloading {format_range(first, last)}",
            lambda workspace: workspace.run(task.name, start=first, end=last, dry_run=True, wait=False),
            panel.write_refusal(task.target),
            depends_on=years,
            params={"from": first, "to": last, "upload": None},
        )
    panel.show(table, slot="upload")
    if files:
        any_error = any(file.error for file in files)
        rows = [
            {
                "File": file.name,
                "Size (kB)": math.ceil(file.size / 1000),
                "Rows": file.rows,
                "First day": file.first,
                "Last day": file.last,
                **({"Problem": file.error} if any_error else {}),
            }
            for file in sorted(files, key=lambda file: (bool(file.error), file.name), reverse=True)
        ]
        grids.grid(pa.Table.from_pylist(rows), max_rows=6)


def uploaded_years(task: Task, files: list[LandingFile] | None) -> tuple[str, str] | None:
    """Return the first and the last year in the files of the upload that the page shows."""
    if not (task.period and (run := panel.run_in_url("upload")) and run.status == "done" and not run.undoes):
        return None
    names = run.options.files
    years = [year for file in files or () if file.name in names for year in file.years if year >= 1000]
    return (task.period.normalize(min(years)), task.period.normalize(max(years))) if years else None


def _landing_table(task: Task) -> Table | None:
    return next((table for table in task.read_tables if table.external), None)
