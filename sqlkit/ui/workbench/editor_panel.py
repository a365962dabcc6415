"""The Workbench's editor, its form, and the buttons that run and save the script."""

from collections.abc import Sequence
from urllib.parse import urlencode

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sqlkit.errors import Error, InputError
from sqlkit.interpreter import read_script
from sqlkit.sql.files.parameters import Parameter
from sqlkit.ui import colours, editor, formatting, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.workbench import fields, save_as_task
from sqlkit.ui.workbench.data import form
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.data.saved import save_query
from sqlkit.ui.workbench.state import VALUE_PREFIX, WorkbenchState

_EDITOR_PIXELS = 222
_ROW_CAPS = {str(count): f"{count:,} rows" for count in (100, 1_000, 10_000)}
_PLACEHOLDER = "select … where dt = ${day}\n\nEach ${name} becomes a field. Ctrl+Enter runs the script."
# If a script ends within this time, the page never shows its clock.
_QUICK_SCRIPT_SECONDS = 0.8


def show_heading(state: WorkbenchState) -> None:
    if state.saved:
        tag = f"{state.saved.name}, edited" if state.edited else state.saved.name
        layout.header("Workbench", state.saved.description[:110], tag=tag, colour=colours.MAIN)
    else:
        layout.header("Workbench", "Write or paste a HiveQL script.")
    if state.error:
        layout.error(state.error)
        state.error = ""


def show(state: WorkbenchState, below: DeltaGenerator) -> None:
    """`below` is the full-width place for the panel that saves a task."""
    toolbar, editor_box = st.container(horizontal=True, vertical_alignment="center"), st.container()
    tables, script_errors = page_context.project().tables, []
    try:
        script = read_script(state.draft.text, form.SCRIPT_NAME)
        parameters = form.form_fields(script, tables)
    except InputError as error:
        script, parameters, script_errors = None, [], [str(error)]
    values, field_errors = fields.show(state, parameters)
    with toolbar:
        _show_run_buttons(state)
        _show_save_button(state, parameters, values)
        save_as_task.show_button()
        _show_link(state, values)
        st.button("New", on_click=state.new, icon=":material/add:", type="tertiary")
        st.space("stretch")
        cap = url_widgets.select("Row cap", "cap", _ROW_CAPS, "1000", label_visibility="collapsed", width=130)
        write, allow_shrink = _show_write_switch()
    inputs = state.draft.text, values, cap, write, allow_shrink
    action = state.pop_action(("run", *inputs))
    for message in field_errors + script_errors:
        layout.error(message)
    if action and state.busy:
        st.toast("**Not done: Run.** The script before it was still running.", duration="infinite")
    elif action and script and not field_errors:
        if missing := [parameter.name for parameter in parameters if parameter.name not in values]:
            show_hint = st.caption if action == "open" else st.warning
            show_hint(formatting.escape(f"Fill in {', '.join(missing)}, and press Run."))
        elif state.draft.text.strip():
            state.start_count, state.last_inputs = state.start_count + 1, (action, *inputs)
            job = ScriptJob(
                page_context.workspace(),
                form.with_field_types(script, parameters),
                values,
                int(cap),
                query=state.saved.name if state.saved else "",
                write=write and action != "open",
                allow_shrink=allow_shrink,
                explain=action == "explain",
            )
            state.values = dict(values)
            state.set_job(job)
            page_context.release_warehouse()
            job.wait(_QUICK_SCRIPT_SECONDS)
            st.rerun()
    with editor_box:
        editor.show(
            "Script",
            state.draft,
            _EDITOR_PIXELS,
            _PLACEHOLDER,
            tables.values(),
            state.job.error_position if state.job and state.job.entry.text == state.draft.text else None,
            lambda start_count: state.request("run", start_count=start_count),
            state.start_count,
        )
    with below:
        save_as_task.show(script, parameters, values)


def _show_run_buttons(state: WorkbenchState) -> None:
    st.button(
        "Run",
        f"run_{state.draft.revision}_{state.start_count}",
        on_click=state.request,
        args=("run", state.draft.revision, state.start_count),
        type="primary",
        icon=":material/play_arrow:",
        disabled=state.busy,
    )
    st.button(
        "Explain",
        on_click=state.request,
        args=("explain",),
        icon=":material/account_tree:",
        disabled=state.busy,
    )


def _show_write_switch() -> tuple[bool, bool]:
    """Return `write` and `allow_shrink`. They are per connection and not in the URL, so no link sets them."""
    name, settings = page_context.project().connection_name, page_context.connection()
    hint = (
        f"The connection {name} is read-only." if settings.read_only else f"Let the script write to {name}."
    )
    refusal = page_context.role_refusal()
    disabled = settings.read_only or bool(refusal)
    write = st.toggle(
        "Write", key=f"write_{name}", disabled=disabled, help=refusal or formatting.escape(hint)
    )
    # A script's writes pass the shrink guard only on a shared server.
    if not write or not settings.capabilities.remote:
        return write, False
    hint = "Let an overwrite empty a partition, or cut it by more than half."
    return write, st.checkbox("Allow shrinking", key=f"shrink_{name}", help=hint)


def _show_save_button(state: WorkbenchState, parameters: Sequence[Parameter], values: dict[str, str]) -> None:
    saved, revision = state.saved, state.draft.revision
    # Saving makes a new revision, and the new key closes the popover.
    with (
        st.popover("Save", icon=":material/save:", key=f"save_{revision}"),
        st.form(f"saving_{revision}", border=False, width=360),
    ):
        name = st.text_input("Name", saved.name if saved else "", placeholder="sales by city")
        old_description = form.first_comment(saved.text) if saved else ""
        description = st.text_input("Description", old_description)
        as_defaults = bool(parameters) and st.checkbox("Make these values the defaults", not saved)
        if saved:
            st.caption(formatting.escape(f"The same name replaces {saved.name}; another makes a copy."))
        if not write_buttons.clicked("Save to queries/", "save", None, st.form_submit_button, type="primary"):
            return
        try:
            script = read_script(state.draft.text, form.SCRIPT_NAME)
            text = form.text_to_save(script, parameters, values if as_defaults else {})
            if description != old_description:
                text = form.with_description(text, description, old_description)
            state.saved = save_query(page_context.workspace().project(), name, text, saved)
        except (Error, OSError) as error:
            layout.error(str(error))
            return
        state.draft, state.stored_text = editor.Draft(state.saved.text), state.saved.text
        state.update_url()
        st.toast(formatting.escape(f"Saved as {state.saved.name}."), icon=":material/check:")
        st.rerun()


def _show_link(state: WorkbenchState, values: dict[str, str]) -> None:
    if not state.saved or state.edited:
        return
    params = {"connection": page_context.project().connection_name, "query": state.saved.name}
    params |= {f"{VALUE_PREFIX}{name}": value for name, value in values.items()}
    with st.popover("Link", icon=":material/link:"):
        st.caption("It opens this query with these values, and runs it with writing off.")
        st.code(f"{st.context.url}?{urlencode(params)}", None, wrap_lines=True, width=480)
