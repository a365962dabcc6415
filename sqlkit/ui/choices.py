"""Widgets whose value lives in the URL, spelt as in the warehouse, so that a link shows the same thing."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sqlkit.errors import InputError
from sqlkit.sql.periods import Period
from sqlkit.ui.words import plain

_EARLIEST, _LATEST = date(1800, 1, 1), date(2200, 12, 31)
_LONGEST_TEXT = 200


def put(**values: object) -> None:
    """Change choices; None takes one back to its default."""
    for name, value in values.items():
        if value is None:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = str(value)


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    resets: str = "",
    **more: Any,
) -> str:
    """`options` maps values to their labels. A change takes the choice `resets` back to its default."""
    bound = _bind(name, _one_of(name, options, default), resets=resets)
    return str(
        st.selectbox(plain(label), list(options), format_func=lambda v: options.get(v, v), **bound, **more)
    )


def several(
    label: str, name: str, options: Sequence[str], default: Sequence[str] = (), resets: str = "", **more: Any
) -> list[str]:
    """In the URL they stand with commas. One that is not an option is kept, for whoever uses it to refuse."""
    value, known = list(default), {option.lower(): option for option in options}
    if name in st.query_params:
        given = filter(None, map(str.strip, st.query_params[name].split(",")))
        value = list(dict.fromkeys(known.get(each.lower(), each) for each in given))
    offered = list(dict.fromkeys([*options, *value]))
    return list(st.multiselect(label, offered, **_bind(name, value, ",".join, resets), **more))


def segments(
    label: str, name: str, options: Mapping[str, str], default: str | None = None, resets: str = ""
) -> str:
    value = _one_of(name, options, default)
    st.segmented_control(
        plain(label),
        list(options),
        required=True,
        format_func=lambda option: plain(options.get(option, option)),
        label_visibility="collapsed",
        **_bind(name, value, resets=resets),
    )
    return value


def tabs(name: str, options: Mapping[str, str], default: str | None = None) -> tuple[str, DeltaGenerator]:
    """The open tab's value, and its container."""
    value, by_label = _one_of(name, options, default), {label: value for value, label in options.items()}
    containers = st.tabs(list(by_label), **_bind(name, options[value], by_label.__getitem__))
    return value, containers[list(options).index(value)]


def day(label: str, name: str, default: date, **more: Any) -> date:
    value = min(max(default, _EARLIEST), _LATEST)
    with suppress(InputError):
        if _EARLIEST <= (given := Period("yyyy-MM-dd").start(st.query_params.get(name, ""))) <= _LATEST:
            value = given
    st.date_input(
        label, min_value=_EARLIEST, max_value=_LATEST, format="YYYY-MM-DD", **_bind(name, value), **more
    )
    return value


def text(label: str, name: str, resets: str = "", **more: Any) -> str:
    bound = _bind(name, st.query_params.get(name, "")[:_LONGEST_TEXT], lambda value: value or None, resets)
    return str(st.text_input(label, **bound, **more) or "")


def toggle(label: str, name: str, **more: Any) -> bool:
    return st.toggle(label, **_bind(name, name in st.query_params, lambda on: "yes" if on else None), **more)


def run_id(name: str) -> int | None:
    given = st.query_params.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 18 else None


def chart_clicks() -> int:
    return int(st.session_state.get("chart_clicks", 0))


def count_chart_click() -> None:
    st.session_state["chart_clicks"] = chart_clicks() + 1


def _one_of(name: str, options: Mapping[str, str], default: str | None) -> str:
    return next(value for value in (st.query_params.get(name), default, *options) if value in options) or ""


def _bind(
    name: str, value: object, spell: Callable[[Any], object] = lambda v: v, resets: str = ""
) -> dict[str, Any]:
    # A click on a chart can be reported twice, the second time with the values that the first one replaced.
    key = f"choice_{name}_{chart_clicks()}"
    st.session_state[key] = value

    def to_url() -> None:
        # After two quick clicks, Streamlit also reports the widgets that the first one took off the page.
        if (chosen := st.session_state.get(key, value)) != value:
            put(**{name: spell(chosen)}, **dict.fromkeys(resets.split()))

    return {"key": key, "on_change": to_url}
