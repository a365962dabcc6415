"""The Workbench's panel that saves its SELECT as a task, and goes on to that task's calendar."""

from collections.abc import Mapping, Sequence

import streamlit as st

from sqlkit.authoring.from_query import ProposedTask, propose_task, require_new_table, save_task
from sqlkit.errors import CancelledError, Error, InputError
from sqlkit.interpreter import Script
from sqlkit.sql.ddl import create_text
from sqlkit.sql.files.parameters import Parameter
from sqlkit.sql.scripts.outputs import with_limit
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.runs import panel
from sqlkit.ui.workbench.data import form

_OPEN, _NAME, _TABLE, _DATE = "as_task", "task_name", "task_table", "task_date"
_NO_DATE = "-"
_SAMPLE_ROWS = 5


def show_button() -> None:
    refusal = page_context.role_refusal()
    st.button(
        "Save as task",
        on_click=url_widgets.set_params,
        kwargs={_OPEN: "yes"},
        icon=":material/calendar_add_on:",
        disabled=bool(refusal),
        help=refusal or "Run this SELECT for any range of dates, into a table of its own.",
    )


def show(script: Script | None, parameters: Sequence[Parameter], values: Mapping[str, str]) -> None:
    if _OPEN not in url_widgets.params() or page_context.role_refusal():
        return
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            layout.section("Save as task", "Each date becomes a partition of a new table.")
            closed = dict.fromkeys((_OPEN, _NAME, _TABLE, _DATE))
            st.button("Close", on_click=url_widgets.set_params, kwargs=closed, type="tertiary")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = url_widgets.text("Task", _NAME, placeholder="daily_refunds", width=220).strip()
            table = url_widgets.text("Table", _TABLE, placeholder=name or "The task's name", width=220)
            dates = {
                each.name: f"${{{each.name}}}" for each in sorted(parameters, key=lambda p: not p.period)
            }
            date = url_widgets.select("Date", _DATE, {**dates, _NO_DATE: "None: the whole table"}, width=220)
        if not (script and script.text.strip() and name):
            st.caption("Write one SELECT above, and name the task.")
            return
        try:
            _show_proposal(_propose(script, parameters, values, name, table, date))
        except CancelledError:
            raise
        except (Error, OSError) as error:
            layout.error(str(error))


def _propose(
    script: Script,
    parameters: Sequence[Parameter],
    values: Mapping[str, str],
    name: str,
    table: str,
    date: str,
) -> ProposedTask:
    if missing := [each.name for each in parameters if each.name not in values]:
        raise InputError(f"Fill in {', '.join(missing)} above.")
    # The other parameters keep the values that they have now.
    text = form.text_to_save(script, parameters, {key: value for key, value in values.items() if key != date})
    chosen, project = None if date == _NO_DATE else (date, values[date]), page_context.project()
    proposed = propose_task(project, page_context.fetch, name, text, chosen, table)
    key = ("new table", proposed.table.name, page_context.metadata_version())
    page_context.cached(key, lambda engine: require_new_table(project, engine, proposed.table))
    return proposed


def _show_proposal(proposed: ProposedTask) -> None:
    definition, sample = st.columns([2, 3])
    definition.code(create_text(proposed.table), "sql")
    with sample:
        rows, day = page_context.fetch(with_limit(proposed.rows, _SAMPLE_ROWS)), proposed.partition
        st.caption(
            formatting.escape(("Its first rows" if rows else "It has no rows") + f" for {day}" * bool(day))
        )
        if rows:
            grids.rows_grid(rows)
    refusal, inputs = (
        panel.write_refusal(proposed.table),
        (proposed.name, proposed.select, repr(proposed.table)),
    )
    style = {"type": "primary", "disabled": bool(refusal), "help": refusal}
    if write_buttons.clicked("Save, and open its calendar", "save_task", inputs, st.button, **style):
        page_context.release_warehouse()
        save_task(page_context.workspace().project(), proposed)
        params = {
            "task": proposed.name,
            "from": day,
            "to": day,
            "connection": url_widgets.params().get("connection"),
        }
        st.switch_page(
            "pages/backfill.py", query_params={name: value for name, value in params.items() if value}
        )
