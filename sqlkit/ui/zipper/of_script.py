"""The history page for a table that a script builds. It only reads: the script's runs are on Backfill."""

import streamlit as st

from sqlkit.masking.sources import require_visible
from sqlkit.output.text import join_with_and
from sqlkit.tasks import Task
from sqlkit.tasks.zipper.in_scripts import find_histories
from sqlkit.tasks.zipper.state import ZipperState
from sqlkit.ui import formatting, layout, page_context, task_pages, url_widgets
from sqlkit.ui.zipper import damage, everyone, person
from sqlkit.ui.zipper.data import latest_start
from sqlkit.ui.zipper.recognition import ScriptVersions, UnrecognisedError, recognise
from sqlkit.ui.zipper.words import words_of


def show(task: Task) -> None:
    histories = {history.table.short_name: history for history in find_histories(task)}
    name = next(iter(histories))
    if len(histories) > 1:
        resets = " ".join(p for p in url_widgets.params() if p not in ("task", "table", "connection"))
        name = url_widgets.select("Table", "table", {n: n for n in histories}, name, resets, width=320)
    history = histories[name]
    require_visible(task.project, history.table, [*history.key, history.start, history.end])
    try:
        # Masked values would suggest another key. Of what is read here, only the open end is shown.
        versions = recognise(history, page_context.fetch_unmasked)
    except UnrecognisedError as error:
        layout.empty_state(
            "Its rows do not look like versions",
            f"{error} If it is a history table, set key, start and end under [page] in {task.file.origin}.",
        )
        return
    if not versions or not (last_day := latest_start(versions, page_context.fetch)[0]):
        layout.empty_state("No versions yet", f"Run {task.name} to build them.")
        layout.page_link("backfill", "Open Backfill", {"task": task.name}, icon=":material/calendar_month:")
        return
    task_pages.require_visible_versions(task.project, versions)
    st.caption(formatting.escape(_describe(versions)))
    words = words_of(versions)
    views = {"person": words.one, "everyone": words.all, "repair": damage.tab_label(versions)}
    view, tab = url_widgets.tabs("view", views)
    with tab:
        if view == "repair":
            damage.show(versions)
            return
        damage.warn(versions)
        if view == "person":
            person.show(versions, ZipperState(), last_day)
        else:
            everyone.show(versions, last_day)


def _describe(versions: ScriptVersions) -> str:
    """Say how the table is read, since some of that is judged from its rows."""
    until = "through" if versions.inclusive_end else "until the day before"
    key = join_with_and(versions.key)
    text = f"Each {key} has versions, valid from {versions.start} {until} {versions.end}."
    if versions.partition:
        text += " Each partition holds the whole history, and the last is shown."
    return text
