"""The history page, for the SCD2 table of a zipper task or of a script."""

from sqlkit.tasks import Task
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import task_pages
from sqlkit.ui.zipper import of_script, of_zipper

task = task_pages.choose_task(task_pages.HISTORY, Task)  # type: ignore[type-abstract]
if isinstance(task, ZipperTask):
    of_zipper.show(task)
else:
    of_script.show(task)
