"""The landing folder: what is in it, and uploads."""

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

# The years then follow the upload.
_ANEW = dict.fromkeys(("from", "to", "run"))


def landed(task: Task) -> list[LandingFile] | None:
    """None if the source is a cluster's own table, whose files only a scan could describe."""
    if not (table := _source(task)):
        return None
    if page_context.connection().embedded:
        with st.spinner("Looking through new files"):
            return landing_reader(task.project, table).describe()
    found = page_context.table_metadata(table.name)
    return read_landing_files(table, page_context.fetch) if found and is_landing_table(found.table) else None


def show(task: Task, files: list[LandingFile] | None, opened: bool) -> None:
    if not (table := _source(task)):
        return
    if files is None:
        found = page_context.table_metadata(table.name)
        missing = f"There is no {table.short_name} here; `sqlkit setup` creates it."
        layout.section("Files")
        st.info(
            formatting.escape(advice_on_adding_files(found.table) if found else missing),
            icon=":material/folder:",
        )
        return
    stored = task.project.stored(table)
    count, place = (
        pluralize(len(files), "file"),
        table.location if page_context.connection().embedded else stored.short_name,
    )
    layout.section("Files", f"{count} in {place}. After an upload, reload the years that it holds.")
    refusal = panel.write_refusal(table)
    # A new key empties the uploader.
    uploads = st.session_state.setdefault("uploads", [])
    key = f"upload_{len(uploads)}"
    chosen = st.file_uploader(
        "Upload JSON files",
        accept_multiple_files=True,
        key=key,
        disabled=bool(refusal),
        label_visibility="visible" if opened else "collapsed",
    )
    if chosen:
        replaced = sum(file.name in {each.name for each in files} for file in chosen)
        label = f"Check and add {pluralize(len(chosen), 'file')} to {place}"

        def start(workspace: Workspace) -> Run:
            started = workspace.upload(table.name, [(file.name, file) for file in chosen], wait=False)
            uploads.append(started.id)
            return started

        label = formatting.escape(f"{label}, replacing {replaced}" if replaced else label)
        panel.start_button(label, start, refusal, None, [file.file_id for file in chosen], "upload", _ANEW)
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
    """The first and the last year in the files of the upload on show."""
    if not (task.period and (run := panel.run_in_url("upload")) and run.status == "done" and not run.undoes):
        return None
    names = run.options.files
    years = [year for file in files or () if file.name in names for year in file.years if year >= 1000]
    return (task.period.normalize(min(years)), task.period.normalize(max(years))) if years else None


def _source(task: Task) -> Table | None:
    return next((table for table in task.read_tables if table.external), None)
