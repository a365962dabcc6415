"""Each schedule, with its next firing and its switch."""

import streamlit as st

from sqlkit.project import Project
from sqlkit.scheduler import UpcomingFiring, schedules, set_paused, upcoming
from sqlkit.ui import colours, formatting, layout, page_context, write_buttons

_WIDTHS = (4, 4, 4, 2)


def show() -> bool:
    """Gives whether there are any."""
    project = page_context.workspace().project()
    listed, coming = schedules(project), {each.task: each for each in upcoming(project)}
    if not listed:
        layout.empty_state(
            "No task has a schedule", "Add one to a task.toml, under [schedule].", 'cron = "0 2 * * *"'
        )
    for row in listed:
        name, paused = str(row["task"]), bool(row["paused"])
        with st.container(border=True, key=f"schedule_{name}"):
            title, when, following, switch = st.columns(_WIDTHS, vertical_alignment="center")
            with title:
                tag, tone = ("Paused", colours.NEUTRAL) if paused else ("Active", colours.GOOD)
                layout.header(name, level=3, tag=tag, tone=tone)
            if each := coming.get(name):
                title.caption(formatting.escape(_what(each)))
                when.markdown(
                    f"{formatting.escape(each.in_words)}  \n:small[:gray[{formatting.escape(_spelt(each))}]]"
                )
                following.markdown(_next(each))
            else:
                st.error(formatting.escape(f"It cannot run. {row['error']}"), icon=":material/error:")
            with switch:
                _switch(project, name, paused)
            write_buttons.show_error(f"schedule_{name}")
    return bool(listed)


def _switch(project: Project, name: str, paused: bool) -> None:
    connection = page_context.workspace().connection
    hint = (
        f"Let {name} write on {connection} from now on. The paused time is not caught up."
        if paused
        else "A run that has begun goes on."
    )
    label, icon = ("Unpause", ":material/play_arrow:") if paused else ("Pause", ":material/pause:")
    # A click on a button that another tab has made out of date must not do the opposite.
    refusal = page_context.role_refusal()
    write_buttons.button(
        label,
        f"{label}_{name}",
        lambda: set_paused(project, [name], not paused),
        f"schedule_{name}",
        help=refusal or formatting.escape(hint),
        icon=icon,
        width="stretch",
        disabled=bool(refusal),
    )


def _what(each: UpcomingFiring) -> str:
    parts = [f"For {each.rule}" if each.rule else "No partitions"]
    parts += ["then what depends on it"] * each.downstream + ["webhook on failure"] * each.webhook
    return ", ".join(parts)


def _spelt(each: UpcomingFiring) -> str:
    return f"{each.cron} · {each.timezone}"


def _next(each: UpcomingFiring) -> str:
    time = f"{each.next:%Y-%m-%d %H:%M}"
    lead = f":gray[If unpaused: {time}]" if each.paused else f"Next: **{time}**"
    return (
        f"{lead}  \n:small[:gray[{formatting.escape(f'for {each.partition}')}]]" if each.partition else lead
    )
