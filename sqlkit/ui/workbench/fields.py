"""The form's widgets. Values are kept as text, as the command line would give them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from sqlkit.browse.workbench.form import ANY, type_text, with_declarations
from sqlkit.errors import InputError
from sqlkit.sql.params import Parameter, declare
from sqlkit.ui import editor, words
from sqlkit.ui.workbench.desk import Desk

_TYPES = (ANY, "string", "int", "decimal", "day(yyyy-MM-dd)", "day(yyyyMMdd)", "month(yyyy-MM)", "year(yyyy)")
_HINTS = {"int": "a whole number", "decimal": "a number", "string": "text", ANY: "text or a number"}
_EARLIEST, _LATEST = date(1000, 1, 1), date(9999, 12, 31)
_WIDTH = 150


def show(desk: Desk, form: Sequence[Parameter]) -> tuple[dict[str, str], list[str]]:
    """The values that are right, and what is wrong with the others."""
    values, faults = {}, []
    if not form:
        return {}, []
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for field in form:
            text = desk.values.get(field.name, field.default or "")
            _widget(desk, field, text)
            try:
                if text or field.default == "":
                    field.read(text)
                    values[field.name] = text
            except InputError as error:
                faults.append(str(error))
        with st.popover("Types", type="tertiary", icon=":material/tune:"):
            for field in form:
                _type_choice(desk, field)
    return values, faults


def _widget(desk: Desk, field: Parameter, text: str) -> None:
    key, period = f"field_{field.name}_{type_text(field)}", field.period
    # A screen reader would speak the escapes.
    label = field.name if all(map(str.isalnum, field.name.split("_"))) else words.plain(field.name)

    def changed() -> None:
        value = st.session_state.get(key)
        desk.values[field.name] = period.format(value) if period and isinstance(value, date) else value or ""

    more: dict[str, Any] = {"key": key, "on_change": changed, "width": _WIDTH}
    st.session_state[key] = None
    if period and period.unit == "day":
        with suppress(InputError):
            st.session_state[key] = period.start(text)
        st.date_input(label, None, _EARLIEST, _LATEST, format="YYYY-MM-DD", **more)
    elif field.choices:
        with suppress(InputError):
            st.session_state[key] = field.read(text)
        st.selectbox(label, field.choices, None, **more)
    else:
        st.session_state[key] = text
        # Not a number's widget: the browser would round a long one.
        st.text_input(label, placeholder=period.pattern if period else _HINTS[field.type], **more)


def _type_choice(desk: Desk, field: Parameter) -> None:
    key, now = f"type_{field.name}", type_text(field)

    def changed() -> None:
        if (kind := st.session_state.get(key, now)) == now:
            return
        new = Parameter(field.name, ANY) if kind == ANY else declare(f"{field.name}: {kind}")
        with suppress(InputError):
            new = replace(new, default=field.default and str(new.read(field.default)))
        desk.draft = editor.Draft(with_declarations(desk.draft.text, [new]))

    st.session_state[key] = now
    st.selectbox(
        words.plain(f"Type of {field.name}"), dict.fromkeys([*_TYPES, now]), key=key, on_change=changed
    )
