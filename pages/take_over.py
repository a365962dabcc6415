"""The Take over page, for tables that another job built: map them, shadow that job, and adopt its rows."""

from sqlkit.tasks import Task
from sqlkit.ui import task_pages, url_widgets
from sqlkit.ui.take_over import steps

task = task_pages.choose_task(task_pages.TAKE_OVER, Task)  # type: ignore[type-abstract]
view, tab = url_widgets.tabs("view", {"tables": "1. Tables", "shadow": "2. Shadow", "adopt": "3. Adopt"})
with tab:
    if view == "tables":
        steps.show_tables()
    elif view == "shadow":
        steps.show_shadow(task)
    else:
        steps.show_adopt(task)
