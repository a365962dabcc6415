"""The Tasks page: the list of tasks, or one task."""

from sqlkit.ui import url_widgets
from sqlkit.ui.tasks import details, task_list

if name := url_widgets.params().get("task"):
    details.show(name)
else:
    task_list.show()
