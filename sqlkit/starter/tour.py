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
    if project.capabilities.remote or not file.is_file() or TASK not in project.task_folders:
        return None
    runs = workspace.ledger.newest(_MAX_RUNS, connection=workspace.connection)
    if len(runs) == _MAX_RUNS or not any(run.name == TASK for run in runs):
        return None
    loads = (run for run in runs if run.action == "load" and run.options.files == [file.name])
    if not (delivery := next((run for run in loads if run.is_in_effect), None)):
        return Tour("deliver")
    backfills = [run for run in runs[: runs.index(delivery)] if _is_backfill_of_day(run)]
    if published := next((run for run in backfills if run.is_in_effect and not run.active), None):
        # The day is no longer stale. Once the undo has expired, no step is left.
        return Tour("undo", delivery, published) if published.can_undo else None
    for run in backfills:
        if run.undone_by:
            return Tour("finished", delivery, run)
        if run.can_confirm or (run.active and run.resumed):
            return Tour("publish", delivery, run)
    return Tour("preview", delivery)


def _is_backfill_of_day(run: Run) -> bool:
    # A run with --only may have no range.
    in_range = (run.options.first or DAY) <= DAY <= (run.options.last or DAY)
    return run.name == TASK and run.action in ("run", "backfill") and not run.part_of and in_range
