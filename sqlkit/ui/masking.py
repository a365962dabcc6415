"""A page masks sensitive columns for a viewer, unless it is built on one: then it is refused."""

from contextlib import suppress

from msgspec.structs import astuple

from sqlkit.errors import InputError
from sqlkit.masking.sources import require_visible
from sqlkit.tasks import PartitionTask, RollupTask, Task, ZipperTask
from sqlkit.tasks.view.task import ViewTask


def require_page(task: Task) -> None:
    project, table = task.project, task.target
    if isinstance(task, ZipperTask):
        require_visible(project, table, [*task.key, task.start, task.end, *task.left])
    elif isinstance(task, RollupTask):
        require_visible(project, table, [*table.partition_by, *task.key, *task.spec.measures])
    elif isinstance(task, PartitionTask) and (candles := task.spec.candles):
        require_visible(project, table, [name for name in astuple(candles) if name != candles.name])
    elif isinstance(task, ViewTask) and (page := task.spec.page):
        with suppress(InputError):  # The page itself says where the name is wrong.
            require_visible(project, project.table(page.swipes), [page.person, page.time, page.direction])
