"""Pages about one task: their entries in the navigation, their heading, and the choice of the task."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import streamlit as st
from msgspec.structs import astuple
from streamlit.navigation.page import StreamlitPage

from sqlkit.errors import Error, InputError
from sqlkit.masking.sources import require_visible
from sqlkit.project import Project
from sqlkit.tasks import Task, read_task
from sqlkit.tasks.page_settings import read_candles, read_night_page
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.tasks.zipper.versioned_table import VersionedTable
from sqlkit.ui import auth, formatting, layout, page_context, url_widgets
from sqlkit.ui.runs.data import format_tables
from sqlkit.ui.task_index import TaskEntry, read_index

T = TypeVar("T", bound=Task)
_MAX_TITLE_LENGTH = 24


@dataclass(frozen=True)
class TaskPage:
    """A page about one task, with the rule for which tasks it serves."""

    name: str
    """The page is pages/NAME.py."""
    title: str
    icon: str
    serves: Callable[[TaskEntry], bool] = lambda task: True
    kind: str = ""
    """The kind of task that it opens on. If it has no task, it suggests this kind."""
    takes_label: bool = False
    """Its title is the label of its task, if that is of this kind."""

    def title_for(self, tasks: Sequence[TaskEntry]) -> str:
        label = tasks[0].label if self.takes_label and [task.kind for task in tasks] == [self.kind] else ""
        # The navigation would read a title as Markdown.
        is_plain = 0 < len(label.strip()) <= _MAX_TITLE_LENGTH and formatting.escape(label) == label
        return label if is_plain else self.title


HISTORY = TaskPage(
    "history",
    "History",
    "timeline",
    lambda t: t.kind == "zipper" or bool(t.histories),
    "zipper",
    takes_label=True,
)
STOCKS = TaskPage(
    "stocks",
    "Stock reload",
    "candlestick_chart",
    lambda t: t.kind == "partition" and t.has("candles"),
    "partition",
)
SALES = TaskPage(
    "sales", "Sales metrics", "monitoring", lambda t: t.kind == "rollup", "rollup", takes_label=True
)
NIGHT_EXITS = TaskPage(
    "night_exits", "Night exits", "bedtime", lambda t: t.kind == "view" and t.has("page"), "view"
)
BACKFILL = TaskPage("backfill", "Backfill", "calendar_month", kind="rollup")
TAKE_OVER = TaskPage("take_over", "Take over", "move_up", lambda t: t.kind != "view", "zipper")
_SUBJECTS = (HISTORY, STOCKS, SALES, NIGHT_EXITS)


def subject_pages() -> list[StreamlitPage]:
    """Return the pages under Subjects. One is listed only if some task serves it, or may do so."""
    root = auth.workspace_folder().expanduser().resolve()
    connection = st.session_state.get("connection") or os.environ.get("SQLKIT_CONNECTION")
    try:
        index = _cached_index(root, connection, page_context.definitions_version(root))
    except (Error, OSError):
        # The demo is about to be created, or else the page will report the error.
        return [navigation_entry(page) for page in _SUBJECTS]
    is_unknown = any(task.settings is None for task in index)
    served = [(page, list(filter(page.serves, index))) for page in _SUBJECTS]
    return [navigation_entry(page, tasks, is_unknown or bool(tasks)) for page, tasks in served]


def navigation_entry(page: TaskPage, tasks: Sequence[TaskEntry] = (), listed: bool = True) -> StreamlitPage:
    return st.Page(
        f"pages/{page.name}.py",
        title=page.title_for(tasks),
        icon=f":material/{page.icon}:",
        visibility="visible" if listed else "hidden",
    )


@st.cache_resource(show_spinner=False, max_entries=16)
def _cached_index(root: Path, connection: str | None, files_version: int) -> list[TaskEntry]:
    project = Project(root, connection)
    return read_index(project) if connection else _cached_index(root, project.connection_name, files_version)


def choose_task(page: TaskPage, kind: type[T]) -> T:
    """Show the page's heading, and return its task. If there is no suitable task, stop the page."""
    task = choose_task_or({}, page)
    assert isinstance(task, kind)
    return task


def choose_task_or(others: Mapping[str, str], page: TaskPage) -> Task | str:
    """Do the same as `choose_task`, but offer `others` too. If one of them is chosen, return its key."""
    project = page_context.project()
    index = _cached_index(project.root, project.connection_name, page_context.files_version())
    tasks = {task.name: task for task in index if not task.error and page.serves(task)}
    errors = list(dict.fromkeys(task.error for task in index if task.error))
    if not tasks:
        layout.header(page.title_for(list(filter(page.serves, index))))
        for error in errors:
            layout.error(error)
        if errors:
            st.button("Try again")
        else:
            kind = page.kind if page in _SUBJECTS else ""
            command = "sqlkit new NAME" + (kind and f" --kind {kind}")
            next_step = f"Add one{kind and f' of kind {kind}'} to the workspace."
            layout.empty_state("No task for this page", next_step, command)
            params = {"new": kind if page in (HISTORY, SALES) else None}
            layout.page_link("tasks", "Make one", dict(params), icon=":material/add:")
        st.stop()
    with (title_row := st.container(horizontal=True, vertical_alignment="center")):
        # The top right corner is left free for the connection's badge.
        heading = st.container(width="content")
        name = min(tasks, key=lambda name: tasks[name].kind != page.kind)
        if len(tasks) > 1:
            options = {n: n if task.label in ("", n) else f"{task.label} ({n})" for n, task in tasks.items()}
            resets = " ".join(param for param in url_widgets.params() if param not in ("task", "connection"))
            name = url_widgets.select(
                "Task", "task", {**others, **options}, name, resets, label_visibility="collapsed", width=320
            )
    if name in others:
        with heading:
            layout.header(page.title)
        return name
    task = read_task(project, name)
    tables = (page is HISTORY and tasks[name].histories) or [
        format_tables(table.name for table in task.stored_targets)
    ]
    with heading:
        layout.header(page.title_for([tasks[name]]), ", ".join(tables))
    with title_row:
        layout.page_link("tasks", "Definition", {"task": name}, icon=":material/account_tree:")
    for error in errors:
        layout.warning(f"A task is left out. {error}")
    return task


def require_visible_versions(project: Project, table: VersionedTable) -> None:
    require_visible(project, table.target, [*table.key, table.start, table.end, *table.page.left])


def require_visible_columns(task: Task) -> None:
    """Refuse the page to a viewer if it is built on a sensitive column. Other such columns are masked."""
    project, table = task.project, task.target
    if isinstance(task, ZipperTask):
        require_visible_versions(project, task)
    elif isinstance(task, RollupTask):
        require_visible(project, table, [*table.partition_by, *task.key, *task.measures])
    elif candles := read_candles(task):
        require_visible(project, table, [name for name in astuple(candles) if name != candles.name])
    elif page := read_night_page(task):
        with suppress(InputError):  # The page itself reports a wrong table name.
            require_visible(project, project.table(page.swipes), [page.person, page.time, page.direction])
