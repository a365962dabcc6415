"""Headings, cards and empty states. They are HTML, in which escaped text cannot turn into anything else."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from typing import TypeVar

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.tasks import Task, read_tasks
from sqlkit.ui import colours, formatting, page_context, url_widgets

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    note: str = ""
    highlight: str = ""
    """Bold words before the note."""


def header(title: str, note: str = "", level: int = 1, tag: str = "", tone: str = colours.NEUTRAL) -> None:
    badge = f'<span class="sk-tag" style="--tone: {tone}">{escape(tag)}</span>' if tag else ""
    heading = f"<h{level}>{escape(title)}</h{level}>"
    st.html(f'<div class="sk-head">{heading}{badge}<span class="sk-muted">{escape(note)}</span></div>')


def section(title: str, note: str = "") -> None:
    header(title, note, level=3)


def cards(items: Iterable[Card], small: bool = False) -> None:
    html = "".join(
        f'<div class="sk-card"><dt>{escape(card.label)}</dt><dd>{escape(card.value)} '
        f"<small><b>{escape(card.highlight)}</b> {escape(card.note)}</small></dd></div>"
        for card in items
    )
    st.html(f'<dl class="sk-cards{" sk-small" if small else ""}">{html}</dl>')


def empty_state(title: str, next_step: str, command: str = "") -> None:
    code = f"<br><code>{escape(command)}</code>" if command else ""
    text = f'<strong>{escape(title)}</strong><span class="sk-muted">{escape(next_step)}</span>'
    st.html(f'<div class="sk-empty">{text}{code}</div>')


def scroll_to_top(occasion: int) -> None:
    """Once for each occasion, however often the page is drawn."""
    script = f"""if (window.sqlkitScrolled !== {occasion:d}) {{
        window.sqlkitScrolled = {occasion:d};
        document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
    }}"""
    st.html(f"<span data-script></span><script>{script}</script>", unsafe_allow_javascript=True)


def task_header(
    title: str, kind: type[T], suits: Callable[[T], bool] = lambda task: True, usual: type[Task] | None = None
) -> T:
    """The page's heading and its task, with a choice if the workspace has several of this kind."""
    found = read_tasks(page_context.workspace().project())
    tasks = {name: task for name, task in found.items() if isinstance(task, kind) and suits(task)}
    errors = list(dict.fromkeys(str(error) for error in found.values() if isinstance(error, InputError)))
    if not tasks:
        header(title)
        for error in errors:
            st.error(formatting.escape(error), icon=":material/error:")
        if errors:
            st.button("Try again")
        else:
            of_kind = "" if kind is Task else f" of kind {kind.kind}"
            empty_state("No task for this page", f"Add one{of_kind} to the workspace's tasks folder.")
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center"):
        # The corner on the right is the connection's.
        heading = st.container(width="content")
        name = min(tasks, key=lambda each: not isinstance(tasks[each], usual or kind))
        if len(tasks) > 1:
            options = {n: n if task.label == n else f"{task.label} ({n})" for n, task in tasks.items()}
            others = " ".join(
                choice for choice in url_widgets.params() if choice not in ("task", "connection")
            )
            name = url_widgets.select(
                "Task", "task", options, name, resets=others, label_visibility="collapsed", width=320
            )
    with heading:
        header(title, tasks[name].stored_target.short_name)
    for error in errors:
        st.warning(formatting.escape(f"A task is left out. {error}"), icon=":material/warning:")
    return tasks[name]
