"""Widgets whose values live in the URL, so that a link shows a colleague the same page.

In each function, `name` is the URL parameter. `resets` lists other parameters, separated by spaces, that go
back to their defaults when the user changes the widget. `style` is passed on to Streamlit's widget.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sqlkit.errors import InputError
from sqlkit.sql.periods import Period
from sqlkit.ui import formatting, url_state

_MIN_DAY, _MAX_DAY = date(1800, 1, 1), date(2200, 12, 31)
_MAX_TEXT_LENGTH = 200


def params() -> dict[str, str]:
    """Return the parameters that are set. A parameter that is absent has its default."""
    return {name: texts[-1] for name, texts in url_state.current().params.items() if texts}


def param_values(name: str) -> list[str]:
    """Return all values of a parameter that the URL may repeat."""
    return list(dict.fromkeys(url_state.current().params.get(name, [])))


def set_params(**values: object) -> None:
    """Change parameters. None removes a parameter, and a list repeats it."""
    state = url_state.current()
    before = state.params
    state.update(values)
    if state.params != before:
        url_state.write_url()


def run_id(name: str) -> int | None:
    """Return a parameter as an id, or None if it is absent or is not a valid id."""
    value = params().get(name, "")
    return int(value) if value.isdecimal() and len(value) < 18 else None


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    resets: str = "",
    **style: Any,
) -> str:
    """Show a select box, and return its value. `options` maps values to their labels."""
    value = _chosen_option(name, options, default)
    index = list(options).index(value) if options else None
    key = _bind(name, value if options else None, resets, options=options)
    st.selectbox(formatting.escape(label), list(options), index, lambda v: options.get(v, v), key, **style)
    return value


def multiselect(
    label: str, name: str, options: Sequence[str], default: Sequence[str] = (), resets: str = "", **style: Any
) -> list[str]:
    """Show a multiselect whose values are separated by commas in the URL.

    A value in the URL that is not an option is returned too, so that the caller can report it.
    """
    values, by_lower_case = list(default), {option.lower(): option for option in options}
    if name in params():
        in_url = filter(None, map(str.strip, params()[name].split(",")))
        values = list(dict.fromkeys(by_lower_case.get(value.lower(), value) for value in in_url))
    offered = list(dict.fromkeys([*options, *values]))
    st.multiselect(label, offered, values, key=_bind(name, values, resets, ",".join), **style)
    return values


def multiselect_repeated(label: str, name: str, options: Mapping[str, str], **style: Any) -> list[str]:
    """Show a multiselect whose values may contain commas. The URL repeats `name` for each value."""
    values = [value for value in param_values(name) if value in options]
    key = _bind(name, values, options=options)
    st.multiselect(label, list(options), values, lambda value: options.get(value, value), key, **style)
    return values


def segments(
    label: str, name: str, options: Mapping[str, str], default: str | None = None, resets: str = ""
) -> str:
    value = _chosen_option(name, options, default)
    st.segmented_control(
        formatting.escape(label),
        list(options),
        default=value,
        required=True,
        format_func=lambda option: formatting.escape(options.get(option, option)),
        label_visibility="collapsed",
        key=_bind(name, value, resets, options=options),
    )
    return value


def tabs(name: str, options: Mapping[str, str], default: str | None = None) -> tuple[str, DeltaGenerator]:
    """Show tabs, and return the open tab's value and its container."""
    value = _chosen_option(name, options, default)
    by_label = {label: option for option, label in options.items()}
    # For Streamlit, tabs with another default are another widget.
    key = _bind(name, options[value], to_param=by_label.get, options=(options, value))
    containers = st.tabs(list(by_label), default=options[value], key=key, on_change="rerun")
    return value, containers[list(options).index(value)]


def day(label: str, name: str, default: date, resets: str = "", **style: Any) -> date:
    value = min(max(default, _MIN_DAY), _MAX_DAY)
    with suppress(InputError):
        if _MIN_DAY <= (in_url := Period("yyyy-MM-dd").start(params().get(name, ""))) <= _MAX_DAY:
            value = in_url
    st.date_input(label, value, _MIN_DAY, _MAX_DAY, _bind(name, value, resets), format="YYYY-MM-DD", **style)
    return value


def text(label: str, name: str, resets: str = "", **style: Any) -> str:
    value = params().get(name, "")[:_MAX_TEXT_LENGTH]
    st.text_input(label, value, key=_bind(name, value, resets, lambda typed: typed or None), **style)
    return value


def toggle(label: str, name: str, **style: Any) -> bool:
    value = name in params()
    st.toggle(label, value, _bind(name, value, to_param=lambda on: "yes" if on else None), **style)
    return value


def _chosen_option(name: str, options: Mapping[str, str], default: str | None) -> str:
    """Return the URL's value if it is an option, or else the default, or else the first option."""
    return next((value for value in (params().get(name), default, *options) if value in options), None) or ""


def _bind(
    name: str,
    value: object,
    resets: str = "",
    to_param: Callable[[Any], object] = lambda value: value,
    options: object = None,
) -> str:
    def apply(new_value: object) -> None:
        set_params(**{**dict.fromkeys(resets.split()), name: to_param(new_value)})

    return url_state.bind(f"choice_{name}", value, apply, options)
