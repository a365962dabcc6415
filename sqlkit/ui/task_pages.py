"""Pages about one task: their entries in the navigation, their heading, and the choice of the task."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar

import streamlit as st
from msgspec.structs import astuple
from streamlit.navigation.page import StreamlitPage

from sqlkit.errors import Error, InputError
from sqlkit.masking.sources import require_visible
from sqlkit.project.config_files import TomlFile
from sqlkit.project.project import find_task_folders
from sqlkit.tasks import Task, read_tasks
from sqlkit.tasks.page_settings import read_candles, read_night_page
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import auth, layout, page_context, url_widgets

T = TypeVar("T", bound=Task)


def task_settings() -> list[dict[str, Any]] | None:
    """Return each task.toml as it is written, or None if one cannot be read.

    The navigation needs these for every page, and reading whole tasks would take far longer.
    """
    root = auth.workspace_folder().expanduser()
    if not root.is_dir():
        return None  # The demo is about to be created.
    try:
        return [
            TomlFile(folder / "task.toml", folder.name).data for folder in find_task_folders(root).values()
        ]
    except Error:
        return None


def subject_page(
    name: str, title: str, icon: str, tasks: list[dict[str, Any]] | None, kind: str, setting: str = "kind"
) -> StreamlitPage:
    """Return the page pages/NAME.py. It is listed only if some task of this kind has this setting."""
    served = tasks is None or any(str(t.get("kind")).lower() == kind and setting in t for t in tasks)
    visibility: Literal["visible", "hidden"] = "visible" if served else "hidden"
    return st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:", visibility=visibility)


def choose_task(
    title: str,
    kind: type[T],
    suits: Callable[[T], bool] = lambda task: True,
    default_kind: type[Task] | None = None,
) -> T:
    """Show the page's heading, and return its task. If there is no suitable task, stop the page.

    If there are several, the user chooses one. The default is the first task of `default_kind`.
    """
    task = choose_task_or({}, title, kind, suits, default_kind)
    assert not isinstance(task, str)
    return task


def choose_task_or(
    others: Mapping[str, str],
    title: str,
    kind: type[T],
    suits: Callable[[T], bool] = lambda task: True,
    default_kind: type[Task] | None = None,
) -> T | str:
    """Do the same as `choose_task`, but offer `others` too. If one of them is chosen, return its key."""
    all_tasks = read_tasks(page_context.project())
    tasks = {name: task for name, task in all_tasks.items() if isinstance(task, kind) and suits(task)}
    errors = list(dict.fromkeys(str(error) for error in all_tasks.values() if isinstance(error, InputError)))
    if not tasks:
        layout.header(title)
        for error in errors:
            layout.error(error)
        if errors:
            st.button("Try again")
        else:
            of_kind = "" if kind is Task else f" of kind {kind.kind}"
            command = "sqlkit new NAME" + ("" if kind is Task else f" --kind {kind.kind}")
            layout.empty_state("No task for this page", f"Add one{of_kind} to the workspace.", command)
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center"):
        # The top right corner is left free for the connection's badge.
        heading = st.container(width="content")
        name = min(tasks, key=lambda name: not isinstance(tasks[name], default_kind or kind))
        if len(tasks) > 1:
            options = {n: n if task.label == n else f"{task.label} ({n})" for n, task in tasks.items()}
            resets = " ".join(param for param in url_widgets.params() if param not in ("task", "connection"))
            name = url_widgets.select(
                "Task", "task", {**others, **options}, name, resets, label_visibility="collapsed", width=320
            )
    if name in others:
        with heading:
            layout.header(title)
        return name
    with heading:
        layout.header(title, tasks[name].stored_target.short_name)
    for error in errors:
        layout.warning(f"A task is left out. {error}")
    return tasks[name]


def require_visible_columns(task: Task) -> None:
    """Refuse the page to a viewer if it is built on a sensitive column. Other such columns are masked."""
    project, table = task.project, task.target
    if isinstance(task, ZipperTask):
        require_visible(project, table, [*task.key, task.start, task.end, *task.left])
    elif isinstance(task, RollupTask):
        require_visible(project, table, [*table.partition_by, *task.key, *task.spec.measures])
    elif candles := read_candles(task):
        require_visible(project, table, [name for name in astuple(candles) if name != candles.name])
    elif page := read_night_page(task):
        with suppress(InputError):  # The page itself reports a wrong table name.
            require_visible(project, project.table(page.swipes), [page.person, page.time, page.direction])
