"""What a script gave: its progress, its error, its rows and its writes."""

import pyarrow as pa
import streamlit as st

from sqlkit.errors import CancelledError
from sqlkit.interpreter import StatementResult
from sqlkit.output.exports import unique_names
from sqlkit.output.text import pluralize
from sqlkit.sql.rewriting.render import abridge
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.runs import panel
from sqlkit.ui.workbench import chart, downloads, progress
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.data.quotes import straightened
from sqlkit.ui.workbench.state import WorkbenchState

_MOST_WRITES = 10
_MOST_SENT = 30
# More empty columns than these would push the values out of sight.
_FEW_EMPTY = 5
# So that a lone number does not stand a screen away from its heading.
_COLUMN_PIXELS = 360


def show(desk: WorkbenchState) -> None:
    job, here = desk.job, page_context.workspace().connection
    if job and desk.busy:
        progress.show(job, lambda: f"Running statement {len(job.results) + 1} on {job.connection}")
        return
    if job and job.connection == here:
        if desk.draft.text != job.entry.text or any(
            desk.values.get(n, v) != v for n, v in job.entry.values.items()
        ):
            st.caption(":material/history: What follows is from before your last change. Press Run.")
        _show_error(job)
        if "curly quote" in str(job.error) and straightened(desk.draft.text) != desk.draft.text:
            st.button(
                "Straighten the quotes", on_click=desk.straighten_quotes, icon=":material/format_quote:"
            )
        _show_writes(job.entry.runs)
        _show_statements(job)
    elif job:
        layout.empty_state(f"It last ran on {job.connection}", f"Press Run to see what {here} says.")
    elif desk.entry and desk.entry.state not in ("not run", "replaced"):
        if desk.entry.message:
            st.warning(
                formatting.escape(f"When it last ran: {desk.entry.message}"), icon=":material/history:"
            )
        _show_writes(desk.entry.runs)
        layout.empty_state(
            f"It last ran at {formatting.timestamp(desk.entry.started)}",
            "Rows are not kept. Press Run to see them.",
        )
    elif desk.draft.text.strip():
        layout.empty_state("No results yet", "Press Run, or Ctrl+Enter in the editor.")
    else:
        layout.empty_state(
            "No results yet", "Write or paste a script, or choose a saved query or a table on the right."
        )


def _show_error(job: ScriptJob) -> None:
    kept = f" The {pluralize(len(job.results), 'statement')} before it ran." if job.results else ""
    if isinstance(job.error, CancelledError):
        st.info(f"Cancelled after {formatting.duration(job.seconds)}.{kept}", icon=":material/cancel:")
    elif job.error:
        cause = formatting.page_message(getattr(job.error, "cause", None) or str(job.error))
        # The runner names the command line's flags.
        cause = cause.replace("(--write)", "(see the Write switch)").replace(
            "--allow-shrink", "Allow shrinking"
        )
        line, column = job.error_position or (None, None)
        place = f"**Line {line}{f', column {column}' if column else ''}:** " if line else ""
        st.error(f"{place}{formatting.escape(cause[:3000])}{kept}", icon=":material/error:")


def _show_writes(run_ids: list[int]) -> None:
    """The newest first, which is the order in which they can be undone."""
    workspace = page_context.workspace()
    write_buttons.show_error("run")
    runs = [workspace.get_run(run_id) for run_id in reversed(run_ids[-_MOST_WRITES:])]
    if (undo := panel.run_in_url("run")) and undo.id not in run_ids:
        runs.insert(0, undo)
    runs = [run for run in runs if run.connection == workspace.connection]
    if not runs:
        return
    latest = st.container()
    earlier = st.expander(pluralize(len(runs) - 1, "earlier write")) if len(runs) > 1 else latest
    for number, run in enumerate(runs):
        with (earlier if number else latest).container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                panel.show_heading(run)
                layout.page_link("runs", "Changes", {"run": run.id}, icon=":material/difference:")
            panel.show_outcome(run, "run")
    if len(run_ids) > _MOST_WRITES:
        st.caption(f"The last {_MOST_WRITES} of {len(run_ids):,} writes. The Runs page has them all.")


def _show_statements(job: ScriptJob) -> None:
    if not (results := job.results):
        if not job.error:
            layout.empty_state("Nothing to run", "The script has no statement with a result.")
        return
    bar = st.container(horizontal=True, vertical_alignment="center")
    number = max(range(len(results)), key=lambda index: (results[index].rows is not None, index))
    if len(results) > 1:
        options = {
            str(place): f"{place} of {len(results)}: {' '.join(each.text[:80].split())}"
            for place, each in enumerate(results, 1)
        }
        with bar:
            look = {"label_visibility": "collapsed", "width": 330}
            number = (
                int(url_widgets.select("Statement", "statement", options, str(number + 1), "", **look)) - 1
            )
    result = results[number]
    views = {"rows": "Rows", "chart": "Chart"}
    if result.rows is None or _is_text(result):
        views = {"rows": "Outcome" if result.rows is None else "Text"}
    with bar:
        _show_summary(job, result)
        view = url_widgets.segments("View", "view", {**views, "sql": "SQL as sent"})
        if "chart" in views:
            downloads.show(job, number)
    for note in result.notes:
        st.warning(formatting.escape(note), icon=":material/warning:")
    if view == "sql":
        _show_sent(result)
    elif result.rows is None:
        st.markdown(formatting.escape(result.message or "Done."))
    elif _is_text(result):
        st.code("\n".join(map(str, result.rows[0].to_pylist())), None)
    elif view == "chart":
        chart.show(result.rows, result.truncated)
    else:
        _show_rows(result.rows)


def _is_text(result: StatementResult) -> bool:
    """A plan or a definition, whose lines a grid would lose."""
    return (
        result.rows is not None
        and result.rows.column_names in (["plan"], ["createtab_stmt"])
        and not result.refetch
    )


def _show_rows(rows: pa.Table) -> None:
    names, box = unique_names(rows.column_names), st.container()
    labels, rows = dict(zip(names, rows.column_names, strict=True)), rows.rename_columns(names)
    filled = [name for name in names if rows[name].null_count < rows.num_rows]
    if filled and len(names) - len(filled) > _FEW_EMPTY:
        label = f"Show the {len(names) - len(filled):,} columns that are NULL in all these rows"
        with box:
            rows = rows if url_widgets.toggle(label, "nulls") else rows.select(filled)
    grids.rows_grid(rows, labels, width=rows.num_columns * _COLUMN_PIXELS)


def _show_summary(job: ScriptJob, result: StatementResult) -> None:
    time = f"{result.seconds:,.2f} s"
    if result.rows is None or job.explain:
        layout.header("Plan" if job.explain else "Done", time, 3)
    elif result.truncated:
        layout.header(f"The first {job.cap:,} rows", time, 3, "There are more", colours.CAUTION)
    else:
        layout.section(pluralize(result.rows.num_rows, "row"), time)


def _show_sent(result: StatementResult) -> None:
    if not result.sent:
        st.caption("Nothing was sent to the engine.")
    for sql in result.sent[:_MOST_SENT]:
        st.code(abridge(sql), "sql", wrap_lines=True)
    if len(result.sent) > _MOST_SENT:
        st.caption(f"The first {_MOST_SENT} of {len(result.sent):,} statements.")
