"""A page's choices and their widgets. The URL spells them as the warehouse does, so a link shows the same."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sqlkit.errors import InputError
from sqlkit.sql.periods import Period
from sqlkit.ui import formatting, url_state

_EARLIEST, _LATEST = date(1800, 1, 1), date(2200, 12, 31)
_LONGEST_TEXT = 200


def params() -> dict[str, str]:
    """The choices that have been made; the others have their defaults."""
    return {name: texts[-1] for name, texts in url_state.current().query.items() if texts}


def param_values(name: str) -> list[str]:
    """Of a choice that the URL may repeat."""
    return list(dict.fromkeys(url_state.current().query.get(name, [])))


def set_params(**values: object) -> None:
    """Change choices. None takes one back to its default, and a list repeats it."""
    owner = url_state.current()
    before = owner.query
    owner.change(values)
    if owner.query != before:
        url_state.write_url()


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    resets: str = "",
    **more: Any,
) -> str:
    """`options` maps values to their labels. A change takes the choices `resets` back to their defaults."""
    value = _one_of(name, options, default)
    place = list(options).index(value) if options else None
    key = _bind(name, value if options else None, resets, options=options)
    st.selectbox(
        formatting.escape(label), list(options), place, lambda each: options.get(each, each), key, **more
    )
    return value


def multiselect(
    label: str, name: str, options: Sequence[str], default: Sequence[str] = (), resets: str = "", **more: Any
) -> list[str]:
    """In the URL they stand with commas. One that is not an option is kept, for whoever uses it to refuse."""
    value, known = list(default), {option.lower(): option for option in options}
    if name in params():
        asked = filter(None, map(str.strip, params()[name].split(",")))
        value = list(dict.fromkeys(known.get(each.lower(), each) for each in asked))
    offered = list(dict.fromkeys([*options, *value]))
    st.multiselect(label, offered, value, key=_bind(name, value, resets, ",".join), **more)
    return value


def multiselect_repeated(label: str, name: str, options: Mapping[str, str], **more: Any) -> list[str]:
    """Several values that may hold commas. The URL has `name` once for each."""
    value = [each for each in param_values(name) if each in options]
    key = _bind(name, value, options=options)
    st.multiselect(label, list(options), value, lambda each: options.get(each, each), key, **more)
    return value


def segments(
    label: str, name: str, options: Mapping[str, str], default: str | None = None, resets: str = ""
) -> str:
    value = _one_of(name, options, default)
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
    """The open tab's value, and its container."""
    value, by_label = _one_of(name, options, default), {label: value for value, label in options.items()}
    # Streamlit takes tabs with another default for another widget.
    key = _bind(name, options[value], spell=by_label.get, options=(options, value))
    containers = st.tabs(list(by_label), default=options[value], key=key, on_change="rerun")
    return value, containers[list(options).index(value)]


def day(label: str, name: str, default: date, resets: str = "", **more: Any) -> date:
    value = min(max(default, _EARLIEST), _LATEST)
    with suppress(InputError):
        if _EARLIEST <= (asked := Period("yyyy-MM-dd").start(params().get(name, ""))) <= _LATEST:
            value = asked
    st.date_input(label, value, _EARLIEST, _LATEST, _bind(name, value, resets), format="YYYY-MM-DD", **more)
    return value


def text(label: str, name: str, resets: str = "", **more: Any) -> str:
    value = params().get(name, "")[:_LONGEST_TEXT]
    st.text_input(label, value, key=_bind(name, value, resets, lambda typed: typed or None), **more)
    return value


def toggle(label: str, name: str, **more: Any) -> bool:
    value = name in params()
    st.toggle(label, value, _bind(name, value, spell=lambda on: "yes" if on else None), **more)
    return value


def run_id(name: str) -> int | None:
    asked = params().get(name, "")
    return int(asked) if asked.isdecimal() and len(asked) < 18 else None


def _one_of(name: str, options: Mapping[str, str], default: str | None) -> str:
    return next((each for each in (params().get(name), default, *options) if each in options), None) or ""


def _bind(
    name: str,
    value: object,
    resets: str = "",
    spell: Callable[[Any], object] = lambda value: value,
    options: object = None,
) -> str:
    def apply(chosen: object) -> None:
        set_params(**{**dict.fromkeys(resets.split()), name: spell(chosen)})

    return url_state.bind(f"choice_{name}", value, apply, options)
