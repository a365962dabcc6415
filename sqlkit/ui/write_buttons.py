"""Buttons that write. A click acts on what the user saw, or the page says why nothing was done.

`if st.button(...)` would lose a click whenever the next drawing lacks the button or is cut short, and would
act on that drawing's values, which the user has not seen. So a click waits here until it is dealt with.
"""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import RLock
from typing import Any

import streamlit as st

from sqlkit.errors import Error
from sqlkit.ui import formatting, url_state

Action = Callable[[], object]
"""Does what a button says. It may give a dict of the choices that show the outcome."""


@dataclass(frozen=True)
class _Click:
    name: str
    label: str
    slot: str
    action: Action | None = None
    """None where the button's next drawing has to supply it."""
    depends_on: object = None
    beside: Mapping[str, url_state.Widget] = field(default_factory=dict)


@dataclass
class _Clicks:
    waiting: deque[_Click] = field(default_factory=deque)
    are_new: bool = False
    """Whether one came after the last drawing began."""
    taken: Counter[str] = field(default_factory=Counter)
    refusal: tuple[int, str, str] | None = None
    """The user's edits so far, a slot, and why the last click did nothing."""
    lock: RLock = field(default_factory=RLock)
    """A script that is being stopped runs beside the next one, which must see the outcome."""


def button(label: str, name: str, action: Action, slot: str = "run", **more: Any) -> None:
    """For an action that no choice bears on, so `name` tells all that it does. It precedes the next drawing.

    `show_error(slot)` shows its error.
    """
    _draw(st.button, _Click(name, label, slot, action), more)


def clicked(
    label: str, name: str, depends_on: object = None, draw: Callable[..., bool] = st.button, **more: Any
) -> bool:
    """Whether to act on the choices above this button, which then are those that the user saw at the click.

    `depends_on` is whatever else the action takes, and must not have changed either.
    """
    clicks, beside = _clicks(), dict(url_state.current().drawn)
    _draw(draw, _Click(name, label, "", None, depends_on, beside), more)
    if more.get("disabled") or not (click := next((c for c in clicks.waiting if c.name == name), None)):
        return False
    if click.depends_on != depends_on or _values(click.beside) != _values(beside):
        return False
    clicks.waiting.remove(click)
    return True


def action_runner(slot: str) -> Callable[[Action], None]:
    """What runs an action and notes its outcome, with no call in between at which Streamlit could stop."""
    clicks, owner = _clicks(), url_state.current()
    return lambda action: _perform(clicks, owner, action, slot)


def run_pending_actions() -> None:
    """Before each drawing."""
    clicks, owner = _clicks(), url_state.current()
    with clicks.lock:
        clicks.are_new = False
        for click in list(clicks.waiting):
            if click.action:
                clicks.waiting.remove(click)
                _perform(clicks, owner, click.action, click.slot)
    url_state.write_url()


def needs_full_rerun() -> bool:
    """Whether a click needs the whole page drawn. A fragment's request can bring any button's click."""
    clicks = _clicks()
    return any(clicks.are_new or click.action for click in clicks.waiting)


def report_unused_clicks() -> None:
    """After each drawing: own up to the clicks that it had no use for."""
    waiting = _clicks().waiting
    while waiting:
        why = "The page changed before that click arrived. Look at it, and press again."
        st.toast(f"**Not done: {waiting[0].label}.** {why}", icon=":material/warning:", duration="infinite")
        waiting.popleft()


def show_error(slot: str) -> None:
    """Why the last click did nothing. It stays until the user does something else."""
    if (refusal := _clicks().refusal) and refusal[:2] == (url_state.current().edits, slot):
        st.error(formatting.escape(formatting.page_message(refusal[2])), icon=":material/error:")


def _clicks() -> _Clicks:
    found: _Clicks = st.session_state.setdefault("clicks", _Clicks())
    return found


def _draw(draw: Callable[..., bool], click: _Click, more: Mapping[str, Any]) -> None:
    clicks = _clicks()
    turn = clicks.taken[click.name]

    def take() -> None:
        # A second click on the same button is impatience, and must not start a second run.
        if clicks.taken[click.name] == turn:
            clicks.taken[click.name] += 1
            clicks.waiting.append(click)
            clicks.are_new, clicks.refusal = True, None

    # Streamlit keeps one callback for a key, and the browser may still show an earlier button.
    meaning = repr((click.depends_on, [widget.key for widget in click.beside.values()], more.get("disabled")))
    draw(click.label, key=f"{click.name}_{turn}_{hash(meaning)}", on_click=take, **more)


def _values(widgets: Mapping[str, url_state.Widget]) -> dict[str, object]:
    return {name: widget.value for name, widget in widgets.items()}


def _perform(clicks: _Clicks, owner: url_state.UrlState, action: Action, slot: str) -> None:
    with clicks.lock:
        try:
            if isinstance(outcome := action(), dict):
                owner.change(outcome)
        except (Error, OSError) as error:
            clicks.refusal = owner.edits, slot, str(error)
