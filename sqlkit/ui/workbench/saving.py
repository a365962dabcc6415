"""Save the script as a query, and show its link."""

from collections.abc import Sequence
from urllib.parse import urlencode

import streamlit as st

from sqlkit.errors import Error
from sqlkit.interpreter import read_script
from sqlkit.sql.files.parameters import Parameter
from sqlkit.ui import editor, formatting, page_context, write_buttons
from sqlkit.ui.workbench.data.form import as_saved, first_comment, with_description
from sqlkit.ui.workbench.data.saved import save_query
from sqlkit.ui.workbench.state import VALUE_PREFIX, WorkbenchState


def show(desk: WorkbenchState, form: Sequence[Parameter], values: dict[str, str]) -> None:
    saved = desk.saved
    # A new key closes it.
    with (
        st.popover("Save", icon=":material/save:", key=f"save_{desk.draft.revision}"),
        st.form(f"saving_{desk.draft.revision}", border=False, width=360),
    ):
        name = st.text_input("Name", saved.name if saved else "", placeholder="sales by city")
        described = first_comment(saved.text) if saved else ""
        description = st.text_input("Description", described)
        keep = bool(form) and st.checkbox("Make these values the defaults", not saved)
        if saved:
            st.caption(formatting.escape(f"The same name replaces {saved.name}; another makes a copy."))
        if write_buttons.clicked("Save to queries/", "save", None, st.form_submit_button, type="primary"):
            try:
                text = as_saved(read_script(desk.draft.text, "The SQL"), form, values if keep else {})
                if description != described:
                    text = with_description(text, description, described)
                _save(desk, name, text)
            except (Error, OSError) as error:
                st.error(formatting.escape(str(error)), icon=":material/error:")
    if saved and not desk.edited:
        given = {f"{VALUE_PREFIX}{name}": value for name, value in values.items()}
        address = {"connection": page_context.workspace().connection, "query": saved.name, **given}
        with st.popover("Link", icon=":material/link:"):
            st.caption("It opens this query with these values, and runs it with writing off.")
            st.code(f"{st.context.url}?{urlencode(address)}", None, wrap_lines=True, width=480)


def _save(desk: WorkbenchState, name: str, text: str) -> None:
    desk.saved = save_query(page_context.workspace().project(), name, text, desk.saved)
    desk.draft, desk.kept = editor.Draft(desk.saved.text), desk.saved.text
    desk.name_in_url()
    st.toast(formatting.escape(f"Saved as {desk.saved.name}."), icon=":material/check:")
    st.rerun()
