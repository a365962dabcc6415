"""The form's widgets. Values are kept as text, as the command line would give them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.sql.files.parameters import Parameter, parse_declaration
from sqlkit.ui import editor, formatting, url_state
from sqlkit.ui.workbench.data.form import ANY, type_text, with_declarations
from sqlkit.ui.workbench.state import WorkbenchState

_TYPES = (ANY, "string", "int", "decimal", "day(yyyy-MM-dd)", "day(yyyyMMdd)", "month(yyyy-MM)", "year(yyyy)")
_HINTS = {"int": "a whole number", "decimal": "a number", "string": "text", ANY: "text or a number"}
_EARLIEST, _LATEST = date(1000, 1, 1), date(9999, 12, 31)
_WIDTH = 150


def show(desk: WorkbenchState, form: Sequence[Parameter]) -> tuple[dict[str, str], list[str]]:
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


def _widget(desk: WorkbenchState, field: Parameter, text: str) -> None:
    period = field.period
    # A screen reader would speak the escapes.
    label = field.name if all(map(str.isalnum, field.name.split("_"))) else formatting.escape(field.name)

    def change(value: str | date | None) -> None:
        desk.values[field.name] = (
            period.format(value) if period and isinstance(value, date) else str(value or "")
        )
        desk.name_in_url()

    def bound(value: object) -> dict[str, Any]:
        key = url_state.bind(f"field_{field.name}", value, change, type_text(field))
        return {"key": key, "width": _WIDTH}

    if period and period.unit == "day":
        day = None
        with suppress(InputError):
            day = period.start(text)
        day = day if day and day >= _EARLIEST else None
        st.date_input(label, day, _EARLIEST, _LATEST, format="YYYY-MM-DD", **bound(day))
    elif field.choices:
        place = None
        with suppress(InputError, ValueError):
            place = list(field.choices).index(str(field.read(text)))
        st.selectbox(label, field.choices, place, **bound(None if place is None else field.choices[place]))
    else:
        # Not a number's widget: the browser would round a long one.
        st.text_input(
            label, text, placeholder=period.pattern if period else _HINTS[field.type], **bound(text)
        )


def _type_choice(desk: WorkbenchState, field: Parameter) -> None:
    def change(kind: str) -> None:
        new = Parameter(field.name, ANY) if kind == ANY else parse_declaration(f"{field.name}: {kind}")
        with suppress(InputError):
            new = replace(new, default=field.default and str(new.read(field.default)))
        desk.draft = editor.Draft(with_declarations(desk.draft.text, [new]))

    now = type_text(field)
    kinds = list(dict.fromkeys([*_TYPES, now]))
    key = url_state.bind(f"type_{field.name}", now, change, kinds)
    st.selectbox(formatting.escape(f"Type of {field.name}"), kinds, kinds.index(now), key=key)
