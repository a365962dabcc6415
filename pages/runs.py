"""The ledger: every run, and one of them in full."""

from sqlkit.ui import layout
from sqlkit.ui.runs import details, run_list

layout.header("Runs", "Every run, load, preview and undo of this workspace on this connection.")
if run_id := run_list.show():
    details.show(run_id)
