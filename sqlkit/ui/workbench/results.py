"""The results of a script: its progress, its error, its writes, and each statement's rows and downloads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import streamlit as st

from sqlkit.errors import CancelledError, Error
from sqlkit.interpreter import StatementResult
from sqlkit.output import exports
from sqlkit.output.text import pluralize
from sqlkit.sql.rewriting.render import abridge
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.jobs import Job
from sqlkit.ui.runs import panel
from sqlkit.ui.workbench import chart
from sqlkit.ui.workbench.data.form import is_curly_quote_at, straighten_quotes
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.state import WorkbenchState

_POLL_SECONDS = 0.5
_MAX_WRITES = 10
_MAX_SENT_STATEMENTS = 30
# More columns of only NULL than this would push the values out of sight.
_MAX_NULL_COLUMNS = 5
# This limits a narrow result's width, so that a number stays near its heading.
_COLUMN_PIXELS = 360
_FILE_WRITERS = {
    "CSV": exports.csv_download,
    "xlsx": exports.xlsx_download,
    "Parquet": exports.parquet_download,
}


def show(state: WorkbenchState) -> None:
    job, entry, connection = state.job, state.entry, page_context.project().connection_name
    if job and state.busy:
        _show_progress(job, lambda: f"Running statement {len(job.results) + 1} on {job.connection}")
    elif job and job.connection == connection:
        values_changed = any(state.values.get(name, old) != old for name, old in job.entry.values.items())
        if state.draft.text != job.entry.text or values_changed:
            st.caption(":material/history: These results are from before your last change. Press Run.")
        _show_error(state, job)
        _show_writes(job.entry.runs)
        _show_statements(job)
    elif job:
        layout.empty_state(f"It last ran on {job.connection}", f"Press Run to run it on {connection}.")
    elif entry and entry.state not in ("not run", "replaced"):
        if entry.message:
            st.warning(formatting.escape(f"When it last ran: {entry.message}"), icon=":material/history:")
        _show_writes(entry.runs)
        title = f"It last ran at {formatting.timestamp(entry.started)}"
        layout.empty_state(title, "Rows are not kept. Press Run to see them.")
    elif state.draft.text.strip():
        layout.empty_state("No results yet", "Press Run, or Ctrl+Enter in the editor.")
    else:
        hint = "Write or paste a script, or choose a saved query or a table on the right."
        layout.empty_state("No results yet", hint)


@st.fragment(run_every=_POLL_SECONDS)
def _show_progress(job: Job[Any], activity: Callable[[], str]) -> None:
    if job.wait():
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        text = "Cancelling" if job.cancelled else formatting.escape(activity())
        st.markdown(f":material/hourglass_top: {text}: {job.seconds:,.0f} s", width="stretch")
        st.button("Cancel", "cancel_script", on_click=job.cancel, icon=":material/stop:")


def _show_error(state: WorkbenchState, job: ScriptJob) -> None:
    if not (error := job.error):
        return
    earlier = f" The {pluralize(len(job.results), 'statement')} before it ran." if job.results else ""
    if isinstance(error, CancelledError):
        st.info(f"Cancelled after {formatting.duration(job.seconds)}.{earlier}", icon=":material/cancel:")
        return
    prefix, message, position = "", str(error), job.error_position
    if position and isinstance(error, Error):
        line, column = position
        prefix, message = (
            f"**Line {line}, column {column}:** " if column else f"**Line {line}:** ",
            error.message,
        )
    # The core's messages name options of the command line.
    message = formatting.page_message(message).replace("(--write)", "(see the Write switch)")
    message = message.replace("--allow-shrink", "Allow shrinking")
    st.error(f"{prefix}{formatting.escape(message[:3000])}{earlier}", icon=":material/error:")
    text = state.draft.text
    if position and is_curly_quote_at(job.entry.text, *position) and straighten_quotes(text) != text:
        st.button("Straighten the quotes", on_click=state.straighten_quotes, icon=":material/format_quote:")


def _show_writes(run_ids: list[int]) -> None:
    """Show the script's runs, the newest first, because that is the order in which they can be undone."""
    workspace = page_context.workspace()
    write_buttons.show_error("run")
    runs = [workspace.get_run(run_id) for run_id in reversed(run_ids[-_MAX_WRITES:])]
    if (undo := panel.run_in_url("run")) and undo.id not in run_ids:
        runs.insert(0, undo)
    runs = [run for run in runs if run.connection == workspace.connection]
    if not runs:
        return
    latest = st.container()
    earlier = st.expander(pluralize(len(runs) - 1, "earlier write")) if len(runs) > 1 else latest
    for index, run in enumerate(runs):
        with (earlier if index else latest).container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                panel.show_heading(run)
                layout.page_link("runs", "Changes", {"run": run.id}, icon=":material/difference:")
            panel.show_outcome(run, "run")
    if len(run_ids) > _MAX_WRITES:
        st.caption(f"The last {_MAX_WRITES} of {len(run_ids):,} writes. The Runs page has them all.")


def _show_statements(job: ScriptJob) -> None:
    if not job.results:
        if not job.error:
            layout.empty_state("Nothing to run", "The script has no statement with a result.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        index = _choose_statement(job.results)
        result = job.results[index]
        _show_summary(job, result)
        views = {"rows": "Rows", "chart": "Chart"}
        if result.rows is None or _is_text(result):
            views = {"rows": "Outcome" if result.rows is None else "Text"}
        view = url_widgets.segments("View", "view", {**views, "sql": "SQL as sent"})
        if "chart" in views:
            _show_downloads(job, index)
    for note in result.notes:
        layout.warning(note)
    if view == "sql":
        _show_sent_sql(result)
    elif result.rows is None:
        st.markdown(formatting.escape(result.message or "Done."))
    elif _is_text(result):
        st.code("\n".join(map(str, result.rows[0].to_pylist())), None)
    elif view == "chart":
        chart.show(result.rows, result.truncated)
    else:
        _show_rows(result.rows)


def _choose_statement(results: list[StatementResult]) -> int:
    """Return the index of the statement to show. The default is the last one that has rows."""
    default = max(range(len(results)), key=lambda index: (results[index].rows is not None, index))
    if len(results) == 1:
        return default
    options = {
        str(number): f"{number} of {len(results)}: {' '.join(result.text[:80].split())}"
        for number, result in enumerate(results, 1)
    }
    number = url_widgets.select(
        "Statement", "statement", options, str(default + 1), label_visibility="collapsed", width=330
    )
    return int(number) - 1


def _is_text(result: StatementResult) -> bool:
    """Return whether the result is a plan or a definition, which reads better as text than in a grid."""
    if result.rows is None or result.refetch:
        return False
    return result.rows.column_names in (["plan"], ["createtab_stmt"])


def _show_summary(job: ScriptJob, result: StatementResult) -> None:
    time = f"{result.seconds:,.2f} s"
    if result.rows is None or job.explain:
        layout.section("Plan" if job.explain else "Done", time)
    elif result.truncated:
        layout.header(f"The first {job.cap:,} rows", time, 3, "There are more", colours.CAUTION)
    else:
        layout.section(pluralize(result.rows.num_rows, "row"), time)


def _show_rows(rows: pa.Table) -> None:
    names, toggle_box = exports.unique_names(rows.column_names), st.container()
    labels, rows = dict(zip(names, rows.column_names, strict=True)), rows.rename_columns(names)
    with_values = [name for name in names if rows[name].null_count < rows.num_rows]
    if with_values and len(names) - len(with_values) > _MAX_NULL_COLUMNS:
        label = f"Show the {len(names) - len(with_values):,} columns that are NULL in all these rows"
        with toggle_box:
            rows = rows if url_widgets.toggle(label, "nulls") else rows.select(with_values)
    grids.rows_grid(rows, labels, width=rows.num_columns * _COLUMN_PIXELS)


def _show_sent_sql(result: StatementResult) -> None:
    if not result.sent:
        st.caption("Nothing was sent to the engine.")
    for sql in result.sent[:_MAX_SENT_STATEMENTS]:
        st.code(abridge(sql), "sql", wrap_lines=True)
    if len(result.sent) > _MAX_SENT_STATEMENTS:
        st.caption(f"The first {_MAX_SENT_STATEMENTS} of {len(result.sent):,} statements.")


def _show_downloads(job: ScriptJob, index: int) -> None:
    """Offer all rows of a statement as files, however few of them the page shows."""
    result = job.results[index]
    if (rows := _fetch_all_rows(job, index) if result.truncated else result.rows) is None:
        return
    values = (f"{name}={value}" for name, value in job.entry.values.items())
    number = index + 1 if len(job.results) > 1 else None
    name = formatting.file_name(job.entry.query or "result", *values, number)[:160]
    for file_type, write in _FILE_WRITERS.items():
        too_many = file_type == "xlsx" and rows.num_rows > exports.SHEET_ROWS
        layout.download_button(
            file_type,
            partial(write, rows),
            f"{name}.{file_type.lower()}",
            disabled=too_many,
            help=f"A sheet holds {exports.SHEET_ROWS:,} rows." if too_many else None,
        )


def _fetch_all_rows(job: ScriptJob, index: int) -> pa.Table | None:
    """Return all rows of a truncated result. Until they are fetched, show a button or the progress."""
    download = job.downloads.get(index)
    if download and not download.wait(_POLL_SECONDS):
        _show_progress(download, lambda: "Fetching all rows")
        return None
    if download and not download.error:
        rows = download.result()
        st.caption(f"All {pluralize(rows.num_rows, 'row')}:", width="content")
        return rows
    if download:
        layout.error(str(download.error))

    def start() -> None:
        job.fetch_all(index, grids.DOWNLOAD_ROWS)

    hint = "Runs this statement again, without the cap."
    st.button("Get all rows to download", help=hint, on_click=start, icon=":material/download:")
    return None
