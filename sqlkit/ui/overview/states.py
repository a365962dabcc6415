"""The cached states of many tasks, which Overview and the Backfill page share."""

from collections.abc import Sequence

from sqlkit.tasks import Task
from sqlkit.ui import page_context
from sqlkit.ui.backfill.data import states_version
from sqlkit.ui.overview.data import EarlierReads, StatesOrError, all_states

# The more tasks there are, the longer their states take to read, so the longer they are kept.
_SECONDS_PER_TASK = 3


def cached_states(tasks: Sequence[Task]) -> dict[str, StatesOrError]:
    workspace, by_name = page_context.workspace(), sorted(tasks, key=lambda task: task.name)
    files, seconds, reads = page_context.files_version(), _SECONDS_PER_TASK * len(tasks), None
    if not page_context.capabilities().own_metastore:
        reads = page_context.cached(("fingerprints", files, len(tasks)), lambda _: EarlierReads(), seconds)
    return page_context.cached(
        ("states", files, states_version(by_name, workspace)),
        lambda engine: all_states(by_name, engine, workspace, reads),
        seconds,
    )
