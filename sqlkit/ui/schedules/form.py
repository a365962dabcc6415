"""The form that sets a task's schedule, and shows its next firings before it is saved."""

from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any
from zoneinfo import available_timezones

import pyarrow as pa
import streamlit as st

from sqlkit.api import Workspace
from sqlkit.authoring.settings import read_schedule, set_schedule
from sqlkit.errors import InputError
from sqlkit.runs.signoff import format_range
from sqlkit.scheduler.timetable import partition_range
from sqlkit.tasks import Task
from sqlkit.tasks.schedule import Schedule
from sqlkit.ui import formatting, grids, layout, page_context, write_buttons

_SLOT = "schedule"
_FIRINGS = 5
_RULES = ["yesterday", "today", "last 3 days", "last 7 days", "current month", "last month", "current year"]
_HOUR_RULES = ["previous hour", "current hour", "last 6 hours"]


def show(task: Task) -> None:
    workspace, refusal, saved = page_context.workspace(), page_context.role_refusal(), task.spec.schedule
    write_buttons.show_error(_SLOT)
    settings = _choose(task, saved or Schedule("0 2 * * *", _browser_zone()))
    try:
        schedule = read_schedule(settings)
    except InputError as error:
        layout.error(str(error).replace("`", ""))
        return
    layout.section("Next firings", schedule.description)
    rows = [
        {
            "Fires": f"{schedule.local(due):%a %Y-%m-%d %H:%M %Z}",
            "Builds": format_range(*(end or "" for end in partition_range(schedule, task.period, due)))
            or "All",
        }
        for due in islice(schedule.times_after(datetime.now(UTC)), _FIRINGS)
    ]
    grids.grid(pa.Table.from_pylist(rows), width=520)
    is_active = any(each.task == task.name and not each.paused for each in page_context.snapshot().upcoming())
    run_action = write_buttons.action_runner(_SLOT)
    style: dict[str, Any] = {"disabled": bool(refusal), "help": refusal}
    with st.container(horizontal=True, vertical_alignment="center"):
        choices = (
            {"Save the schedule": False} if is_active else {"Save and start": True, "Save it paused": False}
        )
        for number, (label, starts) in enumerate(choices.items()):
            kind = "secondary" if number else "primary"
            if write_buttons.clicked(label, f"schedule_{starts}", (task.name, settings), type=kind, **style):
                page_context.release_warehouse()
                run_action(partial(_save, workspace, task.name, settings, starts))
                st.rerun()
        if saved:
            remove = partial(_remove, workspace, task.name)
            write_buttons.button(
                "Remove it", f"unschedule_{task.name}", remove, _SLOT, type="tertiary", **style
            )
            layout.page_link("schedules", "All schedules", icon=":material/schedule:")
    st.caption(formatting.escape(f"Once started, it writes on {workspace.connection} without a preview."))


def _choose(task: Task, saved: Schedule) -> dict[str, object]:
    key, rule = f"{task.name}_{hash(repr(saved))}", None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "Minute, hour, day, month and weekday. 0 2 * * * is 02:00 every day."
        cron = st.text_input("Cron", saved.cron, key=f"cron_{key}", help=hint, width=180)
        zones = sorted({*available_timezones(), saved.timezone})
        zone = st.selectbox("Time zone", zones, zones.index(saved.timezone), key=f"zone_{key}", width=240)
        if task.period:
            rules = [saved.rule(task.period), *_HOUR_RULES * (task.period.unit == "hour"), *_RULES]
            rule = st.selectbox(
                "Builds", list(dict.fromkeys(rules)), key=f"rule_{key}", accept_new_options=True, width=190
            )
        downstream = st.toggle("Downstream too", saved.downstream, key=f"downstream_{key}")
    return {"cron": cron.strip(), "timezone": zone, "partition": rule, "downstream": downstream or None}


def _browser_zone() -> str:
    return zone if (zone := st.context.timezone) and zone in available_timezones() else "UTC"


def _save(workspace: Workspace, name: str, settings: dict[str, object], starts: bool) -> None:
    set_schedule(workspace.project(), name, settings)
    if starts:
        workspace.pause(name, paused=False)


def _remove(workspace: Workspace, name: str) -> None:
    workspace.pause(name)
    set_schedule(workspace.project(), name, None)
