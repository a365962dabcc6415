"""Keep a firing off the partitions that a failed firing upstream has left incomplete."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

from sqlkit.engines import connect
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.runs.backfills.plan import BackfillPlan
from sqlkit.runs.freshness.status import own_states
from sqlkit.runs.ledger import Ledger
from sqlkit.scheduler.store import Firing, open_store
from sqlkit.scheduler.timetable import CATCH_UP, read_schedule
from sqlkit.tasks import Task, ViewTask
from sqlkit.tasks.lineage import Lineage


def held_back(task: Task, partitions: Sequence[str], firing: Firing, ledger: Ledger) -> dict[str, str]:
    """Those of `partitions` that read such a one, each with the name of the task that failed."""
    project = task.project
    with open_store(project) as store:
        failed = [each for each in store.failed(firing.due - CATCH_UP) if each.task != task.name]
    if not failed or (lineage := Lineage(project)).cycle():
        return {}
    # The task and those that it builds on, each with all that follow it.
    paths = {name: lineage.downstream([name]) for name in lineage.tasks}
    paths = {name: path for name, path in paths.items() if any(each.name == task.name for each in path)}
    read = {table for name in paths for table in lineage.tasks[name].source_names}
    for name in sorted({each.task for each in failed} & lineage.errors.keys()):
        if _target(project, name) in read:
            return dict.fromkeys(partitions, name)
    if not (failed := [each for each in failed if each.task in paths]):
        return {}
    engine, found = connect(project, project.connection_name), dict[str, str]()

    def reached(name: str, start: Sequence[str]) -> dict[str, list[str]]:
        return BackfillPlan(
            [each for each in paths[name] if each.name in paths], start, True, engine, ledger
        ).remaining()

    with engine.session():
        for name in sorted({each.task for each in failed}):
            due = sorted(
                {p for each in failed if each.task == name for p in _covered(lineage.tasks[name], each)}
            )
            schedule = read_schedule(project, name)
            owed = reached(name, due) if schedule and schedule.downstream else {name: due}
            for other, asked in owed.items():
                if other != task.name and asked and not isinstance(lineage.tasks[other], ViewTask):
                    states = own_states(lineage.tasks[other], engine, ledger, asked, counting=False)
                    left = [each.partition for each in states if each.state != "done"]
                    found = dict.fromkeys(reached(other, left).get(task.name, ()), other) | found
    return {partition: found[partition] for partition in partitions if partition in found}


def _covered(task: Task, firing: Firing) -> list[str]:
    if task.period and not firing.first and (schedule := task.spec.schedule):
        # Its files could not be read then, so it was recorded with no range.
        times = takewhile(lambda time: time <= firing.due, schedule.times_after(firing.due - CATCH_UP))
        spans = map(schedule.days, deque(times, maxlen=firing.times))
        return [partition for days in spans for partition in task.period.between(*days)]
    # The task's partitions may have been spelt otherwise then.
    with suppress(InputError):
        return task.partitions(None, firing.first, firing.last)
    return []


def _target(project: Project, name: str) -> str | None:
    """Of a task that cannot be read whole."""
    with suppress(InputError):
        return project.table(str(project.task_file(project.task_folders()[name]).data.get("target"))).name
    return None
