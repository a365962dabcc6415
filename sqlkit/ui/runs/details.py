"""One run in full."""

import pyarrow as pa
import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.output.exports import as_text
from sqlkit.runs.records import PHASES, Run
from sqlkit.ui import charts, formatting, grids, page_context, url_widgets, write_buttons
from sqlkit.ui.runs import checks, panel, parts, run_report
from sqlkit.ui.runs.data import format_statement

_VIEWS = {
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
        st.info(
            formatting.escape(f"Run {run.id} was on the connection {run.connection}."), icon=":material/info:"
        )
        st.button("Switch to it", on_click=url_widgets.set_params, kwargs={"connection": run.connection})
        return
    write_buttons.show_error("run")
    with st.container(border=True):
        panel.show_heading(run)
        if not (whole := panel.show_outcome(run, "run")) or not (report := parts.choose(whole)):
            return
        run = report.run
        view, tab = url_widgets.tabs("view", _VIEWS, "changes" if run.ok else "checks")
        with tab:
            if view == "changes":
                checks.show(report, with_passed=False)
                run_report.show(report, parts.task_of(report))
            elif view == "checks":
                checks.show(report, with_passed=True)
            elif view == "parameters":
                _show_parameters(run)
            elif view == "sql":
                _show_sql(run)
            elif view == "restore":
                _show_restore(whole.run)
            else:
                _show_timings(run)


def _show_parameters(run: Run) -> None:
    facts = {"target": run.short_target, "connection": run.connection, **run.parameters}
    grids.grid(pa.table({"Name": list(facts), "Value": list(map(as_text, facts.values()))}))


def _show_sql(run: Run) -> None:
    workspace = page_context.workspace()
    statements = workspace.statements(run.id)
    if not statements:
        st.caption("This run sent no SQL.")
        return
    options = {
        str(number): f"{number}. {PHASES[each.phase].capitalize()}, {each.seconds:.3f} s: {each.sql[:90]}"
        for number, each in enumerate(statements, 1)
    }
    # The first statement that stages rows holds the task's own SELECT.
    staging = (
        n for n, each in enumerate(statements, 1) if each.phase == "stage" and each.sql.startswith("CREATE")
    )
    usual = str(next(staging, 1))
    number = url_widgets.select(f"Statement, of {len(statements):,}", "statement", options, usual)
    st.code(
        format_statement(page_context.snapshot(), statements[int(number) - 1].sql),
        "sql",
        wrap_lines=True,
        height=420,
    )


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
