"""Buttons that write. A click acts on the values that the user saw, or the page says why it did nothing.

A plain `if st.button(...)` loses the click if the next rerun lacks the button or is stopped. It also acts on
that rerun's values, which the user has not seen. So each click is queued here until it has been handled.

A `slot` names the place on the page where `show_error` shows an action's error.
"""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, NamedTuple

import streamlit as st

from sqlkit.errors import Error
from sqlkit.ui import formatting, layout, url_state

Action = Callable[[], object]
"""The work of a button. If it returns a dict, those URL parameters are set, so the page shows the result."""


@dataclass(frozen=True)
class _Click:
    name: str
    label: str
    slot: str
    action: Action | None = None
    """None for a button of `clicked`, whose page acts on the click itself."""
    depends_on: object = None
    widgets: Mapping[str, url_state.BoundWidget] = field(default_factory=dict)
    """The widgets above the button."""


class _ActionError(NamedTuple):
    edit_count: int
    slot: str
    message: str


@dataclass
class _ClickQueue:
    pending: deque[_Click] = field(default_factory=deque)
    has_new_clicks: bool = False
    """Whether a click arrived after the last rerun of the whole page began."""
    counts: Counter[str] = field(default_factory=Counter)
    last_error: _ActionError | None = None
    lock: RLock = field(default_factory=RLock)
    """A rerun that is being stopped overlaps with the next one, which must see the result of its action."""


def button(label: str, name: str, action: Action, slot: str = "run", **style: Any) -> None:
    """Show a button whose action depends on no widget. The action runs before the next rerun of the page.

    `name` must identify the action completely, such as "confirm_12".
    """
    _show(st.button, _Click(name, label, slot, action), style)


def clicked(
    label: str, name: str, depends_on: object = None, widget: Callable[..., bool] = st.button, **style: Any
) -> bool:
    """Show a button, and return whether it was clicked while the widgets above it had their current values.

    `depends_on` is any other input of the action. It too must be the same as at the click.
    """
    queue, widgets = _queue(), dict(url_state.current().shown_widgets)
    _show(widget, _Click(name, label, "", None, depends_on, widgets), style)
    if style.get("disabled") or not (click := next((c for c in queue.pending if c.name == name), None)):
        return False
    if click.depends_on != depends_on or _values(click.widgets) != _values(widgets):
        return False
    queue.pending.remove(click)
    return True


def action_runner(slot: str) -> Callable[[Action], None]:
    """Return a function that runs an action and records its result.

    Get it before `clicked`. It makes no Streamlit call, so Streamlit cannot stop the script halfway through.
    """
    queue, state = _queue(), url_state.current()
    return lambda action: _run_action(queue, state, action, slot)


def run_pending_actions() -> None:
    """Run the actions of the clicks on `button`. The shell calls this before each page."""
    queue, state = _queue(), url_state.current()
    with queue.lock:
        queue.has_new_clicks = False
        for click in list(queue.pending):
            if click.action:
                queue.pending.remove(click)
                _run_action(queue, state, click.action, click.slot)
    url_state.write_url()


def needs_full_rerun() -> bool:
    """Return whether a click needs a rerun of the whole page. A fragment's request can carry any click."""
    queue = _queue()
    return any(queue.has_new_clicks or click.action for click in queue.pending)


def report_unused_clicks() -> None:
    """Tell the user about the clicks that no button has used. The shell calls this after each page."""
    pending = _queue().pending
    while pending:
        reason = "The page changed before that click arrived. Check it, and press again."
        st.toast(
            f"**Not done: {pending[0].label}.** {reason}", icon=":material/warning:", duration="infinite"
        )
        pending.popleft()


def show_error(slot: str) -> None:
    """Show the error of the last action in `slot`, until the user does something else."""
    error = _queue().last_error
    if error and (error.edit_count, error.slot) == (url_state.current().edit_count, slot):
        layout.error(formatting.page_message(error.message))


def _queue() -> _ClickQueue:
    queue: _ClickQueue = st.session_state.setdefault("clicks", _ClickQueue())
    return queue


def _show(widget: Callable[..., bool], click: _Click, style: Mapping[str, Any]) -> None:
    queue = _queue()
    count = queue.counts[click.name]

    def enqueue() -> None:
        # A second click before the page has changed must not start a second run.
        if queue.counts[click.name] == count:
            queue.counts[click.name] += 1
            queue.pending.append(click)
            queue.has_new_clicks, queue.last_error = True, None

    # Streamlit keeps one callback for each key, and the browser may still show an earlier button.
    # So a button with other inputs needs another key.
    inputs = repr((click.depends_on, [above.key for above in click.widgets.values()], style.get("disabled")))
    widget(click.label, key=f"{click.name}_{count}_{hash(inputs)}", on_click=enqueue, **style)


def _values(widgets: Mapping[str, url_state.BoundWidget]) -> dict[str, object]:
    return {name: widget.value for name, widget in widgets.items()}


def _run_action(queue: _ClickQueue, state: url_state.UrlState, action: Action, slot: str) -> None:
    with queue.lock:
        try:
            if isinstance(params := action(), dict):
                state.update(params)
        except (Error, OSError) as error:
            queue.last_error = _ActionError(state.edit_count, slot, str(error))
