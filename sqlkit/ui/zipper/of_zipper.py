"""The history page for a zipper task: one key, all keys on a day, merges and repairs."""

from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import layout, page_context, task_pages, url_widgets
from sqlkit.ui.zipper import damage, everyone, merge, person
from sqlkit.ui.zipper.data import merge_progress
from sqlkit.ui.zipper.words import words_of


def show(task: ZipperTask) -> None:
    task_pages.require_visible_columns(task)
    progress = merge_progress(task, page_context.fetch)
    words = words_of(task)
    views = {"person": words.one, "everyone": words.all, "merge": "Merge changes", "repair": "Repair"}
    # After the first merge the table has rows, but the page must stay on the tab with that run's result.
    default = "person" if progress.has_rows and not url_widgets.run_id("run") else "merge"
    view, tab = url_widgets.tabs("view", views, default)
    with tab:
        if view == "merge":
            merge.show(task, progress)
        elif not progress.has_rows:
            layout.empty_state("No versions yet", "Open Merge changes to build them from the source.")
        elif progress.last_day is None:
            title = f"No version has a start date in the format {task.dates.pattern}"
            layout.empty_state(title, "The Tables tab of Take over proposes settings for this table.")
        elif view == "repair":
            damage.show(task)
        else:
            if not progress.is_untouched:
                damage.warn(task)
            if view == "person":
                person.show(task, progress.state, progress.last_day)
            else:
                everyone.show(task, progress.last_day)
