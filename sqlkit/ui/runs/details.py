"""The details of one run on the Runs page: its changes, checks, parameters, SQL and timings."""

import pyarrow as pa
import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.output.exports import as_text
from sqlkit.runs.records import PHASES, Run
from sqlkit.sql.tables import short_name
from sqlkit.ui import charts, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.runs import panel, run_report
from sqlkit.ui.runs.data import format_statement

_TABS = {
    "changes": "Changes",
    "checks": "Checks",
    "parameters": "Parameters",
    "sql": "SQL",
    "timings": "Timings",
    "restore": "Restore by hand",
}


def show(run_id: int) -> None:
    workspace = page_context.workspace()
    run = workspace.get_run(run_id)
    if run.connection != workspace.connection:
        message = f"Run {run.id} was on the connection {run.connection}."
        st.info(formatting.escape(message), icon=":material/info:")
        st.button("Switch to it", on_click=url_widgets.set_params, kwargs={"connection": run.connection})
        return
    write_buttons.show_error("run")
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            panel.show_heading(run)
            if run.action != "load" and run.name in page_context.project().task_folders:
                layout.task_link(run.name)
        if not (whole := panel.show_outcome(run, "run")) or not (report := run_report.choose_part(whole)):
            return
        run = report.run
        view, tab = url_widgets.tabs("view", _TABS, "changes" if run.ok else "checks")
        with tab:
            if view == "changes":
                run_report.show_checks(report, list_passed=False)
                run_report.show_changes(report, run_report.find_task(report))
            elif view == "checks":
                run_report.show_checks(report, list_passed=True)
            elif view == "parameters":
                _show_parameters(run)
            elif view == "sql":
                _show_sql(run)
            elif view == "restore":
                _show_restore(whole.run)
            else:
                _show_timings(run)


def _show_parameters(run: Run) -> None:
    parameters = {
        "target": ", ".join(map(short_name, run.targets)),
        "connection": run.connection,
        **run.parameters,
    }
    grids.grid(pa.table({"Name": list(parameters), "Value": list(map(as_text, parameters.values()))}))


def _show_sql(run: Run) -> None:
    workspace = page_context.snapshot()
    statements = {str(number): statement for number, statement in enumerate(workspace.statements(run.id), 1)}
    if not statements:
        st.caption("This run sent no SQL.")
        return
    options = {
        number: f"{number}. {PHASES[s.phase].capitalize()}, {s.seconds:.3f} s: {s.sql[:90]}"
        for number, s in statements.items()
    }
    # The first statement that stages rows contains the task's own SELECT.
    default = next(
        (n for n, s in statements.items() if s.phase == "stage" and s.sql.startswith("CREATE")), "1"
    )
    number = url_widgets.select(f"Statement, of {len(statements):,}", "statement", options, default)
    st.code(format_statement(workspace, statements[number].sql), "sql", wrap_lines=True, height=420)


def _show_restore(run: Run) -> None:
    try:
        st.code(page_context.workspace().restore_sql(run.id), "sql", wrap_lines=True)
    except RefusedError as error:
        st.caption(formatting.escape(str(error)))


def _show_timings(run: Run) -> None:
    st.caption(f"{run.seconds:,.2f} s in all.")
    names = [PHASES[phase].capitalize() for phase in run.timings]
    seconds = list(run.timings.values())
    charts.draw(charts.ranking(names, seconds, [f"{each:,.2f} s" for each in seconds]), "Timings", 260)
