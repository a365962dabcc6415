"""What needs a look, and what runs next."""

from collections.abc import Mapping, Sequence

import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.project import Project
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.scheduler import upcoming
from sqlkit.ui import colours, formatting, layout, url_widgets
from sqlkit.ui.backfill.data import tally

_MOST_LISTED = 5
_BADGES = {"failed": "red", "running": "violet", "stale": "orange", "missing": "gray", "waiting": "blue"}


def show_tasks(states: Mapping[str, Sequence[PartitionStatus]], problems: Mapping[str, str]) -> None:
    layout.section("Needs attention")
    counts = {name: tally(each for each in found if each.state != "done") for name, found in states.items()}
    listed = sorted(
        filter(counts.get, counts), key=lambda name: list(_BADGES).index(next(iter(counts[name])))
    )
    for name in listed[:_MOST_LISTED]:
        worst = next(iter(counts[name]))
        last = [each for each in states[name] if each.state == worst][-1]
        badges = (
            f":{_BADGES[s]}-badge[{colours.STATE_SYMBOLS[s]} {n:,} {s}]" for s, n in counts[name].items()
        )
        with st.container(gap=None):
            label = f"**{formatting.escape(name)}** {' '.join(badges)}"
            st.page_link("pages/backfill.py", label=label, query_params=_link(name))
            reason = formatting.page_message(last.reason)[:200]
            st.caption(formatting.escape(f"{last.partition}{': ' * bool(last.partition)}{reason}"))
    if len(listed) > _MOST_LISTED:
        st.caption(f"And {pluralize(len(listed) - _MOST_LISTED, 'more task')}; the graph shows them all.")
    if problems:
        with st.expander(
            f"{pluralize(len(problems), 'task')} could not be looked at", icon=":material/warning:"
        ):
            lines = (f"{name}: {formatting.page_message(problem)}" for name, problem in problems.items())
            st.markdown(formatting.escape("\n".join(lines)))
    elif not listed:
        st.markdown(":green[:material/check_circle:] Nothing is stale, failed or missing.")


def show_schedules(project: Project) -> None:
    layout.section("Next scheduled runs")
    coming = sorted(upcoming(project), key=lambda each: (each.paused, each.next))
    for each in coming[:_MOST_LISTED]:
        when = (
            ":gray-badge[Paused]"
            if each.paused
            else f"{formatting.timestamp(each.next)} {formatting.escape(each.partition or '')}"
        )
        st.page_link(
            "pages/schedules.py", label=f"**{formatting.escape(each.task)}** {when}", query_params=_link()
        )
    if not coming:
        st.caption("No task has a schedule.")


def open_task(name: str) -> None:
    st.switch_page("pages/backfill.py", query_params=_link(name))


def _link(task: str = "") -> dict[str, str]:
    given = {"task": task, "connection": url_widgets.params().get("connection", "")}
    return {name: value for name, value in given.items() if value}
