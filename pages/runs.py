"""The Runs page: the list of runs, and the details of one."""

from sqlkit.ui import layout
from sqlkit.ui.runs import details, run_list

layout.header("Runs", "Every run, load, preview and undo of this workspace on this connection.")
if run_id := run_list.show():
    details.show(run_id)
