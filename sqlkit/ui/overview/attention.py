"""The top of the Overview page: counts of partitions, tasks that need attention, and the next runs."""

from collections.abc import Mapping, Sequence

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.scheduler import UpcomingFiring
from sqlkit.ui import colours, formatting, layout, url_widgets
from sqlkit.ui.backfill.data import STATES, count_states
from sqlkit.ui.overview.data import WorkspaceSummary

_MAX_LISTED = 5
_MAX_REASON_LENGTH = 200
_CARD_STATES = ("failed", "stale", "missing", "waiting", "running", "done")
_BADGES = {"failed": "red", "running": "violet", "stale": "orange", "missing": "gray", "waiting": "blue"}


def show_cards(summary: WorkspaceSummary) -> None:
    cards = []
    for state in _CARD_STATES:
        counts = [by_state[state] for by_state in summary.counts.values() if state in by_state]
        note = f"in {pluralize(len(counts), 'task')}" if counts else ""
        cards.append(layout.Card(state.capitalize(), f"{sum(counts):,}", note))
    layout.cards(cards)


def show_tasks(summary: WorkspaceSummary) -> None:
    """List the tasks with partitions that are not done, the worst first."""
    layout.section("Needs attention")
    counts = {
        name: count_states(status for status in states if status.state != "done")
        for name, states in summary.states.items()
    }
    worst = {name: next(iter(by_state)) for name, by_state in counts.items() if by_state}
    names = sorted(worst, key=lambda name: STATES.index(worst[name]))
    for name in names[:_MAX_LISTED]:
        _show_task(name, counts[name], summary.states[name])
    if rest := names[_MAX_LISTED:]:
        box = st.expander(f"And {pluralize(len(rest), 'more task')}", on_change="rerun", key="more_tasks")
        if box.open:
            with box:
                for name in rest:
                    _show_task(name, counts[name], summary.states[name])
    if errors := summary.errors:
        with st.expander(f"{pluralize(len(errors), 'task')} could not be checked", icon=":material/warning:"):
            lines = (f"{name}: {formatting.page_message(error)}" for name, error in errors.items())
            st.markdown(formatting.escape("\n".join(lines)))
    elif not names:
        st.markdown(":green[:material/check_circle:] Nothing is stale, failed or missing.")


def show_schedules(upcoming: Sequence[UpcomingFiring]) -> None:
    layout.section("Next scheduled runs")
    for firing in sorted(upcoming, key=lambda firing: (firing.paused, firing.next))[:_MAX_LISTED]:
        when = (
            ":gray-badge[Paused]"
            if firing.paused
            else f"{formatting.timestamp(firing.next)} {formatting.escape(firing.partition or '')}"
        )
        label = f"**{formatting.escape(firing.task)}** {when}"
        st.page_link("pages/schedules.py", label=label, query_params=_link_params())
    if not upcoming:
        st.caption("No task has a schedule.")


def open_task(name: str) -> None:
    """Go to a task's Backfill page."""
    st.switch_page("pages/backfill.py", query_params=_link_params(name))


def _show_task(name: str, counts: Mapping[str, int], states: Sequence[PartitionStatus]) -> None:
    worst = next(iter(counts))
    last = [status for status in states if status.state == worst][-1]
    badges = (
        f":{_BADGES[state]}-badge[{colours.STATE_SYMBOLS[state]} {count:,} {state}]"
        for state, count in counts.items()
    )
    with st.container(gap=None):
        label = f"**{formatting.escape(name)}** {' '.join(badges)}"
        st.page_link("pages/backfill.py", label=label, query_params=_link_params(name))
        reason = formatting.page_message(last.reason)[:_MAX_REASON_LENGTH]
        st.caption(formatting.escape(f"{last.partition}: {reason}" if last.partition else reason))


def _link_params(task: str = "") -> dict[str, str]:
    params = {"task": task, "connection": url_widgets.params().get("connection", "")}
    return {name: value for name, value in params.items() if value}
