"""Every row of a result as a file, however few are shown."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from sqlkit.output import exports
from sqlkit.output.text import pluralize
from sqlkit.ui import formatting, grids, layout
from sqlkit.ui.workbench import progress
from sqlkit.ui.workbench.data.job import ScriptJob

_WRITERS = {"CSV": exports.csv_download, "xlsx": exports.xlsx_download, "Parquet": exports.parquet_download}


def show(job: ScriptJob, number: int) -> None:
    rows, fetch = job.results[number].rows, job.downloads.get(number)
    if job.results[number].truncated:
        if fetch and not fetch.wait(0.5):
            progress.show(fetch, lambda: "Fetching all rows")
            return
        if not fetch or fetch.error:
            if fetch:
                st.error(formatting.escape(str(fetch.error)), icon=":material/error:")
            hint = "Runs this statement again, without the cap."
            start: Callable[[], Any] = partial(job.fetch_all, number, grids.DOWNLOAD_ROWS)
            st.button("Get all rows to download", help=hint, on_click=start, icon=":material/download:")
            return
        rows = fetch.result()
        st.caption(f"All {pluralize(rows.num_rows, 'row')}:", width="content")
    assert rows is not None
    values = (f"{name}={value}" for name, value in job.entry.values.items())
    name = formatting.file_name(
        job.entry.query or "result", *values, number + 1 if len(job.results) > 1 else None
    )[:160]
    for kind, write in _WRITERS.items():
        too_many = kind == "xlsx" and rows.num_rows > exports.SHEET_ROWS
        layout.download_button(
            kind,
            partial(write, rows),
            f"{name}.{kind.lower()}",
            disabled=too_many,
            help=f"A sheet holds {exports.SHEET_ROWS:,} rows." if too_many else None,
        )
