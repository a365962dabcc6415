"""The demo's guided backfill: deliver a corrected day, preview its effect, publish it and undo it.

The tour stores nothing. Its step follows from the runs, so it also keeps up with the command line.
"""

from dataclasses import dataclass
from typing import Literal

from sqlkit.api import Workspace
from sqlkit.runs.records import Run

DAY = "2021-11-11"
TABLE, TASK, MEASURE = "yp_ods.ods_order", "dwd_order", "order_amount"
CORRECTED_FILE = "sources/corrected_orders.csv"
# A workspace with more runs than this is in real use.
_MAX_RUNS = 150

Step = Literal["deliver", "preview", "publish", "undo", "finished"]


@dataclass(frozen=True)
class Tour:
    step: Step
    """What the user should do next."""
    delivery: Run | None = None
    backfill: Run | None = None


def current_tour(workspace: Workspace) -> Tour | None:
    """Return the tour's state, or None unless this is a demo workspace on its embedded warehouse."""
    project, file = workspace.project(), workspace.root / CORRECTED_FILE
    if project.capabilities.remote or not file.is_file() or TASK not in project.task_folders():
        return None
    runs = workspace.ledger.newest(_MAX_RUNS, connection=workspace.connection)
    if len(runs) == _MAX_RUNS or not any(run.name == TASK for run in runs):
        return None
    loads = (run for run in runs if run.action == "load" and run.parameters.get("files") == [file.name])
    if not (delivery := next((run for run in loads if run.status == "done"), None)):
        return Tour("deliver")
    for run in runs[: runs.index(delivery)]:
        if run.name == TASK and run.action in ("run", "backfill") and not run.part_of:
            return Tour(_step_after(run), delivery, run)
    return Tour("preview", delivery)


def _step_after(backfill: Run) -> Step:
    if backfill.undone_by:
        return "finished"
    if backfill.can_undo:
        return "undo"
    return "publish" if backfill.can_confirm or (backfill.active and backfill.resumed) else "preview"
