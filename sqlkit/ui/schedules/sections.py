"""The two sections of the Schedules page: each task's schedule, and the last firings."""

from functools import partial
from typing import Literal

import streamlit as st

from sqlkit.scheduler import UpcomingFiring
from sqlkit.ui import colours, formatting, layout, page_context, write_buttons
from sqlkit.ui.schedules.data import describe_outcome, describe_schedule, send_test_alert, undone_by

_SHOWN_FIRINGS = 20
_WATCH_SECONDS = 3
_SCHEDULE_WIDTHS = (4, 4, 4, 2)
_FIRING_WIDTHS = (3.2, 4.4, 1.4, 5, 1.8)
_BADGE_COLOURS: dict[str, Literal["green", "red", "orange"]] = {
    "done": "green",
    "failed": "red",
    "missed": "orange",
    "cancelled": "orange",
}


def show_schedules() -> bool:
    """Show each schedule with its next firing and its Pause button. Return whether there are any."""
    workspace = page_context.snapshot()
    schedules, next_firings = workspace.schedules(), {each.task: each for each in workspace.upcoming()}
    if not schedules:
        hint = "Set one on a task's Schedule tab, or for all tasks under [schedule] in sqlkit.toml."
        layout.empty_state("No task has a schedule", hint)
        layout.page_link("tasks", "Tasks", icon=":material/account_tree:")
    for schedule in schedules:
        name, paused = str(schedule["task"]), bool(schedule["paused"])
        with st.container(border=True, key=f"schedule_{name}"):
            title, timing, next_time, button = st.columns(_SCHEDULE_WIDTHS, vertical_alignment="center")
            with title:
                tag, colour = ("Paused", colours.NEUTRAL) if paused else ("Active", colours.GOOD)
                layout.header(name, level=3, tag=tag, colour=colour)
            if upcoming := next_firings.get(name):
                title.caption(formatting.escape(describe_schedule(upcoming)))
                cron = _small_line(f"{upcoming.cron} · {upcoming.timezone}")
                timing.markdown(formatting.escape(upcoming.in_words) + cron)
                next_time.markdown(_format_next(upcoming))
            else:
                layout.error(f"It cannot run. {schedule['error']}")
            if name in page_context.project().task_folders:
                with timing:
                    layout.page_link(
                        "tasks", "Change it", {"task": name, "view": "schedule"}, icon=":material/edit:"
                    )
            with button:
                _pause_button(name, paused)
                if upcoming and upcoming.webhook:
                    _test_button(name)
            write_buttons.show_error(f"schedule_{name}")
    return bool(schedules)


@st.fragment(run_every=_WATCH_SECONDS)
def show_firings() -> None:
    workspace = page_context.snapshot()
    firings = workspace.firings(_SHOWN_FIRINGS)
    layout.section("Last firings", "The newest first." if firings else "")
    if not firings:
        layout.empty_state("Nothing has fired yet", "Unpause a schedule, and its firings appear here.")
    for firing in firings:
        due, task, state, message, link = st.columns(_FIRING_WIDTHS)
        due.markdown(formatting.timestamp(firing.due))
        task.markdown(f"**{formatting.escape(firing.task)}** {formatting.escape(firing.partition)}")
        if undo := undone_by(workspace, firing):
            state.badge("Undone", color="gray")
            message.caption(f"Run {undo} undid what it wrote.")
        else:
            state.badge(firing.state.capitalize(), color=_BADGE_COLOURS.get(firing.state, "primary"))
            message.caption(formatting.escape(formatting.page_message(describe_outcome(firing))))
        if firing.late:
            state.badge("Late", color="orange")
        if firing.run:
            params = {"run": str(firing.run), "connection": workspace.connection}
            link.page_link(
                "pages/runs.py",
                label=f"Run {firing.run}",
                icon=":material/arrow_forward:",
                query_params=params,
            )


def _pause_button(task: str, paused: bool) -> None:
    workspace, refusal = page_context.workspace(), page_context.role_refusal()
    label, icon, hint = "Pause", ":material/pause:", "A run that has already started continues."
    if paused:
        label, icon = "Unpause", ":material/play_arrow:"
        hint = f"Let {task} write on {workspace.connection} from now on. The paused time is not caught up."
    # The action does not toggle. If another tab has made this button out of date, it still does what it says.
    write_buttons.button(
        label,
        f"{label}_{task}",
        partial(workspace.pause, task, paused=not paused),
        f"schedule_{task}",
        help=refusal or formatting.escape(hint),
        icon=icon,
        width="stretch",
        disabled=bool(refusal),
    )


def _test_button(task: str) -> None:
    workspace, refusal = page_context.workspace(), page_context.role_refusal()
    write_buttons.button(
        "Test alert",
        f"test_alert_{task}",
        lambda: st.toast(send_test_alert(workspace, task), icon=":material/check:"),
        f"schedule_{task}",
        help=refusal or "Send a test message to each destination of this schedule's alerts.",
        icon=":material/notifications:",
        width="stretch",
        disabled=bool(refusal),
    )


def _format_next(upcoming: UpcomingFiring) -> str:
    time = f"{upcoming.next:%Y-%m-%d %H:%M}"
    text = f":gray[If unpaused: {time}]" if upcoming.paused else f"Next: **{time}**"
    return text + _small_line(f"for {upcoming.partition}") if upcoming.partition else text


def _small_line(text: str) -> str:
    return f"  \n:small[:gray[{formatting.escape(text)}]]"
