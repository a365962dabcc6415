"""Save the script as a query, and show its link."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st

from sqlkit.browse.workbench.form import ANY, with_declarations, with_description
from sqlkit.browse.workbench.saved import save_query
from sqlkit.errors import Error
from sqlkit.scripts import read_script
from sqlkit.sql.params import Parameter, undeclared
from sqlkit.ui import editor, visit, words
from sqlkit.ui.workbench.desk import VALUE_PREFIX, Desk

_TYPE_OF_VALUE = {"int": "int", "Decimal": "decimal", "str": "string"}


def show(desk: Desk, form: Sequence[Parameter], values: dict[str, str]) -> None:
    saved = desk.saved
    # A new key closes it.
    with (
        st.popover("Save", icon=":material/save:", key=f"save_{desk.draft.revision}"),
        st.form(f"saving_{desk.draft.revision}", border=False, width=360),
    ):
        name = st.text_input("Name", saved.name if saved else "", placeholder="sales by city")
        description = st.text_input("Description", saved.description if saved else "")
        keep = bool(form) and st.checkbox("Make these values the defaults", not saved)
        if saved:
            st.caption(words.plain(f"The same name replaces {saved.name}; another makes a copy."))
        if st.form_submit_button("Save to queries/", type="primary"):
            try:
                _save(desk, name, description, [_declared(f, values.get(f.name), keep) for f in form])
            except (Error, OSError) as error:
                st.error(words.plain(str(error)), icon=":material/error:")
    if saved and not desk.edited:
        given = {f"{VALUE_PREFIX}{name}": value for name, value in values.items()}
        address = {"connection": visit.workspace().connection, "query": saved.name, **given}
        with st.popover("Link", icon=":material/link:"):
            st.caption("It opens this query with these values, and runs it with writing off.")
            st.code(f"{st.context.url}?{urlencode(address)}", None, wrap_lines=True, width=480)


def _declared(field: Parameter, value: str | None, as_default: bool) -> Parameter:
    if value is None or not as_default:
        return field
    # Only a declaration can hold a default.
    kind = _TYPE_OF_VALUE[type(undeclared(field.name, value)).__name__] if field.type == ANY else field.type
    return replace(field, type=kind, default=value)


def _save(desk: Desk, name: str, description: str, form: Sequence[Parameter]) -> None:
    script = read_script(desk.draft.text, "The SQL")
    text = with_declarations(
        script.text, [field for field in form if field != script.parameters.get(field.name)]
    )
    if description.strip() not in ("", script.description):
        text = with_description(text, description)
    desk.saved = save_query(visit.workspace().project(), name, text, desk.saved)
    desk.draft, desk.kept = editor.Draft(desk.saved.text), desk.saved.text
    desk.name_in_url()
    st.toast(words.plain(f"Saved as {desk.saved.name}."), icon=":material/check:")
    st.rerun()
