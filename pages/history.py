"""A zipper: one person's versions, everyone on a day, merging changes, and repair."""

from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import layout, page_context, task_pages, url_widgets
from sqlkit.ui.zipper import damage, everyone, merge, person
from sqlkit.ui.zipper.data import (
    merge_progress,
)

task = task_pages.choose_task("Employee history", ZipperTask)
task_pages.require_visible_columns(task)
progress = merge_progress(task, page_context.fetch)
views = {"person": "One person", "everyone": "Everyone", "merge": "Merge changes", "repair": "Repair"}
# The result of the very first merge must stay in sight, though there are people to show by then.
usual = "person" if progress.has_rows and not url_widgets.run_id("run") else "merge"
view, tab = url_widgets.tabs("view", views, usual)
with tab:
    if view == "merge":
        merge.show(task, progress)
    elif not progress.has_rows:
        layout.empty_state("No versions yet", "Open Merge changes to build them from the source.")
    elif progress.last_day is None:
        spelling = f"No version starts on a day spelt {task.dates.pattern}"
        layout.empty_state(spelling, "Take over, under Tables, proposes the settings that suit this table.")
    elif view == "repair":
        damage.show(task)
    else:
        if not progress.is_own:
            damage.warn(task)
        if view == "person":
            person.show(task, progress.state, progress.last_day)
        else:
            everyone.show(task, progress.last_day)
