"""The widgets of a script's form. Their values are kept as text, as on the command line."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.sql.files.parameters import ANY, Parameter, parse_declaration
from sqlkit.ui import editor, formatting, url_state
from sqlkit.ui.workbench.data.form import format_field_type, with_declarations
from sqlkit.ui.workbench.state import WorkbenchState

_TYPES = (ANY, "string", "int", "decimal", "day(yyyy-MM-dd)", "day(yyyyMMdd)", "month(yyyy-MM)", "year(yyyy)")
_HINTS = {"int": "a whole number", "decimal": "a number", "string": "text", ANY: "text or a number"}
_MIN_DAY, _MAX_DAY = date(1000, 1, 1), date(9999, 12, 31)
_WIDTH = 150


def show(state: WorkbenchState, fields: Sequence[Parameter]) -> tuple[dict[str, str], list[str]]:
    """Show the form. Return the valid values, and an error message for each invalid one."""
    if not fields:
        return {}, []
    values, errors = {}, []
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for field in fields:
            text = state.values.get(field.name, field.default or "")
            _show_field(state, field, text)
            try:
                if text or field.default == "":
                    field.read(text)
                    values[field.name] = text
            except InputError as error:
                errors.append(str(error))
        with st.popover("Types", type="tertiary", icon=":material/tune:"):
            for field in fields:
                _choose_type(state, field)
    return values, errors


def _show_field(state: WorkbenchState, field: Parameter, text: str) -> None:
    period = field.period
    # A simple name is not escaped, because a screen reader would read out the backslashes.
    label = field.name if all(map(str.isalnum, field.name.split("_"))) else formatting.escape(field.name)

    def set_value(value: str | date | None) -> None:
        state.values[field.name] = (
            period.format(value) if period and isinstance(value, date) else str(value or "")
        )
        state.update_url()

    def widget_options(value: object) -> dict[str, Any]:
        key = url_state.bind(f"field_{field.name}", value, set_value, format_field_type(field))
        return {"key": key, "width": _WIDTH}

    if period and period.unit == "day":
        day = None
        with suppress(InputError):
            day = period.start(text)
        day = day if day and day >= _MIN_DAY else None
        st.date_input(label, day, _MIN_DAY, _MAX_DAY, format="YYYY-MM-DD", **widget_options(day))
    elif field.choices:
        index = None
        with suppress(InputError, ValueError):
            index = list(field.choices).index(str(field.read(text)))
        choice = None if index is None else field.choices[index]
        st.selectbox(label, field.choices, index, **widget_options(choice))
    else:
        # Numbers use a text input too, because the browser would round a long one in a number input.
        hint = period.pattern if period else _HINTS[field.type]
        st.text_input(label, text, placeholder=hint, **widget_options(text))


def _choose_type(state: WorkbenchState, field: Parameter) -> None:
    def declare(new_type: str) -> None:
        new = (
            Parameter(field.name, ANY) if new_type == ANY else parse_declaration(f"{field.name}: {new_type}")
        )
        with suppress(InputError):
            new = replace(new, default=field.default and str(new.read(field.default)))
        state.draft = editor.Draft(with_declarations(state.draft.text, [new]))

    current = format_field_type(field)
    types = list(dict.fromkeys([*_TYPES, current]))
    key = url_state.bind(f"type_{field.name}", current, declare, types)
    st.selectbox(formatting.escape(f"Type of {field.name}"), types, types.index(current), key=key)
