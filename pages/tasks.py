"""The Tasks page: the list of tasks, one task, or the form for a new one."""

from sqlkit.ui import url_widgets
from sqlkit.ui.tasks import details, new_task, task_list

if name := url_widgets.params().get("task"):
    details.show(name)
elif (kind := url_widgets.params().get("new", "")) in new_task.KINDS:
    new_task.show(kind)
else:
    task_list.show()
